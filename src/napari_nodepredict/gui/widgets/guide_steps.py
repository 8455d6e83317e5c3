"""The steps of the two analyses, and how to tell from the layers which of them are done."""

from collections.abc import Callable
from enum import Enum
from typing import Any, NamedTuple

from napari.layers import Image, Shapes

from napari_nodepredict.gui import layers
from napari_nodepredict.gui.nuclei_layer import NUCLEI
from napari_nodepredict.gui.viewer_recipe import recipe_of
from napari_nodepredict.gui.widgets.snake_layer import snake_count


class State(Enum):
    """Each has a sign of its own, so that no colour is needed to tell them apart."""

    OPEN = ""
    DONE = "✓ "
    OUTDATED = "⟳ "


class Step(NamedTuple):
    """A widget of the manifest. `action` names the step on the Next button, which then runs it."""

    label: str
    widget: str
    state: Callable[[Any, Image], State] = lambda viewer, image: State.OPEN
    action: str | None = None


def _opened(viewer: Any, image: Image) -> State:
    return State.OPEN if layers.why_unfit(image) else State.DONE


def _stain_chosen(viewer: Any, image: Image) -> State:
    return State.OPEN if recipe_of(viewer).value.stain is None else State.DONE


def _hotspot_found(viewer: Any, image: Image) -> State:
    if (window := layers.result_of(viewer, image, "hotspot")) is None:
        return State.OPEN
    now = recipe_of(viewer).value
    then = window.metadata.get(layers.RECIPE, now)
    return State.DONE if (then.stain, then.hotspot) == (now.stain, now.hotspot) else State.OUTDATED


def _segmented(viewer: Any, image: Image) -> State:
    if (nuclei := layers.result_of(viewer, image, NUCLEI)) is None:
        return State.OPEN
    if not nuclei.metadata[layers.RECIPE].segments_like(recipe_of(viewer).value):
        return State.OUTDATED
    window = layers.result_of(viewer, image, "hotspot")
    if window is None or nuclei.metadata[layers.SCOPE] == "drawn region":
        return State.DONE
    covered = layers.area_on(window, image).buffer(1).covers(nuclei.metadata[layers.GEOMETRY])
    return State.DONE if covered else State.OUTDATED


def _measured(viewer: Any, image: Image) -> State:
    from napari_nodepredict.gui.measurements import is_measured

    nuclei = layers.result_of(viewer, image, NUCLEI)
    return _segmented(viewer, image) if nuclei is not None and is_measured(nuclei) else State.OPEN


def _outlined(viewer: Any, image: Image) -> State:
    drawings = [layer for layer in viewer.layers if isinstance(layer, Shapes)]
    return State.DONE if any(map(snake_count, drawings)) else State.OPEN


ANALYSES = {
    "Histology": (
        Step("Open", "Open slide", _opened),
        Step("Stain", "Stain classifier", _stain_chosen),
        Step("Hotspot", "Hotspot", _hotspot_found, "Find the hotspot"),
        Step("Nuclei", "Watershed nuclei", _segmented, "Find the nuclei"),
        Step("Table", "Feature table", _measured),
        Step("Correct", "Correct nuclei"),
        Step("IHC", "IHC scoring"),
        Step("Model", "Metastasis model"),
        Step("Cohort", "Cohort"),
        Step("Validate", "Validation"),
    ),
    "Cytology": (
        Step("Open", "Open slide", _opened),
        Step("Snake", "Snake", _outlined),
        Step("Table", "Feature table"),
        Step("Diagnosis", "Diagnosis"),
        Step("Validate", "Validation"),
    ),
}
