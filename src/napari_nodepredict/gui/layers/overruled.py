"""The cells whose class or positivity the user has overruled, as notes of their nuclei's layer.

They are kept in slide pixels, so they outlast both new labels and a retyped pixel size.
"""

from collections.abc import Sequence

import numpy as np
from napari.layers import Image, Labels, Layer

from napari_nodepredict.classes.marks import Mark
from napari_nodepredict.gui.layers import adapter
from napari_nodepredict.gui.layers.notes import Overruled, notes


class _Step(tuple[object, ...]):
    """An edit of no pixels. As part of napari's history, it is undone in turn with all others."""

    before: list[Overruled]
    after: list[Overruled]


def overruled_on(nuclei: Layer, image: Image) -> list[Mark]:
    """The user's word on single cells, in slide µm."""
    size = adapter.pixel_size(image)
    return [
        Mark(y_um=round(y * size[0], 3), x_um=round(x * size[1], 3), cell_class=name, positive=sign)
        for y, x, name, sign in _in_force(nuclei)
        if size
    ]


def are_in_force(nuclei: Layer, image: Image, marks: Sequence[Mark]) -> bool:
    """Whether the layer has just the marks that `set_overruled` would give it."""
    return _in_force(nuclei) == _in_pixels(marks, image)


def set_overruled(nuclei: Labels, image: Image, marks: Sequence[Mark]) -> None:
    """Give these marks to a layer that has just been filled, and so has no history."""
    notes(nuclei).overruled = _in_pixels(marks, image)
    adapter.announce(nuclei)


def overrule(nuclei: Labels, image: Image, marks: Sequence[Mark]) -> None:
    """Add marks, as one step that can be undone."""
    nowhere = np.zeros(0, int)
    step = _Step(((nowhere, nowhere), nowhere, nowhere))
    step.before = _in_force(nuclei)
    step.after = notes(nuclei).overruled = step.before + _in_pixels(marks, image)
    nuclei._save_history(step)


def _in_pixels(marks: Sequence[Mark], image: Image) -> list[Overruled]:
    down, across = adapter.slide_of(image).require_pixel_size()
    return [(x.y_um / down, x.x_um / across, x.cell_class, x.positive) for x in marks]


def _in_force(nuclei: Layer) -> list[Overruled]:
    """The notes, brought up to date with any undo or redo."""
    if isinstance(nuclei, Labels):
        done, undone = (
            [edits[0] for edits in history if isinstance(edits[0], _Step)]
            for history in (nuclei._undo_history, nuclei._redo_history)
        )
        if done or undone:
            notes(nuclei).overruled = done[-1].after if done else undone[-1].before
    return notes(nuclei).overruled or []
