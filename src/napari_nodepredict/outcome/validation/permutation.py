"""The permutation test, which alone may say that a model is better than chance."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from napari_nodepredict.arrays import Floats
from napari_nodepredict.outcome.cases.selection import Cases
from napari_nodepredict.outcome.estimators.settings import ModelSettings
from napari_nodepredict.outcome.metrics import area_under_curve
from napari_nodepredict.outcome.validation.nested import announced, held_out_scores
from napari_nodepredict.outcome.validation.settings import DEFAULT_PERMUTATIONS, ValidationSettings
from napari_nodepredict.progress import Progress, silent, stage

SIGNIFICANCE = 0.05

_MIN_TIES_TO_STOP = 10


@dataclass(frozen=True, eq=False)
class PermutationTest:
    """The real AUC against those of the same procedure on shuffled outcomes."""

    observed: float
    shuffled: Floats
    planned: int

    @property
    def as_good(self) -> int:
        """How many shuffles did at least as well as the real outcomes."""
        return int(np.sum(self.shuffled >= self.observed - 1e-12))

    @property
    def stopped_early(self) -> bool:
        return len(self.shuffled) < self.planned

    @property
    def p_value(self) -> float:
        """Besag and Clifford's sequential p-value, which stays valid under early stopping."""
        extra = 0 if self.stopped_early else 1
        return (self.as_good + extra) / (len(self.shuffled) + extra)

    @property
    def better_than_chance(self) -> bool:
        return self.p_value <= SIGNIFICANCE


def shuffle_outcomes(cases: Cases, rng: np.random.Generator) -> Cases:
    """The cases with their outcomes dealt anew between patients, within each site.

    A patient's cases keep a common outcome. Those of a patient with both classes swap among
    themselves.
    """
    outcomes = pd.Series(cases.outcome).groupby(cases.groups)
    mixed = (outcomes.transform("min") != outcomes.transform("max")).to_numpy()
    sites = np.zeros(len(cases), int) if cases.sites is None else pd.factorize(cases.sites)[0]
    units = np.where(mixed, len(cases) + np.arange(len(cases)), cases.groups)
    _, first, unit = np.unique(units, return_index=True, return_inverse=True)
    pools = np.where(mixed, -1 - cases.groups, sites)[first]
    dealt = np.empty(len(first), cases.outcome.dtype)
    donors = np.lexsort((rng.random(len(first)), pools))
    dealt[np.argsort(pools, kind="stable")] = cases.outcome[first][donors]
    return replace(cases, outcome=dealt[unit])


def permutation_test(
    cases: Cases,
    model: ModelSettings,
    settings: ValidationSettings,
    observed_auc: float,
    permutations: int = DEFAULT_PERMUTATIONS,
    progress: Progress = silent,
) -> PermutationTest:
    """Rerun the split, the scaling, every search and every fit on shuffled outcomes.

    Parameters
    ----------
    cases, model, settings
        As they were given to `validate`.
    observed_auc
        The AUC that `validate` found.
    permutations
        The most shuffles. The test stops early once p can no longer reach 0.05.
    progress
        Its messages hold the time left.
    """

    def auc_of(shuffled: Cases, step: Progress) -> float:
        return area_under_curve(*held_out_scores(shuffled, model, settings, step))

    return compare_with_shuffles(cases, auc_of, observed_auc, permutations, settings.seed, progress)


def compare_with_shuffles(
    cases: Cases,
    auc_of: Callable[[Cases, Progress], float],
    observed_auc: float,
    permutations: int,
    seed: int,
    progress: Progress = silent,
) -> PermutationTest:
    """The permutation test for any way of getting an AUC from cases."""
    rng, start = np.random.default_rng([seed, 1]), time.perf_counter()
    enough = max(_MIN_TIES_TO_STOP, int(SIGNIFICANCE * (permutations + 1)) + 1)
    aucs: list[float] = []
    for done in range(permutations):
        message = f"Shuffle {done + 1} of {permutations}"
        if done:
            left = (time.perf_counter() - start) / done * (permutations - done)
            message += f", at most {duration(left)} left"
        step = announced(stage(progress, done / permutations, (done + 1) / permutations), message)
        step(0, message)
        aucs.append(auc_of(shuffle_outcomes(cases, rng), step))
        if PermutationTest(observed_auc, np.array(aucs), permutations).as_good >= enough:
            break
    return PermutationTest(observed_auc, np.array(aucs), permutations)


def duration(seconds: float) -> str:
    """A rough time in plain words, as in '3 min'."""
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
