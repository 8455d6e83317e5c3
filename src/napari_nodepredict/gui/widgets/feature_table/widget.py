"""The features of any Labels or Shapes layer: table, filters, distributions, export and case."""

from pathlib import Path
from typing import Any

import pandas as pd
from napari.layers import Labels, Shapes
from qtpy.QtWidgets import QComboBox, QHeaderView, QLineEdit, QTabWidget, QVBoxLayout, QWidget
from superqt.utils import signals_blocked

from napari_nodepredict.errors import InputError, explain
from napari_nodepredict.features.settings import Limit
from napari_nodepredict.gui.controls.file_dialogs import TABLES_OUT
from napari_nodepredict.gui.controls.measured_panel import COMPACT, MeasuredPanel, dim
from napari_nodepredict.gui.controls.panel import side_by_side, text_label
from napari_nodepredict.gui.controls.table_view import TableView
from napari_nodepredict.gui.layers.nucleus_colours import Legend
from napari_nodepredict.gui.widgets.feature_table.canvas import CanvasLink
from napari_nodepredict.gui.widgets.feature_table.case_form import CaseTab, store_case
from napari_nodepredict.gui.widgets.feature_table.filters import (
    DistributionsTab,
    FilterTab,
    list_columns,
)
from napari_nodepredict.gui.widgets.feature_table.sheet import Sheet, title_of
from napari_nodepredict.gui.widgets.feature_table.source import SheetSource
from napari_nodepredict.progress import Progress

HISTOLOGY, CYTOLOGY = "Histology (9 features)", "Cytology (10 features)"


