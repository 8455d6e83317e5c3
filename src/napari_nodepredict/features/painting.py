"""A picture of the nuclei with a colour code for each."""

import numpy as np

from napari_nodepredict.arrays import Array
from napari_nodepredict.compiled import kernel
from napari_nodepredict.features.runs import Runs

INTERIOR = 128
_OWN, _INNER = 254, 255


def paint_nuclei(runs: Runs, codes: Array) -> Array:
    """A uint8 image with each nucleus's code, 1 to 125, on its rim, and INTERIOR more inside."""
    picture = np.zeros(runs.shape, np.uint8)
    _paint(picture, runs.first, runs.spans, codes.astype(np.uint8))
    return picture


@kernel
def _paint(picture: Array, first: Array, spans: Array, codes: Array) -> None:
    for nucleus in range(len(codes)):
        for run in range(first[nucleus], first[nucleus + 1]):
            for x in range(spans[run, 1], spans[run, 2]):
                picture[spans[run, 0], x] = _OWN
        for run in range(first[nucleus], first[nucleus + 1]):
            y = spans[run, 0]
            if 0 < y < len(picture) - 1:
                for x in range(spans[run, 1] + 1, spans[run, 2] - 1):
                    if min(picture[y - 1, x], picture[y + 1, x]) >= _OWN:
                        picture[y, x] = _INNER
        for run in range(first[nucleus], first[nucleus + 1]):
            y = spans[run, 0]
            for x in range(spans[run, 1], spans[run, 2]):
                picture[y, x] = codes[nucleus] + INTERIOR * (picture[y, x] == _INNER)
