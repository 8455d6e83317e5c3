"""The steps of the two analyses, and how to tell which of them are done."""

from collections.abc import Callable, Iterable
from enum import Enum
from typing import Any, NamedTuple

from napari.components import ViewerModel
from napari.layers import Layer, Shapes

from napari_nodepredict.gui.controls.panel import Panel
from napari_nodepredict.gui.layers import adapter, roles
from napari_nodepredict.gui.layers.nuclei import edit_history
from napari_nodepredict.gui.layers.snakes import snake_count
from napari_nodepredict.gui.session.outdated import why_hotspot_outdated, why_nuclei_outdated
from napari_nodepredict.gui.session.state import Session
from napari_nodepredict.gui.widgets.cell_classifier.widget import CellClassifier
from napari_nodepredict.gui.widgets.cohort.widget import Cohort
from napari_nodepredict.gui.widgets.correct_nuclei import CorrectNuclei
from napari_nodepredict.gui.widgets.diagnosis.widget import Diagnosis
from napari_nodepredict.gui.widgets.feature_table.widget import FeatureTable
from napari_nodepredict.gui.widgets.find_nuclei import FindNuclei
from napari_nodepredict.gui.widgets.hotspot import Hotspot
from napari_nodepredict.gui.widgets.ihc_scoring import IhcScoring
from napari_nodepredict.gui.widgets.metastasis_model.widget import MetastasisModel
from napari_nodepredict.gui.widgets.open_slide.widget import OpenSlide
from napari_nodepredict.gui.widgets.snake.widget import Snake
from napari_nodepredict.gui.widgets.stain_classifier.widget import StainClassifier
from napari_nodepredict.gui.widgets.tumour_areas import TumourAreas
from napari_nodepredict.gui.widgets.validation.widget import Validation
from napari_nodepredict.gui.widgets.watershed_nuclei import WatershedNuclei
from napari_nodepredict.stain.settings import is_ihc
from napari_nodepredict.workflow.recipe import Recipe


class State(Enum):
    """Each has a sign of its own, so that no colour is needed to tell them apart."""

    OPEN = ""
    DONE = "✓ "
    OUTDATED = "⟳ "


class Step(NamedTuple):
    """`action` names the step on the Next button, which then runs it."""

    label: str
    title: str
    widget: Callable[[ViewerModel], Panel]
    state: Callable[[Session], State]
    action: str | None = None


def _state(is_done: object, is_outdated: object = False) -> State:
    return (State.OUTDATED if is_outdated else State.DONE) if is_done else State.OPEN


def _hotspot_found(session: Session) -> State:
    return _state(session.result(roles.HOTSPOT), why_hotspot_outdated(session, session.image))


def _of_nuclei(session: Session, is_done: object = True) -> State:
    """The state of the image's nuclei, or of something that was made from them."""
    nuclei = session.result(roles.NUCLEI) or session.result(roles.ALL_NUCLEI)
    return _state(is_done, why_nuclei_outdated(session, nuclei))


def _segmented(session: Session) -> State:
    return _of_nuclei(session, session.result(roles.NUCLEI) or session.result(roles.ALL_NUCLEI))


def _on_image(session: Session, layers: Iterable[Layer]) -> list[Any]:
    return [
        layer for layer in layers if adapter.image_under(session.viewer, layer) is session.image
    ]


def _measured(session: Session) -> State:
    lives = [session.measurements[layer] for layer in _on_image(session, session.measurements)]
    return _of_nuclei(session, any(live.histology.latest or live.sheet.latest for live in lives))


def _corrected(session: Session) -> State:
    nuclei = session.result(roles.NUCLEI)
    return _state(nuclei and edit_history(nuclei)[0])


def _scored(session: Session) -> State:
    return _of_nuclei(session, session.results(session.image).scores is not None)


def _cohort_run(session: Session) -> State:
    if (held := session.study) is None:
        return State.OPEN
    is_done = all(view.result.state not in ("waiting", "running") for view in held.views)
    return _state(is_done, not held.study.follows(session.recipe))


def _trained(session: Session) -> State:
    held, has_score = (
        session.metastasis_model,
        session.results(session.image).prediction is not None,
    )
    return _state(
        held, (held and held.is_outdated) or _of_nuclei(session, has_score) is State.OUTDATED
    )


def _outlined(session: Session) -> State:
    drawings = _on_image(session, (x for x in session.viewer.layers if isinstance(x, Shapes)))
    return _state(any(map(snake_count, drawings)))


def _diagnosed(session: Session) -> State:
    found, own = session.results(session.image).diagnosis, session.diagnosis_model
    return _state(found and found.verdict.call, own and own.is_outdated)


_OPEN = Step("Open", "Open slide", OpenSlide, lambda x: _state(not adapter.why_unfit(x.image)))
_TABLE = Step("Table", "Feature table", FeatureTable, _measured)
_VALIDATE = Step(
    "Validate", "Validation", Validation, lambda x: _state(x.validated, x.is_validation_outdated)
)
STAIN = Step("Stain", "Stain classifier", StainClassifier, lambda x: _state(x.recipe.stain))

NUCLEI = Step("Nuclei", "Find nuclei", FindNuclei, _segmented, "Find the nuclei")
SCORES = Step("Scores", "IHC scoring", IhcScoring, _scored)
WATERSHED = NUCLEI._replace(title="Watershed nuclei", widget=WatershedNuclei)
_AREAS = SCORES._replace(title="Tumour areas", widget=TumourAreas)

ANALYSES = {
    "Histology": (
        _OPEN,
        STAIN,
        Step("Hotspot", "Hotspot", Hotspot, _hotspot_found, "Find the hotspot"),
        NUCLEI,
        _TABLE,
        Step(
            "Classes",
            "Cell classifier",
            CellClassifier,
            lambda x: _state(x.recipe.classes.classifier),
        ),
        Step("Correct", "Correct nuclei", CorrectNuclei, _corrected),
        SCORES,
        Step("Cohort", "Cohort", Cohort, _cohort_run),
        Step("Model", "Metastasis model", MetastasisModel, _trained),
        _VALIDATE,
    ),
    "Cytology": (
        _OPEN,
        Step("Snake", "Snake", Snake, _outlined),
        _TABLE,
        Step("Diagnosis", "Diagnosis", Diagnosis, _diagnosed),
        _VALIDATE,
    ),
}
STEPS = {x.title: x for x in (*ANALYSES["Histology"], *ANALYSES["Cytology"], WATERSHED, _AREAS)}


def steps_for(analysis: str, recipe: Recipe) -> tuple[Step, ...]:
    """An analysis's steps, with the widgets that suit the recipe's segmenter and stain."""
    others = {
        NUCLEI: WATERSHED if recipe.segmenter == "watershed" else NUCLEI,
        SCORES: _AREAS if recipe.stain and not is_ihc(recipe.stain) else SCORES,
    }
    return tuple(others.get(step, step) for step in ANALYSES[analysis])
