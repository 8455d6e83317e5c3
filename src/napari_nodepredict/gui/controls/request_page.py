"""The page on which a case table, its columns and a model are chosen, to train or to validate."""

from collections.abc import Sequence
from functools import partial

import pandas as pd
from qtpy.QtWidgets import QWidget
from superqt import QCollapsible

from napari_nodepredict import lazy
from napari_nodepredict.errors import InputError
from napari_nodepredict.gui.controls.column_form import ColumnForm
from napari_nodepredict.gui.controls.file_dialogs import TABLES_IN
from napari_nodepredict.gui.controls.layout import side_by_side, stacked, text_label
from napari_nodepredict.gui.controls.panel import Panel
from napari_nodepredict.gui.session.results import CaseTable
from napari_nodepredict.gui.work.derived import Job
from napari_nodepredict.outcome.estimators.settings import ModelSettings
from napari_nodepredict.outcome.validation.settings import ValidationSettings
from napari_nodepredict.storage import PathLike
from napari_nodepredict.workflow.request import ColumnChoice, Request

_MORE = "Folds, calls and tuning"


class RequestPage(QWidget):
    """Edits the session's request, and says which cases of its table that uses.

    Parameters
    ----------
    buttons
        The panel's actions on the request. `why_unfit` says why they cannot run.
    extras
        More of the request's fields to offer.
    """

    def __init__(
        self, panel: Panel, buttons: Sequence[QWidget], extras: Sequence[str] = ()
    ) -> None:
        super().__init__()
        self._session = panel.session
        self.table_name, self.outlook = text_label("No case table"), text_label()
        self.columns = ColumnForm()
        self.columns.changed.connect(lambda: self._choose_columns(self.columns.value))
        first = ["model", "harmonise_colour"]
        tuning = [name for name in ModelSettings.model_fields if name not in (*first, "seed")]
        self.model_form, self.folds_form, self.tuning_form = (
            panel.form(None, fields, of="request")
            for fields in ([*first, *extras], list(ValidationSettings.model_fields), tuning)
        )
        self._rows = panel.derive(self._plan_reading, self._show_table)
        self._outlook = panel.derive(self._plan_outlook, self._show_outlook)
        # superqt's own arrows are black in the dark theme.
        more = QCollapsible(f"▸ {_MORE}", expandedIcon=" ", collapsedIcon=" ")
        more.toggled.connect(lambda is_open: more.setText(f"{'▾' if is_open else '▸'} {_MORE}"))
        more.toggleButton().setToolTip("Show or hide the settings that few cohorts need changed.")
        more.layout().setContentsMargins(0, 0, 0, 0)
        more.addWidget(self.folds_form)
        more.addWidget(self.tuning_form)
        ask = partial(panel.ask_open, "Open a case table", TABLES_IN, self.load_table)
        opener = panel.button("Open table…", ask, "A table with a row per case.")
        top = side_by_side(opener, self.table_name)
        actions = side_by_side(*buttons, panel.defaults_button())
        stacked(top, self.columns, self.model_form, actions, self.outlook, more, page=self)

    @property
    def request(self) -> Request:
        return self._session.request

    def why_unfit(self) -> str | None:
        is_read = self._rows.current is not None
        return self._outlook.problem or (None if is_read else "The table is being read.")

    def load_table(self, path: PathLike) -> None:
        self._session.table = CaseTable.at(path)

    def restore_columns(self) -> None:
        self._choose_columns(ColumnChoice())

    def _choose_columns(self, choice: ColumnChoice) -> None:
        self._session.request = self.request.model_copy(update=dict(choice))

    def _plan_reading(self) -> Job[pd.DataFrame]:
        if (table := self._session.table) is None:
            raise InputError("Open a case table, such as a cohort's features.csv.")
        return table, lambda progress: table.rows

    def _show_table(self) -> None:
        table, rows = self._session.table, self._rows.current
        count = "" if rows is None else f": {len(rows):,} rows"
        self.table_name.setText(table.path.name + count if table else "No case table")
        self._outlook.update()

    def _plan_outlook(self) -> Job[str]:
        rows = self._rows.require()
        # Columns that this table lacks drop out of the request.
        self.columns.show_choice(list(rows.columns), self.request)
        self._choose_columns(self.columns.value)
        request = self.request
        return (rows, request), lambda progress: lazy.outlook(rows, request)

    def _show_outlook(self) -> None:
        self.outlook.setText(self._outlook.problem or self._outlook.latest or "")
