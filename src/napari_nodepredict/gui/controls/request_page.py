"""The page on which a case table, its columns and a model are chosen, to train or to validate."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QVBoxLayout, QWidget
from superqt import QCollapsible

from napari_nodepredict.errors import USER_ERRORS, explain
from napari_nodepredict.gui.controls.column_form import ColumnForm
from napari_nodepredict.gui.controls.file_dialogs import TABLES_IN
from napari_nodepredict.gui.controls.form import SettingsForm
from napari_nodepredict.gui.controls.panel import Panel, side_by_side, text_label
from napari_nodepredict.outcome.estimators.settings import ModelSettings
from napari_nodepredict.outcome.validation.settings import ValidationSettings
from napari_nodepredict.progress import Progress
from napari_nodepredict.workflow.request import Request

if TYPE_CHECKING:
    import pandas as pd

_MORE = "Folds, calls and tuning"


def stacked(*children: QWidget, page: QWidget | None = None) -> QWidget:
    """A tab's page, with these children from the top down."""
    page = page or QWidget()
    column = QVBoxLayout(page)
    column.setContentsMargins(4, 4, 4, 4)
    column.setSpacing(4)
    for child in children:
        column.addWidget(child)
    column.setAlignment(Qt.AlignmentFlag.AlignTop)
    return page


class RequestPage(QWidget):
    """Edits a `request` on a `table`, and says beforehand which cases it uses and for how long.

    Parameters
    ----------
    buttons
        The panel's actions on the request. `problem` says why they cannot run.
    extras
        More forms whose fields are the request's.
    fixed
        Fields of the request that have no control.
    """

    table_loaded = Signal()

    def __init__(
        self, panel: Panel, buttons: Sequence[QWidget], *extras: SettingsForm[Any], **fixed: Any
    ) -> None:
        super().__init__()
        self.path: Path | None = None
        self.table: pd.DataFrame | None = None
        self.problem: str | None = "Open a case table, such as a cohort's features.csv."
        self._panel, self._fixed = panel, fixed
        self._checking = panel.new_runner(self)
        self.table_name, self.outlook = text_label("No case table"), text_label(self.problem)
        self.columns = ColumnForm()
        for name in fixed.keys() & self.columns.controls.keys():
            self.columns.layout().setRowVisible(self.columns.controls[name], False)
        tuning = [name for name in ModelSettings.model_fields if name not in ("model", "seed")]
        self.model_form = panel.form(ModelSettings(), ["model"])
        self.folds_form = panel.form(ValidationSettings())
        self.tuning_form = panel.form(ModelSettings(), tuning)
        self._forms = (self.model_form, self.folds_form, self.tuning_form, *extras)
        self.columns.changed.connect(self._look_ahead)
        for form in self._forms:
            form.changed.connect(self._look_ahead)
        # superqt's own arrows are black in the dark theme.
        more = QCollapsible(f"▸ {_MORE}", expandedIcon=" ", collapsedIcon=" ")
        more.toggled.connect(lambda is_open: more.setText(f"{'▾' if is_open else '▸'} {_MORE}"))
        more.toggleButton().setToolTip("Show or hide the settings that few cohorts need changed.")
        more.layout().setContentsMargins(0, 0, 0, 0)
        more.addWidget(self.folds_form)
        more.addWidget(self.tuning_form)
        opener = panel.button("Open table…", self._ask_table, "A table with a row per case.")
        top = side_by_side(opener, self.table_name)
        actions = side_by_side(*buttons, panel.defaults_button())
        stacked(top, self.columns, self.model_form, *extras, actions, self.outlook, more, page=self)

    @property
    def request(self) -> Request:
        fields = dict(self.columns.value) | self._fixed
        for form in self._forms:
            fields |= {name: getattr(form.value, name) for name in form.controls}
        return Request(**fields)

    def load_table(self, path: Path) -> None:
        def read(progress: Progress) -> "pd.DataFrame":
            progress(0, "Reading the table")
            from napari_nodepredict.tables.files import read_table

            return read_table(path)

        def show(table: "pd.DataFrame") -> None:
            self.path, self.table = path, table
            self.table_name.setText(f"{path.name}: {len(table):,} rows")
            self.offer_columns()
            self.table_loaded.emit()

        self._panel.runner.start(read, show)

    def offer_columns(self) -> None:
        """Start again from the table's default columns."""
        if self.table is not None:
            self.columns.offer(list(self.table.columns))

    def _ask_table(self) -> None:
        if path := self._panel.ask_open("Open a case table", TABLES_IN):
            self.load_table(path)

    def _look_ahead(self) -> None:
        if (table := self.table) is None:
            return
        request = self.request

        def check(progress: Progress) -> tuple[str, str | None]:
            from napari_nodepredict.report.outputs import outlook

            try:
                return outlook(table, request), None
            except USER_ERRORS as error:
                return explain(error), explain(error)

        def show(found: tuple[str, str | None]) -> None:
            text, self.problem = found
            self.outlook.setText(text)
            self._panel.refresh()

        self._checking.follow(check, show)
