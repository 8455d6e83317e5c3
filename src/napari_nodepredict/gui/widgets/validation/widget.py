"""The Validation widget: does a model predict better than chance, and how sure is that?"""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qtpy.QtWidgets import QApplication, QSpinBox, QTabWidget, QWidget

from napari_nodepredict.errors import InputError
from napari_nodepredict.gui.controls.file_dialogs import MODEL_FILES
from napari_nodepredict.gui.controls.panel import WARNING, Panel, side_by_side, text_label
from napari_nodepredict.gui.controls.request_page import RequestPage, stacked
from napari_nodepredict.gui.widgets.validation.results import Results
from napari_nodepredict.outcome.validation.settings import (
    DEFAULT_PERMUTATIONS,
    MIN_PERMUTATIONS,
    EvidenceSettings,
)
from napari_nodepredict.progress import Progress
from napari_nodepredict.report.rendering import printed
from napari_nodepredict.storage import write_bytes
from napari_nodepredict.workflow.request import Request

if TYPE_CHECKING:
    from napari_nodepredict.outcome.evidence import Evidence


class Validation(Panel):
    """Nested validation of any model on any case table, with the report's figures.

    Attributes
    ----------
    evidence
        The result on show, or None.
    """

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self.evidence: Evidence | None = None
        self._answered: Request | None = None
        # Its own runner, so that a click on a case cancels no test that has run for minutes.
        self._opener = self.new_runner(self)
        self.outdated = self.add(text_label("The set-up has changed since the last result."))
        self.outdated.setStyleSheet(WARNING)
        self.tabs = self.add(QTabWidget())
        self.tabs.addTab(self._set_up_page(), "Set up")
        self.tabs.addTab(self._answer_page(), "Answer")
        self.tabs.addTab(self._figures_page(), "Figures and tables")
        self.refresh()

    def _set_up_page(self) -> QWidget:
        self.run_button = self.button(
            "Validate",
            self.run,
            "Score every case with a model that never saw its patient.",
            blocker=lambda: self.set_up.problem,
            main=True,
            key="Alt+I",
        )
        saved = self.button(
            "Test saved model…",
            self._ask_model,
            "Score a saved model, unchanged, on this table as an outside cohort.",
            blocker=lambda: self.set_up.problem if self.set_up.table is None else None,
        )
        self.extras_form = self.form(EvidenceSettings(), ["compare", "paper_scoring"])
        self.set_up = RequestPage(self, [self.run_button, saved], self.extras_form)
        self.set_up.table_loaded.connect(self._forget_results)
        return self.set_up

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
        return stacked(self.verdict, self.details, testing, saving)

    def _figures_page(self) -> QWidget:
        save = self.button("Save…", self._ask_figure, "As SVG or PNG.", blocker=self._needs_figure)
        self.results = Results(self, save)
        self.results.case_chosen.connect(lambda case: self.attempt(lambda: self.open_case(case)))
        self.results.exhibit_changed.connect(self.refresh)
        return self.results

    def refresh(self) -> None:
        super().refresh()
        self.outdated.setVisible(self._answered not in (None, self.set_up.request))
        for results_tab in (1, 2):
            self.tabs.setTabEnabled(results_tab, self.evidence is not None)

    def restore_defaults(self) -> None:
        super().restore_defaults()
        self.shuffles.setValue(DEFAULT_PERMUTATIONS)
        self.set_up.offer_columns()

    def load_table(self, path: Path) -> None:
        self.set_up.load_table(path)

    def run(self, saved_model: Path | None = None) -> None:
        """Validate as the set-up page says, or score a saved model on the table."""
        table, path, request = self.set_up.table, self.set_up.path, self.set_up.request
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
            from napari_nodepredict.outcome.evidence import with_permutations

            return with_permutations(evidence, shuffles, progress)

        self._work_out(work, self._answered)

    def save_report(self, folder: Path) -> None:
        from napari_nodepredict.report.outputs import REPORT, write_evidence

        evidence, path = self.evidence, self.set_up.path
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
        from napari_nodepredict.gui.session.study_case import open_case

        assert self.set_up.path is not None
        self.say(f"Case {case}")
        try:
            open_case(self, self.set_up.path, case, self._opener)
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

    def _forget_results(self) -> None:
        self.evidence = self._answered = None
        self.refresh()

    def _needs_figure(self) -> str | None:
        exhibit = self.results.exhibit
        return None if exhibit and exhibit.draw else "Choose a figure in the list."

    def _ask_model(self) -> None:
        if path := self.ask_open("Test a saved model", MODEL_FILES):
            self.run(path)

    def _ask_report(self) -> None:
        if folder := self.ask_folder("Choose a folder for the report"):
            self.save_report(folder)

    def _ask_figure(self) -> None:
        assert self.results.exhibit is not None
        name = f"{self.results.exhibit.name}.svg"
        if path := self.ask_save("Save the figure", name, "Figures (*.svg *.png)"):
            self.save_figure(path)
