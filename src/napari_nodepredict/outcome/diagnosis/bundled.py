"""The bundled model for images: nuclear size alone, fitted to WDBC on first use.

WDBC's shape and texture values depend on its authors' program and stain, so weights for them
would turn our smoother outlines into benign calls. Of the size columns it takes one, because
with several the fit gives mean size a negative weight: larger nuclei could then look more benign.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.model_selection import RepeatedStratifiedKFold

from napari_nodepredict.arrays import Array, Floats, Mask
from napari_nodepredict.columns import DIAGNOSIS
from napari_nodepredict.outcome.diagnosis.wdbc import load_wdbc
from napari_nodepredict.outcome.estimators.logistic import L2Logistic

BENIGN, SUSPICIOUS, MALIGNANT = "benign", "suspicious", "malignant"
SIZE = "cyto_radius_um_worst"
MALIGNANT_ABOVE = 0.7
LOWEST_READING = 0.9
"""Other outlines than WDBC's may read radii this low, and the benign cut-off allows for it."""

# Under the 2% that may be missed, so that sampling error does not use up the whole allowance.
_MISSED_CANCERS = 0.015
_FOLDS, _REPEATS = 10, 10


class SizeRule(NamedTuple):
    """A logistic curve in the log of the worst radius, and the radius below which it is benign."""

    slope: float
    intercept: float
    benign_below_um: float

    @property
    def malignant_above_um(self) -> float:
        odds = np.log(MALIGNANT_ABOVE / (1 - MALIGNANT_ABOVE))
        return float(np.exp((odds - self.intercept) / self.slope))

    def probability(self, radii_um: Floats | float) -> Floats:
        return expit(self.slope * np.log(radii_um) + self.intercept)

    def calls(self, radii_um: Floats) -> Array:
        beyond = [radii_um < self.benign_below_um, radii_um > self.malignant_above_um]
        return np.select(beyond, [BENIGN, MALIGNANT], SUSPICIOUS)


class HeldOut(NamedTuple):
    """Shares of cases that shaped neither the curve nor the cut-off."""

    sensitivity: float
    """Cancers not called benign."""
    specificity: float
    """Benign cases called benign."""
    cancers_called_malignant: float
    benign_called_malignant: float
    accuracy: float
    """Of a forced choice at a probability of 50%."""


def fit_size_rule(radii_um: Floats, malignant: Mask) -> SizeRule:
    fitted = L2Logistic().fit(np.log(radii_um)[:, None], malignant)
    # This kind of quantile gives the share of new cancers that are expected to fall below it.
    cut_off = LOWEST_READING * np.quantile(radii_um[malignant], _MISSED_CANCERS, method="weibull")
    return SizeRule(float(fitted.coefficients_.iloc[0]), fitted.intercept_, float(cut_off))


@cache
def training_table() -> pd.DataFrame:
    return load_wdbc()


def _training_cases() -> tuple[Floats, Mask]:
    table = training_table()
    return table[SIZE].to_numpy(), (table[DIAGNOSIS] == MALIGNANT).to_numpy()


@cache
def bundled_rule() -> SizeRule:
    return fit_size_rule(*_training_cases())


@cache
def held_out(reading: float = 1.0, seed: int = 0) -> HeldOut:
    """Repeated cross-validation, with each held-out radius multiplied by `reading`."""
    radii, malignant = _training_cases()
    folds = RepeatedStratifiedKFold(n_splits=_FOLDS, n_repeats=_REPEATS, random_state=seed)
    results = []
    for train, test in folds.split(radii, malignant):
        rule, read = fit_size_rule(radii[train], malignant[train]), radii[test] * reading
        results.append((malignant[test], rule.calls(read), rule.probability(read) > 0.5))
    cancer, calls, forced = map(np.concatenate, zip(*results, strict=True))
    return HeldOut(
        sensitivity=float(np.mean(calls[cancer] != BENIGN)),
        specificity=float(np.mean(calls[~cancer] == BENIGN)),
        cancers_called_malignant=float(np.mean(calls[cancer] == MALIGNANT)),
        benign_called_malignant=float(np.mean(calls[~cancer] == MALIGNANT)),
        accuracy=float(np.mean(forced == cancer)),
    )
