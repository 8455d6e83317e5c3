"""The colour of each class and grade, the same in the viewer, the reports and the exports."""

from collections.abc import Sequence

from napari_nodepredict.columns import IGNORE, LYMPHOCYTE, STROMA, TUMOUR

Colour = tuple[int, int, int]

UNCLASSIFIED: Colour = (0, 230, 130)
GRADES: tuple[Colour, ...] = ((0, 200, 255), (255, 235, 0), (255, 150, 0), (255, 30, 30))
"""Negative, then 1+ to 3+."""
UNSCORED: Colour = (150, 150, 150)

_KNOWN = {TUMOUR: (255, 30, 30), LYMPHOCYTE: (255, 235, 0), STROMA: (0, 220, 90), IGNORE: UNSCORED}
_SPARE = ((0, 230, 255), (255, 150, 0), (255, 255, 255), (255, 80, 255), (0, 0, 0))
CLASS_PALETTE: tuple[Colour, ...] = (*_KNOWN.values(), *_SPARE)


def class_colours(names: Sequence[str]) -> dict[str, Colour]:
    """A user's own classes take the spare colours, in order."""
    own = [name for name in names if name not in _KNOWN]
    return {name: _KNOWN.get(name) or _SPARE[own.index(name) % len(_SPARE)] for name in names}
