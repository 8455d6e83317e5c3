"""Exact SVMs for a row of box constraints, each with its predictions for held-out folds.

numba's cache watches only a kernel's own file, so touch this one after editing those it imports.
Constants pass to kernels through `int`, since numba would compile once for each literal.
"""

from typing import NamedTuple

import numpy as np

from napari_nodepredict.arrays import Array, Floats, Mask
from napari_nodepredict.compiled import kernel
from napari_nodepredict.outcome.estimators.classifier import class_weights
from napari_nodepredict.outcome.estimators.ensemble.active_set import (
    COEFFICIENT,
    FREE,
    HELD_OUT,
    NOBODY,
    STATUS,
    TARGET,
    TOLERANCE,
    VALUE,
    centring,
    error_of,
    factorize,
    follow,
    set_status,
    settle,
    start_at_caps,
)
from napari_nodepredict.outcome.estimators.ensemble.tableau import (
    COLUMN,
    DRIVE,
    KERNEL,
    STORED,
    Tableau,
    load_column,
    new_tableau,
    pivot,
    restart,
    store_base,
)


class SvmPath(NamedTuple):
    """SVMs on one kernel matrix, with a row for each box constraint."""

    coefficients: Floats
    """The decision function is kernel · coefficients + bias."""
    biases: Floats
    votes: Mask
    """Whether each case is called positive by the fit that leaves out its fold."""
    converged: Mask
    """Whether the full fit and every fit without a fold met the optimality conditions."""


def solve_svms(
    gram: Floats, positive: Mask, boxes: Floats, folds: Array, max_error: float = 1.0
) -> SvmPath:
    """Fit class-weighted SVMs to all cases, and again without each fold.

    Parameters
    ----------
    gram
        The kernel matrix. A polynomial kernel must include the constant term.
    positive
        Each case's class. Its box constraint is scaled as by scikit-learn's "balanced", from the
        counts among all the cases.
    boxes
        Box constraints in rising order.
    folds
        Each case's fold, from 0. Both classes must remain without any one fold.
    max_error
        An SVM's votes are left unfinished once their class-weighted error exceeds this.
    """
    cases, count = len(positive), len(boxes)
    tableau = new_tableau(gram)
    caps = np.where(positive, cases, -cases) * class_weights(positive)
    problem, state = start_at_caps(tableau, caps, 1 / boxes[0])
    members = np.argsort(folds, kind="stable")
    starts = np.append(0, np.cumsum(np.bincount(folds)))
    coefficients, votes = np.zeros((count, cases)), np.zeros((count, cases), bool)
    path = SvmPath(coefficients, np.zeros(count), votes, np.zeros(count, bool))
    limit = (max_error + 1e-9) * cases
    _follow_boxes(tableau, problem, state, boxes, members, starts, limit, path)
    return path


@kernel
def _follow_boxes(
    tableau: Tableau,
    problem: Floats,
    state: Floats,
    boxes: Floats,
    members: Array,
    starts: Array,
    limit: float,
    path: SvmPath,
) -> None:
    """Fill in `path`. In one call, so that threads seldom wait for Python's lock."""
    cases = problem.shape[1]
    for row in range(len(boxes)):
        box = boxes[row]
        if settle(tableau, problem, state, 1 / box):
            for i in range(cases):
                path.coefficients[row, i] = state[COEFFICIENT, i] * box
            path.biases[row] = (state[VALUE, cases] + centring(problem, state)) * box
            path.converged[row] = _vote(
                tableau, problem, state, 1 / box, members, starts, limit, path.votes[row]
            )


@kernel
def _vote(
    tableau: Tableau,
    problem: Floats,
    full: Floats,
    unit: float,
    members: Array,
    starts: Array,
    limit: float,
    votes: Mask,
) -> bool:
    """Refit from the full solution without each fold. False if a fit does not converge.

    Most SVMs err too often to be kept, so the refits stop once the errors pass `limit`.
    """
    cases = problem.shape[1]
    # Leaving out a case changes nothing if it is no support vector, and mends no error.
    is_open, errors = np.ones(cases, np.bool_), 0.0
    for fold in range(len(starts) - 1):
        point = members[starts[fold]]
        if starts[fold + 1] - starts[fold] == 1 and full[STATUS, point] != FREE:
            decision = full[VALUE, point] + unit * problem[TARGET, point]
            if full[COEFFICIENT, point] == 0 or decision * problem[TARGET, point] < 0:
                votes[point], is_open[point] = decision > 0, False
                errors += error_of(problem, point, votes[point])
    if errors > limit:
        return True
    factorize(tableau, full)
    store_base(tableau)
    state = np.empty_like(full)
    for fold in range(len(starts) - 1):
        held = members[starts[fold] : starts[fold + 1]]
        alone = held[0] if len(held) == 1 else NOBODY
        if alone != NOBODY and not is_open[alone]:
            continue
        for row in range(len(full)):
            for i in range(full.shape[1]):
                state[row, i] = full[row, i]
        excess = _hold_out(tableau, problem, state, unit, held)
        left = follow(tableau, problem, state, unit, excess, alone)
        trusted = False
        if alone != NOBODY:
            # Checking the one row that matters shows drift, at a hundredth of the cost of all.
            decision = state[VALUE, cases]
            for i in range(cases):
                decision += state[COEFFICIENT, i] * tableau.bases[KERNEL, alone, i]
            drift = abs(decision - state[VALUE, alone] - unit * problem[TARGET, alone])
            decided = left == 0 or decision * problem[TARGET, alone] < 0
            trusted = decided and drift < TOLERANCE * max(unit, abs(decision))
        if not trusted and not settle(tableau, problem, state, unit):
            return False
        shift = 0.0 if trusted and left > 0 else centring(problem, state)
        for point in held:
            votes[point] = state[VALUE, point] + shift + unit * problem[TARGET, point] > 0
            errors += error_of(problem, point, votes[point])
        if errors > limit:
            break
    return True


@kernel
def _hold_out(tableau: Tableau, problem: Floats, state: Floats, unit: float, held: Array) -> float:
    """Set up the change that takes these coefficients to 0. Returns what it adds to their sum."""
    vectors = tableau.vectors
    restart(tableau, int(STORED))
    vectors[DRIVE] = 0
    for point in held:
        if state[STATUS, point] == FREE:
            state[VALUE, point] = 0
            pivot(tableau, point)
        set_status(problem, state, unit, point, HELD_OUT)
    excess = 0.0
    for point in held:
        coefficient = state[COEFFICIENT, point]
        if coefficient != 0:
            load_column(tableau, point)
            for i in range(vectors.shape[1]):
                vectors[DRIVE, i] -= coefficient * vectors[COLUMN, i]
            excess -= coefficient
    return excess
