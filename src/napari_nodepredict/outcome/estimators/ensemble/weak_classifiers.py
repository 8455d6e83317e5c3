"""The ensemble's first stage: a grid of SVMs on each feature, filtered by their held-out votes."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_nodepredict.arrays import Array, Floats, Mask
from napari_nodepredict.errors import InputError
from napari_nodepredict.outcome.cases.feature_groups import Groups
from napari_nodepredict.outcome.cases.patients import patient_queue
from napari_nodepredict.outcome.estimators.classifier import Training, class_weights
from napari_nodepredict.outcome.estimators.ensemble.svm import SvmPath, solve_svms
from napari_nodepredict.progress import Progress
from napari_nodepredict.tiling import map_on_threads

DEGREES = {f"polynomial {degree}": degree for degree in range(1, 7)}
WIDTHS = {f"RBF {width}": width for width in (1.0, 0.8, 0.6, 0.4, 0.2)}
KERNELS = (*DEGREES, *WIDTHS)
"""From the simplest to the most flexible, which is their order in a tie."""

BOX_EXPONENTS = np.arange(-3, 4)
MAX_LEAVE_ONE_OUT_CASES = 200
FOLDS = 10


class WeakClassifiers(NamedTuple):
    """The SVMs that passed the filter, a row each."""

    tuning: pd.DataFrame
    """`feature`, `kernel`, `box_exponent`, `moments` and the class-weighted held-out `error`."""
    votes: Mask
    coefficients: Floats
    biases: Floats
    tried: int
    unconverged: int


def kernel_matrix(name: str, rows: Floats, columns: Floats) -> Floats:
    """One of `KERNELS`, between two sets of points."""
    products = rows @ columns.T
    if name in DEGREES:
        return np.asarray(math.prod([1 + products] * DEGREES[name]))
    squares = (rows**2).sum(1)[:, None] + (columns**2).sum(1) - 2 * products
    # The floor is below rounding, and keeps slow subnormal numbers out of the solver.
    return np.exp(-np.clip(squares / (2 * WIDTHS[name] ** 2), 0, 40))


def moment_counts(columns: int) -> list[int]:
    """How many of a group's first columns its SVMs see: two, three, or all."""
    return sorted({min(2, columns), min(3, columns), columns})


def held_out_folds(training: Training, seed: int) -> Array:
    """A fold for each patient or, for many cases, ten folds with the same mix of classes."""
    _, positive, patients = training
    if min(len(np.unique(patients[positive == side])) for side in (False, True)) < 2:
        raise InputError("The ensemble needs at least two patients in each class. Add cases.")
    if len(positive) <= MAX_LEAVE_ONE_OUT_CASES:
        return patients
    return patient_queue(patients, positive, np.random.default_rng(seed)) % FOLDS


def fit_weak_classifiers(
    training: Training, groups: Groups, max_error: float, seed: int, progress: Progress
) -> WeakClassifiers:
    """Try the whole grid. Drop the SVMs that failed, err too often or repeat a simpler one."""
    folds = held_out_folds(training, seed)
    jobs = [
        (feature, kernel, moments)
        for feature, columns in groups.items()
        for kernel in KERNELS
        for moments in moment_counts(len(columns))
    ]

    def solve(job: tuple[str, str, int]) -> SvmPath:
        feature, kernel, moments = job
        points = training.scaled[:, groups[feature][:moments]]
        gram = kernel_matrix(kernel, points, points)
        return solve_svms(gram, training.positive, 10.0**BOX_EXPONENTS, folds, max_error)

    paths = list(map_on_threads(solve, jobs, progress, "Fitting the weak classifiers"))
    grid = SvmPath(*map(np.concatenate, zip(*paths, strict=True)))
    tuning = pd.DataFrame(
        [(f, kernel, power, moments) for f, kernel, moments in jobs for power in BOX_EXPONENTS],
        columns=["feature", "kernel", "box_exponent", "moments"],
    )
    tuning["error"] = (grid.votes != training.positive) @ class_weights(training.positive)
    # An error that equals the limit passes, however its sum was rounded.
    passed = grid.converged & (tuning["error"].to_numpy() <= max_error + 1e-12)
    kept = simplest_of_duplicates(tuning[passed], grid.votes[passed])
    return WeakClassifiers(
        tuning.loc[kept].reset_index(drop=True),
        grid.votes[kept],
        grid.coefficients[kept],
        grid.biases[kept],
        tried=len(tuning),
        unconverged=int((~grid.converged).sum()),
    )


def simplest_of_duplicates(tuning: pd.DataFrame, votes: Mask) -> Array:
    """The index of the rows to keep, one for each pattern of votes within a feature.

    The simpler kernel wins, then the box constraint nearer to 1, then the fewer moments.
    """
    ranks = tuning.assign(
        flexibility=tuning["kernel"].map(KERNELS.index),
        distance=tuning["box_exponent"].abs(),
        pattern=[row.tobytes() for row in votes],
    ).sort_values(["flexibility", "distance", "moments", "box_exponent"])
    return np.sort(ranks.drop_duplicates(["feature", "pattern"]).index)
