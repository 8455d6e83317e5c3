"""The Metastasis model widget: train on a case table, and score the open region."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from qtpy.QtWidgets import QTabWidget, QWidget

from napari_nodepredict.columns import CASE, CYTOLOGY_COLUMNS, HISTOLOGY_COLUMNS, MEASURED_WITH
from napari_nodepredict.errors import USER_ERRORS, InputError, explain
from napari_nodepredict.gui.controls.file_dialogs import MODEL_FILES
from napari_nodepredict.gui.controls.measured_panel import MeasuredPanel
from napari_nodepredict.gui.controls.panel import side_by_side, text_label
from napari_nodepredict.gui.controls.plot import Plot
from napari_nodepredict.gui.controls.request_page import RequestPage, stacked
from napari_nodepredict.gui.widgets.metastasis_model.clinical import ClinicalForm
from napari_nodepredict.progress import Progress
from napari_nodepredict.workflow.recipe import Recipe

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from napari_nodepredict.outcome.trained import TrainedModel
    from napari_nodepredict.workflow.region.analysis import RegionAnalysis

_TRAIN, _VALIDATION, _SCORE = range(3)
_MEASURED = {*HISTOLOGY_COLUMNS, *CYTOLOGY_COLUMNS}


class MetastasisModel(MeasuredPanel):
    """Trains, saves and loads a model, whose score follows the chosen nuclei through every edit.

    Attributes
    ----------
    model
        The model in use, or None.
    result
        The region's row of `TrainedModel.predict`, or None: never that of older nuclei.
    shares
        Each feature's share in that score.
    """

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self.model: TrainedModel | None = None
        self.result: pd.Series | None = None
        self.shares: pd.Series | None = None
        self._model_recipe: Recipe | None = None
        self._asked: object = None
        self._patient: object = None
        self.model_name = text_label("No model")
        self.load_button = self.button("Load…", self._ask_load, "Use a saved model.")
        self.save_button = self.button(
            "Save…",
            self._ask_save,
            "Save the model, with its validation and the settings of its features.",
            blocker=lambda: None if self.model else "Train a model first.",
        )
        self.add(side_by_side(self.model_name, self.load_button, self.save_button), "In use")
        self.train_button = self.button(
            "Train",
            self.train,
            "Validate on held-out patients, then fit the model to all the cases.",
            blocker=lambda: self.training.problem,
            key="Alt+M",
        )
        self.train_button.setStyleSheet("font-weight: bold")
        self.training: RequestPage = RequestPage(
            self, [self.train_button], describe=(), permutations=0
        )
        self.tabs = self.add(QTabWidget())
        self.tabs.addTab(self.training, "Train")
        self.tabs.addTab(self._validation_page(), "Validation")
        self.tabs.addTab(self._score_page(), "Score")
        self.refresh()

    def _validation_page(self) -> QWidget:
        self.summary, self.scores_plot = text_label(), Plot(self, 180)
        return stacked(self.summary, self.scores_plot)

    def _score_page(self) -> QWidget:
        self.clinical = ClinicalForm()
        self.clinical.changed.connect(self._refresh_safely)
        self.call, self.details, self.shares_plot = text_label(), text_label(), Plot(self, 200)
        self.call.setStyleSheet("font-size: 16px; font-weight: bold")
        self.settings_button = self.button(
            "Use the model's settings",
            self.use_model_settings,
            "Take over the recipe that the training cases were measured with.",
        )
        return stacked(
            self.clinical, self.call, self.details, self.settings_button, self.shares_plot
        )

    def load_table(self, path: Path) -> None:
        self.tabs.setCurrentIndex(_TRAIN)
        self.training.load_table(Path(path))

    def train(self) -> None:
        table, path, request = self.training.table, self.training.path, self.training.request
        if table is None or path is None:
            raise InputError("Open a case table first.")

        def work(progress: Progress) -> "TrainedModel":
            from napari_nodepredict.workflow.training import train_on_request

            return train_on_request(table, request, path, progress)

        self._obtain(work, "Not saved", _VALIDATION)

    def load_model(self, path: Path) -> None:
        def work(progress: Progress) -> "TrainedModel":
            progress(0, "Reading the model")
            from napari_nodepredict.outcome.trained import TrainedModel

            return TrainedModel.load(path)

        self._obtain(work, Path(path).name, _SCORE)

    def save_model(self, path: Path) -> None:
        if (model := self.model) is None:
            raise InputError("Train a model first.")

        def done(_: None) -> None:
            self.model_name.setText(Path(path).name)
            self.say(f"Saved {path}.")

        self.runner.start(lambda progress: model.save(path), done)

    def use_model_settings(self) -> None:
        if recipe := self._model_recipe:
            self.recipe.replace(recipe.model_copy(update={"snake": self.recipe.value.snake}))
            self.say("The settings are now the model's. If no score shows, find the nuclei again.")

    def restore_defaults(self) -> None:
        super().restore_defaults()
        self.training.offer_columns()

    def refresh(self) -> None:
        super().refresh()
        model, measured, recipe = self.model, self.measured, self._model_recipe
        for tab in (_VALIDATION, _SCORE):
            self.tabs.setTabEnabled(tab, model is not None)
        is_other = recipe and recipe.measured_with() != self.recipe.value.measured_with()
        self.settings_button.setVisible(bool(is_other) and self.result is None)
        if model is None:
            return
        latest = self.measurement.latest if self.measurement else None
        scores = tuple(latest.measurement.scores) if latest else ()
        # One patient's clinical values must not carry over to the next one's slide.
        if (patient := (id(model), id(self.image), scores)) != self._patient:
            self._patient = patient
            self.clinical.ask_for([c for c in model.columns if c not in _MEASURED.union(scores)])
        typed = self.clinical.values
        asked = (id(model), measured, self.why_unmeasured(), typed)
        if asked == self._asked:
            return
        self._asked = asked
        if measured is None:
            self.live.cancel()
            self._show(self.why_unmeasured() or "")
            return
        self._show("Scoring…")
        self.live.start(lambda progress: _score(model, measured, typed), self._scored)

    def _obtain(self, make: "Callable[[Progress], TrainedModel]", name: str, tab: int) -> None:
        """Train or load a model in the background, then use it."""

        def work(progress: Progress) -> "tuple[TrainedModel, Recipe | None]":
            model = make(progress)
            from napari_nodepredict.workflow.prediction import training_recipe

            return model, training_recipe(model)

        def use(found: "tuple[TrainedModel, Recipe | None]") -> None:
            self.model, self._model_recipe = found
            self._asked = self._patient = None
            self.model_name.setText(name)
            chance = "Whether it beats chance takes a permutation test, in the Validation widget."
            self.summary.setText("\n".join([self.model.summary(), *self.model.notes, chance]))
            self.refresh()
            self.tabs.setCurrentIndex(tab)

        self.runner.start(work, use)

    def _scored(self, found: "tuple[pd.Series, pd.Series] | str") -> None:
        if isinstance(found, str):
            self._show(found)
        elif self.model:
            self._show(_details(self.model, found[0]), *found)
        self.refresh()

    def _show(
        self, details: str, result: pd.Series | None = None, shares: pd.Series | None = None
    ) -> None:
        model, self.result, self.shares = self.model, result, shares
        assert model is not None
        score = None if result is None else result["score"]
        call = "No score" if result is None else f"{result['call'].capitalize()}: score {score:.2f}"
        self.call.setText(call)
        self.details.setText(details)

        def draw_shares(figure: "Figure") -> None:
            from napari_nodepredict.report import case_figures

            case_figures.draw_shares(figure, shares, model)

        def draw_scores(figure: "Figure") -> None:
            from napari_nodepredict.report import case_figures

            case_figures.draw_among_training(figure, model, score)

        self.shares_plot.draw(None if shares is None else draw_shares)
        self.scores_plot.draw(draw_scores)

    def _ask_load(self) -> None:
        if path := self.ask_open("Load a model", MODEL_FILES):
            self.load_model(path)

    def _ask_save(self) -> None:
        if path := self.ask_save("Save the model", "metastasis-model.json", MODEL_FILES):
            self.save_model(path)


def _score(
    model: "TrainedModel", measured: "RegionAnalysis", typed: dict[str, str]
) -> tuple[pd.Series, pd.Series] | str:
    """The region's result and shares, or why there are none."""
    if set(model.columns) & set(CYTOLOGY_COLUMNS):
        return "This model uses cytology features. Load it in the Diagnosis widget."
    if measured.summary is None:
        return measured.measurement.problem or ""
    row, slide = measured.case_row(), measured.region.view.slide
    if problem := model.why_unlike(row[MEASURED_WITH]):
        return problem
    if blank := [column for column, value in typed.items() if not value]:
        return f"Enter this patient's {', '.join(blank)}."
    names = {CASE: Path(slide.name).stem, "slide": str(slide.path or "")}
    table = pd.DataFrame([row | typed | names])
    try:
        return model.predict(table).iloc[0], model.shares(table).iloc[0]
    except USER_ERRORS as error:
        return explain(error)


def _details(model: "TrainedModel", result: pd.Series) -> str:
    (negative, _, positive), calibration = model.call_names, model.calibration
    limits = {
        f"{negative} below": calibration.negative_below,
        f"{positive} above": calibration.positive_above,
    }
    calls = " and ".join(f"{call} {at:.2f}" for call, at in limits.items() if at is not None)
    lines = [
        "This case was in the training set, so its score flatters." * bool(result["in_training"]),
        f"Probability of {model.class_names[1]}: {result['probability']:.0%}.",
        f"The model calls {calls}." if calls else "No score of this model is enough for a call.",
        result["note"],
        f"Held-out AUC {model.metrics.auc:.2f} on {model.metrics.cases} cases.",
        "For research use only.",
    ]
    return "\n".join(filter(None, lines))
