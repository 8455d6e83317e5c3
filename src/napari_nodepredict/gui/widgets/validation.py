"""The Validation widget: does a model predict better than chance, and how sure is that?"""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qtpy.QtWidgets import QApplication, QSpinBox, QTabWidget, QVBoxLayout, QWidget
from superqt import QCollapsible

from napari_nodepredict.errors import USER_ERRORS, InputError, explain
from napari_nodepredict.gui.panel import Panel, side_by_side, text_label
from napari_nodepredict.gui.runner import Runner
from napari_nodepredict.gui.widgets.validation_columns import ColumnForm
from napari_nodepredict.gui.widgets.validation_results import Results
from napari_nodepredict.models.settings import ModelSettings
from napari_nodepredict.models.validation_settings import (
    DEFAULT_PERMUTATIONS,
    MIN_PERMUTATIONS,
    EvidenceSettings,
    ValidationSettings,
)
from napari_nodepredict.progress import Progress
from napari_nodepredict.report.rendering import printed
from napari_nodepredict.report.request import Request
from napari_nodepredict.storage import write_bytes

if TYPE_CHECKING:
    import pandas as pd

    from napari_nodepredict.models.evidence import Evidence

_TABLES = "Case tables (*.csv *.tsv *.xlsx *.parquet *.txt *.data);;All files (*)"


