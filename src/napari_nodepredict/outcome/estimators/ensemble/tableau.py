"""The linear algebra of the SVM solver: a kernel matrix under a list of principal pivots.

The matrix maps coefficients and bias to residuals and to the coefficients' sum. A pivot on a
point swaps the roles of its coefficient and its residual, so a point enters and leaves the free
set by the same step. Pivots are kept as factors and applied only to the columns that are asked
for. Pivots that only free points are the free set's square-root-free Cholesky factor.
"""

from typing import NamedTuple

import numpy as np

from napari_nodepredict.arrays import Array, Floats
from napari_nodepredict.compiled import kernel

# Rows of `Tableau.vectors`: the bias's column, the column of the change under way, and scratch.
BIAS, DRIVE, COLUMN = range(3)
# Entries of `Tableau.counts`.
BASE, PIVOTS = range(2)
# Entries of `Tableau.bases`: the kernel matrix, and what `store_base` made of it.
KERNEL, STORED = range(2)

SPARE_PIVOTS = 48
"""How many pivots, beyond one for each free point, are cheaper than a fresh factor."""


class Tableau(NamedTuple):
    """Columns are stored as rows. The entry after the last point is the coefficients' sum."""

    bases: Floats
    factors: Floats
    pivots: Array
    vectors: Floats
    counts: Array


def new_tableau(gram: Floats) -> Tableau:
    """The tableau of a kernel matrix."""
    points = len(gram)
    width = (points // 8 + 1) * 8  # whole SIMD registers
    bases = np.zeros((2, points + 1, width))
    bases[KERNEL, :points, :points] = gram
    bases[KERNEL, points, :points] = bases[KERNEL, :points, points] = 1
    room = 2 * points + SPARE_PIVOTS
    return Tableau(
        bases,
        np.zeros((room, width)),
        np.zeros(room, np.int64),
        np.zeros((3, width)),
        np.zeros(2, np.int64),
    )


@kernel
def _transform(
    factors: Floats, pivots: Array, vectors: Floats, row: int, start: int, stop: int
) -> None:
    """Apply the pivots from `start` to `stop` to one of the vectors."""
    for step in range(start, stop):
        point = pivots[step]
        ratio = vectors[row, point] / factors[step, point]
        for i in range(vectors.shape[1]):
            vectors[row, i] -= ratio * factors[step, i]
        vectors[row, point] = -ratio


@kernel
def load_column(tableau: Tableau, point: int) -> None:
    """Put a point's present column into the vector COLUMN."""
    bases, factors, pivots, vectors, counts = tableau
    last = counts[PIVOTS] - 1
    while last >= 0 and pivots[last] != point:
        last -= 1
    if last < 0:
        base = counts[BASE]
        for i in range(vectors.shape[1]):
            vectors[COLUMN, i] = bases[base, point, i]
    else:
        inverse = 1 / factors[last, point]
        for i in range(vectors.shape[1]):
            vectors[COLUMN, i] = factors[last, i] * inverse
        vectors[COLUMN, point] = inverse
    _transform(factors, pivots, vectors, int(COLUMN), last + 1, counts[PIVOTS])


@kernel
def pivot(tableau: Tableau, point: int) -> None:
    """Free a point that is held at a bound, or the reverse."""
    load_column(tableau, point)
    _, factors, pivots, vectors, counts = tableau
    step = counts[PIVOTS]
    for i in range(vectors.shape[1]):
        factors[step, i] = vectors[COLUMN, i]
    pivots[step] = point
    counts[PIVOTS] = step + 1
    for row in range(COLUMN):
        _transform(factors, pivots, vectors, row, step, step + 1)


@kernel
def restart(tableau: Tableau, base: int) -> None:
    """Drop all pivots, and go back to one of the bases."""
    bases, _, _, vectors, counts = tableau
    counts[BASE], counts[PIVOTS] = base, 0
    for i in range(vectors.shape[1]):
        vectors[BIAS, i] = bases[base, bases.shape[1] - 1, i]


@kernel
def store_base(tableau: Tableau) -> None:
    """Work out every column once, for the many refits that start from here."""
    for point in range(tableau.bases.shape[1]):
        load_column(tableau, point)
        for i in range(tableau.vectors.shape[1]):
            tableau.bases[STORED, point, i] = tableau.vectors[COLUMN, i]
