"""The Diagnosis widget's rows for training, validating, saving and loading one's own model."""

from pathlib import Path
from typing import TYPE_CHECKING

from qtpy.QtCore import QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QComboBox

from napari_nodepredict.columns import CYTOLOGY_COLUMNS, DIAGNOSIS
from napari_nodepredict.gui.controls.file_dialogs import MODEL_FILES, TABLES_IN
from napari_nodepredict.gui.controls.panel import Panel, side_by_side
from napari_nodepredict.outcome.estimators.settings import MODELS, ModelSettings
from napari_nodepredict.progress import Progress

if TYPE_CHECKING:
    from napari_nodepredict.outcome.cases.selection import Cases
    from napari_nodepredict.outcome.trained import TrainedModel


class OwnModel:
    """Holds the user's `model`, or None for the bundled one, and its `cases` if trained here."""

    def __init__(self, panel: Panel) -> None:
        self.model: TrainedModel | None = None
        self.cases: Cases | None = None
        self.changes = 0
        self._panel = panel
        self._table: Path | None = None
        self.kind = QComboBox(minimumWidth=100)
        for name in ("logistic", "stepwise", "msmt"):
            self.kind.addItem(MODELS[name].title, name)
        self.kind.setToolTip("The kind of model to train.")
        self.train_button = panel.button(
            "Train…",
            self._ask_to_train,
            "Train and cross-validate on a table of your own cases. "
            "Add them, with their diagnosis, in the Feature table.",
        )
        self.report_button = panel.button(
            "Validate…",
            self._ask_to_validate,
            "Write the full validation report for the training table.",
            blocker=lambda: None if self._table else "Train a model first.",
        )
        self.save_button = panel.button(
            "Save…", self._ask_to_save, "Save your model.", blocker=self._why_bundled
        )
        self.load_button = panel.button("Load…", self._ask_to_load, "Use a saved model.")
        self.bundled_button = panel.button(
            "Bundled", self.use_bundled, "Go back to the bundled model.", blocker=self._why_bundled
        )
        panel.add(side_by_side(self.kind, self.train_button), "Your model")
        panel.add(
            side_by_side(
                self.report_button, self.save_button, self.load_button, self.bundled_button
            )
        )

    def train(self, table: Path) -> None:
        settings = ModelSettings(model=self.kind.currentData())

        def work(progress: Progress) -> "tuple[TrainedModel, Cases]":
            from napari_nodepredict.outcome.cases.selection import select_cases
            from napari_nodepredict.outcome.diagnosis.verdict import require_cytology_model
            from napari_nodepredict.outcome.trained import train_model
            from napari_nodepredict.tables.files import read_table

            cases = select_cases(read_table(table), DIAGNOSIS, features=CYTOLOGY_COLUMNS)
            model = train_model(cases, settings, progress)
            require_cytology_model(model)
            return model, cases

        def done(trained: "tuple[TrainedModel, Cases]") -> None:
            model, cases = trained
            self._use(model, cases, table)
            counts = f"Trained on {len(cases)} cases, with {len(cases.left_out)} left out."
            self._panel.say(" ".join([counts, *cases.notes]))

        self._panel.runner.start(work, done)

    def validate(self, folder: Path, *, show: bool = False) -> None:
        table, model = self._table, self.model
        assert table and model

        def work(progress: Progress) -> Path:
            from napari_nodepredict.report.outputs import REPORT, validate_table

            options = {"target": DIAGNOSIS, "features": CYTOLOGY_COLUMNS, **dict(model.settings)}
            validate_table(table, folder, progress=progress, **options)
            return folder / REPORT

        def done(report: Path) -> None:
            self._panel.say(f"Wrote {report}.")
            if show:
                QDesktopServices.openUrl(QUrl.fromLocalFile(str(report)))

        self._panel.runner.start(work, done)

    def save(self, path: Path) -> None:
        assert self.model
        self.model.save(path)
        self._panel.say(f"Saved {path.name}.")

    def load(self, path: Path) -> None:
        def work(progress: Progress) -> "TrainedModel":
            from napari_nodepredict.outcome.diagnosis.verdict import require_cytology_model
            from napari_nodepredict.outcome.trained import TrainedModel

            model = TrainedModel.load(path)
            require_cytology_model(model)
            return model

        self._panel.runner.start(work, lambda model: self._use(model, None, None))

    def use_bundled(self) -> None:
        self._use(None, None, None)

    def _use(self, model: "TrainedModel | None", cases: "Cases | None", table: Path | None) -> None:
        self.model, self.cases, self._table = model, cases, table
        self.changes += 1
        self._panel.refresh()

    def _why_bundled(self) -> str | None:
        return None if self.model else "The bundled model is in use."

    def _ask_to_train(self) -> None:
        if path := self._panel.ask_open("Table of your cases", TABLES_IN):
            self.train(path)

    def _ask_to_validate(self) -> None:
        if folder := self._panel.ask_folder("Folder for the report"):
            self.validate(folder, show=True)

    def _ask_to_save(self) -> None:
        if path := self._panel.ask_save("Save the model", "diagnosis-model.json", MODEL_FILES):
            self.save(path)

    def _ask_to_load(self) -> None:
        if path := self._panel.ask_open("Load a model", MODEL_FILES):
            self.load(path)
