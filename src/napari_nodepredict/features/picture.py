"""A picture of the nuclei with a colour code for each."""

import numpy as np

from napari_nodepredict.arrays import Array
from napari_nodepredict.compiled import kernel
from napari_nodepredict.geometry.runs import Runs
from napari_nodepredict.tiling import map_on_threads

INTERIOR = 128
_BATCH_NUCLEI = 8192


def paint_nuclei(runs: Runs, codes: Array) -> Array:
    """A uint8 image with each nucleus's code, 1 to 127, on its rim, and INTERIOR more inside."""
    picture, codes = np.zeros(runs.shape, np.uint8), codes.astype(np.uint8)

    def paint(start: int) -> None:
        _paint(picture, runs.first[start:], runs.spans, codes[start : start + _BATCH_NUCLEI])

    list(map_on_threads(paint, range(0, len(codes), _BATCH_NUCLEI)))
    return picture


@kernel
def _paint(picture: Array, first: Array, spans: Array, codes: Array) -> None:
    """A pixel is inside if it ends no run, and the nucleus has runs above and below it."""
    for nucleus in range(len(codes)):
        above = below = first[nucleus]
        end = first[nucleus + 1]
        for run in range(first[nucleus], end):
            y, start, stop = spans[run, 0], spans[run, 1], spans[run, 2]
            for x in range(start, stop):
                is_inside = start < x < stop - 1
                while above < end and (spans[above, 0], spans[above, 2]) <= (y - 1, x):
                    above += 1
                while below < end and (spans[below, 0], spans[below, 2]) <= (y + 1, x):
                    below += 1
                is_inside &= spans[above, 0] == y - 1 and spans[above, 1] <= x
                is_inside &= below < end and spans[below, 0] == y + 1 and spans[below, 1] <= x
                picture[y, x] = codes[nucleus] + INTERIOR * is_inside
