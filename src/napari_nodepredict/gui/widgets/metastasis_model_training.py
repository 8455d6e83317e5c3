"""The Metastasis model widget's page for choosing a case table and a classifier."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from qtpy.QtWidgets import QVBoxLayout, QWidget
from superqt import QCollapsible

from napari_nodepredict.errors import USER_ERRORS, explain
from napari_nodepredict.gui.panel import Panel, side_by_side, text_label
from napari_nodepredict.gui.runner import Runner
from napari_nodepredict.gui.widgets.validation_columns import ColumnForm
from napari_nodepredict.models.settings import ModelSettings
from napari_nodepredict.models.validation_settings import ValidationSettings
from napari_nodepredict.progress import Progress
from napari_nodepredict.report.request import Request

if TYPE_CHECKING:
    import pandas as pd

_TABLES = "Case tables (*.csv *.tsv *.xlsx *.parquet *.txt *.data);;All files (*)"


class TrainingPage(QWidget):
    """Holds the `table`, its `path` and the `request`, and says what training would do."""

    def __init__(self, panel: Panel, train: Callable[[], object]) -> None:
        super().__init__()
        self.path: Path | None = None
        self.table: pd.DataFrame | None = None
        self._panel = panel
        self._problem: str | None = "Open a case table to train on, or load a saved model."
        self._checking = Runner(panel.viewer, self, visible=False)
        self._checking.failed.connect(panel.warn)
        self.table_name, self.outlook = text_label("No case table"), text_label()
        self.columns = ColumnForm()
        self.columns.layout().setRowVisible(self.columns.controls["describe"], False)
        tuning = [name for name in ModelSettings.model_fields if name not in ("model", "seed")]
        self.model_form = panel.form(ModelSettings(), ["model"])
        self.folds_form = panel.form(ValidationSettings())
        self.tuning_form = panel.form(ModelSettings(), tuning)
        self._forms = (self.model_form, self.folds_form, self.tuning_form)
        for source in (self.columns, *self._forms):
            source.changed.connect(self._look_ahead)
        self.train_button = panel.button(
            "Train",
            train,
            "Validate on held-out patients, then fit the model to all the cases.",
            blocker=lambda: self._problem,
            key="Alt+M",
        )
        self.train_button.setStyleSheet("font-weight: bold")
        self._lay_out()

    def _lay_out(self) -> None:
        panel = self._panel
        opener = panel.button(
            "Open table…",
            self._ask_table,
            "A cohort's features.csv, or cases added in the Feature table.",
        )
        more = QCollapsible("Folds, calls and tuning")
        more.toggleButton().setToolTip("Show or hide the settings that few cohorts need changed.")
        more.layout().setContentsMargins(0, 0, 0, 0)
        more.addWidget(self.folds_form)
        more.addWidget(self.tuning_form)
        self.outlook.setText(self._problem)
        column = QVBoxLayout(self)
        column.setContentsMargins(4, 4, 4, 4)
        column.setSpacing(4)
        buttons = side_by_side(self.train_button, panel.defaults_button())
        top = side_by_side(opener, self.table_name)
        for child in (top, self.columns, self.model_form, buttons, self.outlook, more):
            column.addWidget(child)
        column.addStretch(1)

    @property
    def request(self) -> Request:
        fields = dict(self.columns.value)
        for form in self._forms:
            fields |= {name: getattr(form.value, name) for name in form.controls}
        return Request(**fields)

    def load_table(self, path: Path) -> None:
        def read(progress: Progress) -> "pd.DataFrame":
            from napari_nodepredict.formats.tables import read_table

            progress(0, "Reading the table")
            return read_table(path)

        def show(table: "pd.DataFrame") -> None:
            self.path, self.table = path, table
            self.table_name.setText(f"{path.name}: {len(table):,} rows")
            self.offer_columns()

        self._panel.runner.start(read, show)

    def offer_columns(self) -> None:
        """Start again from the table's default columns."""
        if self.table is not None:
            self.columns.offer(list(self.table.columns))

    def _ask_table(self) -> None:
        if path := self._panel.ask_open("Open a case table", _TABLES):
            self.load_table(path)

    def _look_ahead(self) -> None:
        if (table := self.table) is None:
            return
        request = self.request

        def check(progress: Progress) -> tuple[str, str | None]:
            from napari_nodepredict.report.training import training_outlook

            try:
                return training_outlook(table, request), None
            except USER_ERRORS as error:
                return explain(error), explain(error)

        def show(found: tuple[str, str | None]) -> None:
            text, self._problem = found
            self.outlook.setText(text)
            self._panel.refresh()

        self._checking.follow(check, show)
