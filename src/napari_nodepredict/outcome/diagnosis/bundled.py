"""The bundled model for images: the size of the nuclei and its spread, fitted to WDBC on first use.

WDBC's shape and texture values depend on its authors' program and stain, so weights for them
would turn our smoother outlines into benign calls. Mean size is left out because its weight comes
out negative: larger nuclei would then look more benign.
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

BENIGN, NOT_EXCLUDED, SUSPICIOUS, MALIGNANT = CALLS = (
    "benign",
    "cancer not excluded",
    "suspicious",
    "malignant",
)
SIZE, SPREAD = "cyto_radius_um_worst", "cyto_area_um2_se"
SUSPICIOUS_ABOVE, MALIGNANT_ABOVE = 0.3, 0.7

Reading = tuple[float, float]
"""The factors by which outlines misread SIZE and SPREAD."""

LOWEST_READING: Reading = (0.98, 0.94)
"""The lowest against traced nuclei, rounded down. The benign cut-off allows for it."""

_MISSED_CANCERS = 0.018
_LEAST_SPREAD = 0.05
"""As a share of SIZE². WDBC has next to no case below it, so more uniform nuclei gain nothing."""
_FOLDS, _REPEATS = 10, 10


class SizeRule(NamedTuple):
    """A logistic curve in the logs of SIZE and SPREAD, and the probability that is benign.

    Its methods take the two as the last axis of an array.
    """

    weights: Floats
    intercept: float
    benign_below: float = 0.0

    def probability(self, sizes: Floats) -> Floats:
        return expit(_logs(sizes) @ self.weights + self.intercept)

    def calls(self, sizes: Floats) -> Array:
        limits = self.benign_below, SUSPICIOUS_ABOVE, MALIGNANT_ABOVE
        return np.array(CALLS)[np.searchsorted(limits, self.probability(sizes), "right")]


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


def fit_size_rule(sizes: Floats, malignant: Mask) -> SizeRule:
    fitted = L2Logistic().fit(_logs(sizes), malignant)
    curve = SizeRule(fitted.coefficients_.to_numpy(), fitted.intercept_)
    misread = curve.probability(sizes[malignant] * LOWEST_READING)
    # This kind of quantile gives the share of new cancers that are expected to fall below it.
    cut_off = np.quantile(misread, _MISSED_CANCERS, method="weibull")
    return curve._replace(benign_below=float(cut_off))


def _logs(sizes: Floats) -> Floats:
    size, spread = np.moveaxis(sizes, -1, 0)
    return np.log(np.stack([size, np.maximum(spread, _LEAST_SPREAD * size**2)], axis=-1))


@cache
def training_table() -> pd.DataFrame:
    return load_wdbc()


def _training_cases() -> tuple[Floats, Mask]:
    table = training_table()
    return table[[SIZE, SPREAD]].to_numpy(), (table[DIAGNOSIS] == MALIGNANT).to_numpy()


@cache
def bundled_rule() -> SizeRule:
    return fit_size_rule(*_training_cases())


@cache
def _folds(seed: int) -> list[tuple[SizeRule, Array]]:
    sizes, malignant = _training_cases()
    folds = RepeatedStratifiedKFold(n_splits=_FOLDS, n_repeats=_REPEATS, random_state=seed)
    return [
        (fit_size_rule(sizes[train], malignant[train]), test)
        for train, test in folds.split(sizes, malignant)
    ]


@cache
def held_out(reading: Reading = (1.0, 1.0), seed: int = 0) -> HeldOut:
    """Repeated cross-validation, with each held-out case misread by these factors."""
    sizes, malignant = _training_cases()
    read = sizes * reading
    results = [
        (malignant[test], rule.calls(read[test]), rule.probability(read[test]) > 0.5)
        for rule, test in _folds(seed)
    ]
    cancer, calls, forced = map(np.concatenate, zip(*results, strict=True))
    return HeldOut(
        sensitivity=float(np.mean(calls[cancer] != BENIGN)),
        specificity=float(np.mean(calls[~cancer] == BENIGN)),
        cancers_called_malignant=float(np.mean(calls[cancer] == MALIGNANT)),
        benign_called_malignant=float(np.mean(calls[~cancer] == MALIGNANT)),
        accuracy=float(np.mean(forced == cancer)),
    )