class Validation(Panel):
    """Nested validation of any model on any case table, with the report's figures.

    Attributes
    ----------
    evidence
        The result on show, or None.
    """

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self.path: Path | None = None
        self.table: pd.DataFrame | None = None
        self.evidence: Evidence | None = None
        self._answered: Request | None = None
        self._problem: str | None = None
        # Its own runner, so that a click on a case cancels no test that has run for minutes.
        self._opener = Runner(self.viewer, self, visible=False)
        self._opener.failed.connect(self.warn)
        self.table_name = text_label("No case table")
        opener = self.button("Open table…", self._ask_table, "A table with a row per case.")
        self.add(side_by_side(opener, self.table_name))
        self.outdated = self.add(text_label("The set-up has changed since the last result."))
        self.outdated.setStyleSheet("font-style: italic")
        self.tabs = self.add(QTabWidget())
        self.tabs.addTab(self._set_up_page(), "Set up")
        self.tabs.addTab(self._answer_page(), "Answer")
        self.tabs.addTab(self._figures_page(), "Figures and tables")
        self.refresh()

    def _set_up_page(self) -> QWidget:
        self.columns, self.outlook = ColumnForm(), text_label()
        self.model_form = self.form(ModelSettings(), ["model"])
        self.folds_form = self.form(ValidationSettings())
        self.extras_form = self.form(EvidenceSettings(), ["compare", "paper_scoring"])
        tuning = [name for name in ModelSettings.model_fields if name not in ("model", "seed")]
        self.tuning_form = self.form(ModelSettings(), tuning)
        more = QCollapsible("Folds, calls and tuning")
        more.layout().setContentsMargins(0, 0, 0, 0)
        for form in (self.folds_form, self.tuning_form):
            more.addWidget(form)
        self.columns.changed.connect(self._look_ahead)
        for form in self._forms:
            form.changed.connect(self._look_ahead)
        self.run_button = self.button(
            "Validate",
            self.run,
            "Score every case with a model that never saw its patient.",
            blocker=lambda: self._needs_table() or self._problem,
            main=True,
            key="Alt+V",
        )
        saved = self.button(
            "Test saved model…",
            self._ask_model,
            "Score a saved model, unchanged, on this table as an outside cohort.",
            blocker=self._needs_table,
        )
        buttons = side_by_side(self.run_button, saved, self.defaults_button())
        forms = self.columns, self.model_form, self.extras_form, more
        return _page(*forms, buttons, self.outlook)

    def _answer_page(self) -> QWidget:
        self.verdict, self.details = text_label(), text_label()
        self.verdict.setStyleSheet("font-weight: bold")
        self.shuffles = QSpinBox(minimum=MIN_PERMUTATIONS, maximum=99_999, suffix=" shuffles")
        self.shuffles.setValue(DEFAULT_PERMUTATIONS)
        self.shuffles.setToolTip("The most shuffles. More give a finer p-value, and take longer.")
        self.permute_button = self.button(
            "Permutation test",
            self.run_permutations,
            "Rerun the whole fit on shuffled outcomes. Cancel keeps the other results.",
        )
        saving = side_by_side(
            self.button(
                "Save report…", self._ask_report, "The report, metrics, predictions and figures."
            ),
            self.button("Copy methods", self.copy_methods, "A paragraph for a manuscript."),
        )
        testing = side_by_side(self.permute_button, self.shuffles)
        return _page(self.verdict, self.details, testing, saving)

    def _figures_page(self) -> QWidget:
        save = self.button("Save…", self._ask_figure, "As SVG or PNG.", blocker=self._needs_figure)
        self.results = Results(self, save)
        self.results.case_chosen.connect(lambda case: self.attempt(lambda: self.open_case(case)))
        self.results.exhibit_changed.connect(self.refresh)
        return self.results

    @property
    def request(self) -> Request:
        """What the set-up page asks for."""
        fields = dict(self.columns.value)
        for form in self._forms:
            fields |= {name: getattr(form.value, name) for name in form.controls}
        return Request(**fields)

    def refresh(self) -> None:
        super().refresh()
        self.outdated.setVisible(self._answered not in (None, self.request))
        for results_tab in (1, 2):
            self.tabs.setTabEnabled(results_tab, self.evidence is not None)

    def restore_defaults(self) -> None:
        super().restore_defaults()
        self.shuffles.setValue(DEFAULT_PERMUTATIONS)
        self.columns.offer([] if self.table is None else list(self.table.columns))

    def load_table(self, path: Path) -> None:
        def read(progress: Progress) -> "pd.DataFrame":
            from napari_nodepredict.formats.tables import read_table

            progress(0, "Reading the table")
            return read_table(path)

        def show(table: "pd.DataFrame") -> None:
            self.path, self.table, self.evidence, self._answered = Path(path), table, None, None
            self.table_name.setText(f"{self.path.name}: {len(table):,} rows")
            self.tabs.setCurrentIndex(0)
            self.columns.offer(list(table.columns))
            self.refresh()

        self.runner.start(read, show)

    def run(self, saved_model: Path | None = None) -> None:
        """Validate as the set-up page says, or score a saved model on the table."""
        table, path, request = self.table, self.path, self.request
        assert table is not None
        asked = request
        if saved_model:
            kept = request.model_dump(include={"target", "patient", "describe"})
            asked = Request(saved_model=saved_model, **kept)

        def work(progress: Progress) -> "Evidence":
            from napari_nodepredict.report.outputs import examine

            return examine(table, asked, path, progress)

        self._work_out(work, None if saved_model else request)

    def run_permutations(self) -> None:
        evidence, shuffles = self.evidence, self.shuffles.value()
        assert evidence is not None

        def work(progress: Progress) -> "Evidence":
            from napari_nodepredict.models.evidence import with_permutations

            return with_permutations(evidence, shuffles, progress)

        self._work_out(work, self._answered)

    def save_report(self, folder: Path) -> None:
        from napari_nodepredict.report.outputs import REPORT, write_evidence

        evidence, path = self.evidence, self.path
        assert evidence is not None and path is not None
        self.runner.start(
            lambda progress: write_evidence(folder, evidence, path.name, progress),
            lambda _: self.say(f"Saved {folder / REPORT}."),
        )

    def save_figure(self, path: Path) -> None:
        exhibit, kind = self.results.exhibit, path.suffix.lower().lstrip(".")
        assert exhibit is not None
        if kind not in ("svg", "png"):
            raise InputError(f"End the name of {path.name} in .svg or .png.")
        draw, inches = exhibit.draw, exhibit.inches
        assert draw is not None
        self.runner.start(
            lambda _: write_bytes(path, printed(draw, inches, kind)[kind]),
            lambda _: self.say(f"Saved {path}."),
        )

    def copy_methods(self) -> None:
        from napari_nodepredict.report.wording import methods

        assert self.evidence is not None
        QApplication.clipboard().setText(methods(self.evidence))
        self.say("The methods paragraph is on the clipboard.")

    def open_case(self, case: str) -> None:
        """Show a case's slide and nuclei, if the table comes from a cohort run."""
        from napari_nodepredict.gui.widgets.cohort_case import open_case

        assert self.path is not None
        self.say(f"Case {case}")
        try:
            open_case(self, self.path, case, self._opener)
        except InputError as error:
            raise InputError(f"That is case {case}. {error}") from error

    def _work_out(self, work: "Callable[[Progress], Evidence]", request: Request | None) -> None:
        def with_exhibits(progress: Progress) -> tuple["Evidence", list[str], list[Any]]:
            from napari_nodepredict.report.html import chapters
            from napari_nodepredict.report.wording import headline

            evidence = work(progress)
            exhibits = [each for part in chapters(evidence).values() for each in part]
            return evidence, headline(evidence), exhibits

        def done(result: tuple["Evidence", list[str], list[Any]]) -> None:
            self.evidence, (verdict, *details), exhibits = result
            self._answered = request
            self.verdict.setText(verdict)
            self.details.setText("\n\n".join([*details, *self.evidence.cases.notes]))
            self.results.show_results(exhibits)
            self.refresh()
            self.tabs.setCurrentIndex(1)

        self.runner.start(with_exhibits, done)

    def _look_ahead(self) -> None:
        """Say which cases the set-up would use and how long it would take, or why it cannot run."""
        if (table := self.table) is None:
            return
        request = self.request

        def work(progress: Progress) -> tuple[str, str | None]:
            from napari_nodepredict.report.outputs import outlook

            try:
                return outlook(table, request), None
            except USER_ERRORS as error:
                return "", explain(error)

        def show(result: tuple[str, str | None]) -> None:
            self.outlook.setText(result[0])
            self._problem = result[1]
            self.refresh()

        self.live.start(work, show)

    def _needs_table(self) -> str | None:
        return "Open a case table, such as a cohort's features.csv." if self.table is None else None

    def _needs_figure(self) -> str | None:
        exhibit = self.results.exhibit
        return None if exhibit and exhibit.draw else "Choose a figure in the list."

    def _ask_table(self) -> None:
        if path := self.ask_open("Open a case table", _TABLES):
            self.load_table(path)

    def _ask_model(self) -> None:
        if path := self.ask_open("Test a saved model", "Models (*.json);;All files (*)"):
            self.run(path)

    def _ask_report(self) -> None:
        if folder := self.ask_folder("Choose a folder for the report"):
            self.save_report(folder)

    def _ask_figure(self) -> None:
        assert self.results.exhibit is not None
        name = f"{self.results.exhibit.name}.svg"
        if path := self.ask_save("Save the figure", name, "Figures (*.svg *.png)"):
            self.save_figure(path)


def _page(*children: QWidget) -> QWidget:
    page = QWidget()
    column = QVBoxLayout(page)
    column.setContentsMargins(2, 6, 2, 2)
    column.setSpacing(4)
    for child in children:
        column.addWidget(child)
    column.addStretch(1)
    return page
