"""The first four moments of each distribution, in a form that adds up tile by tile."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from napari_nodepredict.arrays import Floats
from napari_nodepredict.columns import HISTOLOGY_FEATURES, HISTOLOGY_STATISTICS

MIN_NUCLEI = 10


@dataclass(frozen=True)
class Moments:
    """A count, a mean, and the sums of the second to fourth powers of the deviations from it.

    `Moments.of(a) + Moments.of(b)` describes both samples together, and `Moments()` none.
    """

    count: int = 0
    mean: float = 0.0
    squares: float = 0.0
    cubes: float = 0.0
    fourths: float = 0.0

    @classmethod
    def of(cls, values: Floats) -> "Moments":
        if not len(values):
            return cls()
        mean = float(values.mean())
        deviation = values - mean
        squared = deviation * deviation
        sums = squared.sum(), (squared * deviation).sum(), (squared * squared).sum()
        return cls(len(values), mean, *map(float, sums))

    def __add__(self, other: "Moments") -> "Moments":
        count = self.count + other.count
        mean = self.mean + (other.mean - self.mean) * other.count / max(count, 1)
        return Moments(count, mean, *map(float, self._about(mean) + other._about(mean)))

    def _about(self, centre: float) -> Floats:
        shift = self.mean - centre
        return np.array(
            [
                self.squares + self.count * shift**2,
                self.cubes + 3 * shift * self.squares + self.count * shift**3,
                self.fourths
                + 4 * shift * self.cubes
                + 6 * shift**2 * self.squares
                + self.count * shift**4,
            ]
        )

    def statistics(self) -> tuple[float, float, float, float]:
        """Mean, sample variance, skew and excess kurtosis, as `scipy.stats.describe` gives them.

        Values that are all the same have no skew or kurtosis, and get 0 for both.
        """
        spread = self.squares / max(self.count, 1)
        if spread <= (1e-12 * self.mean) ** 2:
            return self.mean, 0.0, 0.0, 0.0
        skew = self.cubes / self.count / spread**1.5
        kurtosis = self.fourths / self.count / spread**2 - 3
        return self.mean, self.squares / (self.count - 1), skew, kurtosis


def summarize(moments: Mapping[str, Moments]) -> dict[str, float] | None:
    """The 44 values of a case, named `<feature>_<statistic>`, or None with too few nuclei."""
    if min(moments[feature].count for feature in HISTOLOGY_FEATURES) < MIN_NUCLEI:
        return None
    return {
        f"{feature}_{statistic}": value
        for feature in HISTOLOGY_FEATURES
        for statistic, value in zip(
            HISTOLOGY_STATISTICS, moments[feature].statistics(), strict=True
        )
    }
