"""The steps of the two analyses, and how to tell which of them are done."""

from collections.abc import Callable
from enum import Enum
from typing import Any, NamedTuple

from napari.layers import Image, Shapes

from napari_nodepredict.gui.layers import adapter, roles
from napari_nodepredict.gui.layers.nuclei import has_edits
from napari_nodepredict.gui.layers.snakes import snake_count
from napari_nodepredict.gui.session.open_images import image_under
from napari_nodepredict.gui.session.outdated import why_hotspot_outdated, why_nuclei_outdated
from napari_nodepredict.gui.session.viewer_recipe import recipe_of


class State(Enum):
    """Each has a sign of its own, so that no colour is needed to tell them apart."""

    OPEN = ""
    DONE = "✓ "
    OUTDATED = "⟳ "


class Work(NamedTuple):
    """What a step's state is read from. `widget` is None until the Guide has shown that step."""

    viewer: Any
    image: Image | None
    widget: Any

    def result(self, role: str) -> Any:
        return adapter.result_of(self.viewer, self.image, role)


class Step(NamedTuple):
    """A widget of the manifest. `action` names the step on the Next button, which then runs it."""

    label: str
    widget: str
    state: Callable[[Work], State]
    action: str | None = None


def _state(is_done: object, is_outdated: object = False) -> State:
    return (State.OUTDATED if is_outdated else State.DONE) if is_done else State.OPEN


def _opened(work: Work) -> State:
    return _state(not adapter.why_unfit(work.image))


def _stain_chosen(work: Work) -> State:
    return _state(recipe_of(work.viewer).value.stain)


def _hotspot_found(work: Work) -> State:
    return _state(work.result(roles.HOTSPOT), why_hotspot_outdated(work.viewer, work.image))


def _segmented(work: Work) -> State:
    nuclei = work.result(roles.NUCLEI) or work.result(roles.ALL_NUCLEI)
    return _state(nuclei, why_nuclei_outdated(work.viewer, nuclei))


def _measured(work: Work) -> State:
    from napari_nodepredict.gui.session.measurements import is_measured

    if (nuclei := work.result(roles.NUCLEI)) is not None and is_measured(nuclei):
        return _segmented(work)
    return _tabulated(work)


def _corrected(work: Work) -> State:
    nuclei = work.result(roles.NUCLEI)
    return _state(nuclei and has_edits(nuclei))


def _shows(result: str) -> Callable[[Work], State]:
    """The state of a widget that keeps what it made of this image's nuclei in an attribute."""

    def state(work: Work) -> State:
        if work.widget is None or work.widget.image is not work.image:
            return State.OPEN
        is_done = getattr(work.widget, result) is not None
        return _state(is_done, why_nuclei_outdated(work.viewer, work.widget.layer))

    return state


_tabulated = _shows("sheet")


def _cohort_run(work: Work) -> State:
    if work.widget is None or work.widget.features_path is None:
        return State.OPEN
    return _state(True, not work.widget.review.study.follows(work.widget.recipe.value))


def _validated(work: Work) -> State:
    if work.widget is None:
        return State.OPEN
    return _state(work.widget.evidence, not work.widget.outdated.isHidden())


def _outlined(work: Work) -> State:
    drawings = [x for x in work.viewer.layers if isinstance(x, Shapes)]
    return _state(
        any(snake_count(x) for x in drawings if image_under(work.viewer, x) is work.image)
    )


def _diagnosed(work: Work) -> State:
    return _state(work.widget and work.widget.result and work.widget.result.verdict.call)


ANALYSES = {
    "Histology": (
        Step("Open", "Open slide", _opened),
        Step("Stain", "Stain classifier", _stain_chosen),
        Step("Hotspot", "Hotspot", _hotspot_found, "Find the hotspot"),
        Step("Nuclei", "Watershed nuclei", _segmented, "Find the nuclei"),
        Step("Table", "Feature table", _measured),
        Step("Correct", "Correct nuclei", _corrected),
        Step("IHC", "IHC scoring", _shows("scores")),
        Step("Cohort", "Cohort", _cohort_run),
        Step("Model", "Metastasis model", _shows("result")),
        Step("Validate", "Validation", _validated),
    ),
    "Cytology": (
        Step("Open", "Open slide", _opened),
        Step("Snake", "Snake", _outlined),
        Step("Table", "Feature table", _tabulated),
        Step("Diagnosis", "Diagnosis", _diagnosed),
        Step("Validate", "Validation", _validated),
    ),
}


def states_of(
    analysis: str, viewer: Any, image: Image | None, widgets: dict[str, Any]
) -> list[State]:
    return [
        step.state(Work(viewer, image, widgets.get(step.widget))) for step in ANALYSES[analysis]
    ]