class FeatureTable(MeasuredPanel):
    """`sheet` holds what is on show, and is None whenever that is out of date."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer, (Labels, Shapes))
        self._source = SheetSource(self)
        self._shown: Sheet | None = None
        self._shown_layer: Any = None
        self.feature_set = self.add(
            QComboBox(), "Features", "Zarella's for tissue sections, or Wolberg's for aspirates."
        )
        self.feature_set.addItems([HISTOLOGY, CYTOLOGY])
        self.filters = self.add(
            QLineEdit(placeholderText="anything (see Filter)", clearButtonEnabled=True),
            "Keep",
            "Conditions such as 'area_um2 >= 25, circularity > 0.5'. Other nuclei stay in the "
            "table, and are left out of the summary and the scores.",
        )
        self.colour_choice = self.add(QComboBox(), "Colour by", "Filtered nuclei turn grey.")
        self.legend = self.add(Legend(), "")
        self.counts = self.add(text_label())
        self._add_tabs()
        self._add_actions()
        self.canvas = CanvasLink(self, self.table)
        self.feature_set.currentIndexChanged.connect(self._refresh_safely)
        self.filters.editingFinished.connect(self._filters_typed)
        self.filters.textEdited.connect(lambda text: None if text else self._filters_typed())
        self.colour_choice.currentIndexChanged.connect(self._colour_chosen)
        self.refresh()

    @property
    def sheet(self) -> Sheet | None:
        return None if self._source.why_none() else self._source.latest

    @property
    def is_cytology(self) -> bool:
        return bool(self.feature_set.currentText() == CYTOLOGY)

    def export(self, path: Path, *, summary: bool = False) -> None:
        """Write the nuclei, or their summary as one row. The suffix gives the format."""
        job = self._source.job()

        def make(progress: Progress) -> Any:
            sheet = job(progress)
            table = pd.DataFrame([sheet.case_row]) if summary else sheet.nuclei
            return table, sheet.slide, sheet.recipe

        self.write_table(Path(path), make)

    def add_case(self, path: Path) -> None:
        """Add the summary, with the entries of the Case tab, to a case table."""
        job, entries = self._source.job(), self.case_tab.entries()

        def work(progress: Progress) -> str:
            sheet = job(progress)
            if sheet.problem:
                raise InputError(sheet.problem)
            slide = {"slide": str(sheet.slide.path.resolve())} if sheet.slide.path else {}
            return store_case(Path(path), entries | slide | sheet.case_row)

        self.runner.start(work, self.say)

    def set_filters(self, text: str) -> None:
        """Keep only the nuclei that meet conditions such as 'area_um2 >= 25'."""
        self._source.set_filters(text)
        self.refresh()

    def restore_defaults(self) -> None:
        super().restore_defaults()
        self.set_filters("")
        self.colour_choice.setCurrentIndex(0)

    def refresh(self) -> None:
        self.follow_layer()
        if self.layer is not self._shown_layer:
            self._shown_layer = self.layer
            with signals_blocked(self.feature_set):
                self.feature_set.setCurrentIndex(isinstance(self.layer, Shapes))
        self._source.update(is_cytology=self.is_cytology)
        super().refresh()
        if self.is_cytology:
            self.rows.setRowVisible(self.stain_choice, False)
        sheet, limits = self._source.latest, self._source.limits()
        if sheet is not self._shown:
            self._show(sheet)
        self.filter_tab.show_sheet(sheet, limits)
        if not self.filters.isModified():
            self.filters.setText(", ".join(map(str, limits)))
        dim(self.counts, self.table, self.summary, self.distributions, is_stale=not self.sheet)
        self.architecture.setVisible(not self.is_cytology)
        self._show_colours()

    def was_cancelled(self) -> bool:
        return self._source.why_none() == "Cancelled."

    def measure_again(self) -> None:
        super().measure_again()
        self._source.forget()
        self.refresh()

    def _add_tabs(self) -> None:
        self.table, self.summary = TableView(height=150), TableView(height=110)
        self.summary.setStyleSheet(COMPACT)
        self.summary.horizontalHeader().setStretchLastSection(False)
        self.filter_tab, self.case_tab = FilterTab(self), CaseTab(self)
        self.filter_tab.limited.connect(self._limited)
        self.distributions = DistributionsTab(self)
        self.architecture = self.form("measure", ["closing_width_um"])
        summary_tab = QWidget()
        rows = QVBoxLayout(summary_tab)
        rows.setContentsMargins(0, 0, 0, 4)
        rows.addWidget(self.summary, 1)
        rows.addWidget(self.architecture)
        self.tabs = self.add(QTabWidget())
        for title, tab, tooltip in (
            ("Table", self.table, "Click a row to go to its nucleus, or a nucleus for its row."),
            ("Filter", self.filter_tab, "A feature's histogram, and the range to keep."),
            ("Plots", self.distributions, "The distributions that the summary comes from."),
            ("Summary", summary_tab, "The values that describe this case."),
            ("Case", self.case_tab, "What Add case records beside the summary."),
        ):
            self.tabs.setTabToolTip(self.tabs.addTab(tab, title), tooltip)

    def _add_actions(self) -> None:
        self.export_button = self.button(
            "Export…",
            self._ask_export,
            "Write the nuclei in µm and slide coordinates, or on the Summary tab the summary.",
            blocker=self._source.why_none,
            main=True,
            key="Alt+E",
        )
        self.case_button = self.button(
            "Add case",
            self._ask_case,
            "Add the summary to a case table, as one row.",
            blocker=self._why_no_case,
            key="Alt+A",
        )
        self.add(side_by_side(self.export_button, self.case_button, self.defaults_button()))

    def _why_no_case(self) -> str | None:
        if self.sheet is None:
            return self._source.why_none()
        if not self.is_cytology and self.sheet.recipe.stain is None:
            return self.stain_choice.why_unset()
        return self.sheet.problem

    def _show(self, sheet: Sheet | None) -> None:
        self._shown = sheet
        self.counts.setText(sheet.counts() if sheet else "")
        self.summary.show_table(sheet.summary_table().rename(columns=title_of) if sheet else None)
        if sheet and sheet.summary:
            header = self.summary.horizontalHeader()
            header.setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
            header.setSectionResizeMode(0, QHeaderView.ResizeMode.ResizeToContents)
        self.distributions.show_sheet(sheet)
        self.table.show_table(sheet.shown_table() if sheet else None)
        self.canvas.show_sheet(sheet)
        if sheet:
            self.case_tab.show_case(sheet.slide, self.is_cytology)
            graded = ("intensity",) if "intensity" in sheet.nuclei else ()
            list_columns(self.colour_choice, (None, "included", *graded, *sheet.features), None)

    def _show_colours(self) -> None:
        column, legend = self.canvas.colours()
        with signals_blocked(self.colour_choice):
            self.colour_choice.setCurrentIndex(max(self.colour_choice.findData(column), 0))
        self.legend.show_entries(legend)
        self.rows.setRowVisible(self.legend, bool(legend))

    def _colour_chosen(self) -> None:
        self.canvas.colour_by(self.colour_choice.currentData())
        self._show_colours()

    def _limited(self, limits: list[Limit]) -> None:
        if self.colour_choice.currentData() is None:
            self.canvas.colour_by("included")
        self.attempt(lambda: self.set_filters(", ".join(map(str, limits))))

    def _filters_typed(self) -> None:
        try:
            self._source.set_filters(self.filters.text())
        except InputError as error:
            self.warn(f"{explain(error)} The filters are unchanged.")
        else:
            self.say("")
            self.filters.setModified(False)
            self._refresh_safely()

    def _ask_export(self) -> None:
        summary = self.summary.isVisible()
        name = "summary" if summary else "nuclei"
        if path := self.ask_save(f"Export the {name}", f"{name}.csv", TABLES_OUT):
            self.export(path, summary=summary)

    def _ask_case(self) -> None:
        if self.tabs.currentWidget() is not self.case_tab:
            self.tabs.setCurrentWidget(self.case_tab)
            self.say("Check the entries, then press Add case again.")
            return
        if not self.case_tab.path.text():
            self.case_tab.ask_path()
        if self.case_tab.path.text():
            self.add_case(Path(self.case_tab.path.text()).expanduser())
