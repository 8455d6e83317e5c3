"""The Cohort widget: run the viewer's recipe on every case, then review and correct them."""

import time
from collections import deque
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QTabWidget

from napari_nodepredict.gui.controls.panel import Panel, side_by_side, text_label
from napari_nodepredict.gui.controls.recipe_buttons import recipe_buttons
from napari_nodepredict.gui.widgets.cohort.review import Review
from napari_nodepredict.gui.widgets.cohort.setup import Setup, path_in
from napari_nodepredict.progress import Progress
from napari_nodepredict.storage import PathLike
from napari_nodepredict.workflow.cohort.settings import CohortSettings

if TYPE_CHECKING:
    from napari_nodepredict.workflow.cohort.records import CaseResult
    from napari_nodepredict.workflow.cohort.study import CaseJob, Study
    from napari_nodepredict.workflow.cohort.tables import CaseView

_NEWS_MS = 300


class Cohort(Panel):
    """Analyses a study's cases into one feature table, and shows them as a gallery."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self._news: deque[tuple[CaseJob, CaseResult]] = deque()
        self._timer = QTimer(self, interval=_NEWS_MS)
        self._timer.timeout.connect(self._follow_run)
        self.setup, self.review = Setup(self), Review(self)
        self.pages = self.add(QTabWidget())
        self.pages.addTab(self.setup, "Set up")
        self.pages.addTab(self.review, "Review")

        self.setup.rows.addRow(recipe_buttons(self))
        self.recipe_note = text_label(
            "The viewer's settings differ from the study's, so Run would analyse every case again."
        )
        tip = "Give every widget the settings that the study was run with."
        self.adopt_button = self.button("Use the study's settings", self.adopt_recipe, tip)
        tip = "Analyse the cases that are not done yet, with the settings of the viewer's widgets."
        self.run_button = self.button(
            "Run", self.run, tip, blocker=self.setup.why_incomplete, main=True, key="Alt+R"
        )
        open_button = self.button("Open study…", self._ask_for_study, "Review an earlier study.")
        self.setup.rows.addRow(self.recipe_note)
        self.setup.rows.addRow(self.adopt_button)
        self.setup.rows.addRow(side_by_side(self.run_button, open_button, self.defaults_button()))
        self.refresh()

    @property
    def features_path(self) -> Path | None:
        """The table of the study on show, once its run has ended."""
        study = self.review.study
        is_there = study and not self.runner.busy and study.features_path.is_file()
        return study.features_path if study and is_there else None

    def refresh(self) -> None:
        super().refresh()
        study = self.review.study
        differs = study is not None and not study.follows(self.recipe.value)
        self.recipe_note.setVisible(differs)
        self.adopt_button.setVisible(differs)

    def restore_defaults(self) -> None:
        self.setup.show_settings(CohortSettings())
        self.setup.scheduler.clear()

    def set_cases(self, path: PathLike) -> None:
        """Choose the case table, or the folder of slides."""
        self.setup.cases.setText(str(path))

    def set_out(self, path: PathLike) -> None:
        """Choose the study's folder."""
        self.setup.out.setText(str(path))

    def adopt_recipe(self) -> None:
        assert self.review.study is not None
        self.recipe.replace(self.review.study.recipe)

    def open_study(self, folder: PathLike) -> None:
        """Show an earlier study, ready to be reviewed or finished."""

        def work(progress: Progress) -> tuple["Study", list["CaseView"]]:
            from napari_nodepredict.workflow.cohort.study import Study

            study = Study.open(folder)
            return study, study.review()

        def show(found: tuple["Study", list["CaseView"]]) -> None:
            study, plan = found[0], found[0].plan
            self.set_cases(study.locate(plan.source))
            self.set_out(study.folder)
            self.setup.clinical.setText(str(study.locate(plan.clinical)) if plan.clinical else "")
            self.setup.show_settings(plan.settings)
            if self.recipe.value.stain is None:
                self.recipe.replace(study.recipe)
            self._show(found)

        self.runner.start(work, show)

    def run(self) -> None:
        """Read the tables, show the cases, and analyse those that are not done."""
        setup, recipe, settings = self.setup, self.recipe.value, self.setup.settings
        cases, out, clinical = map(path_in, (setup.cases, setup.out, setup.clinical))

        def work(progress: Progress) -> tuple["Study", list["CaseView"]]:
            from napari_nodepredict.workflow.cohort.run import plan_study

            assert cases and out
            progress(0, "Reading the cases")
            study = plan_study(cases, recipe, out, clinical=clinical, settings=settings)
            return study, study.review()

        self.runner.start(work, self._run_planned)

    def _run_planned(self, found: tuple["Study", list["CaseView"]]) -> None:
        study, news, scheduler = found[0], self._news, self.setup.scheduler.text().strip()

        def work(progress: Progress) -> None:
            from napari_nodepredict.workflow.cohort.run import run_study

            run_study(
                study,
                scheduler=scheduler,
                progress=with_time_left(progress),
                on_case=lambda job, result: news.append((job, result)),
            )

        self._show(found)
        self.runner.start(work, lambda _: self.say(f"The table is {study.features_path}."))
        self._timer.start()

    def _follow_run(self) -> None:
        """Show each case's state as it changes, and what is stored once the run has ended."""
        changes = [self._news.popleft() for _ in range(len(self._news))]
        results, study = {job.id: result for job, result in changes}, self.review.study
        assert study is not None
        if results:
            views = self.review.views
            self.review.show_study(
                study, [replace(v, result=results.get(v.case.id, v.result)) for v in views]
            )
        if not self.runner.busy:
            self._timer.stop()
            self.review.reload()

    def _show(self, found: tuple["Study", list["CaseView"]]) -> None:
        self.review.show_study(*found)
        self.pages.setCurrentWidget(self.review)
        self.refresh()

    def _ask_for_study(self) -> None:
        if folder := self.ask_folder("Study folder"):
            self.open_study(Path(folder))


def with_time_left(progress: Progress) -> Progress:
    """Add an estimate of the time left to each message."""
    start = time.monotonic()

    def report(fraction: float, message: str) -> None:
        nonlocal start
        if not fraction:
            start = time.monotonic()
        elif (spent := time.monotonic() - start) > 2:
            minutes = round(spent * (1 - fraction) / fraction / 60)
            left = f"{minutes / 60:.1f} h" if minutes > 90 else f"{minutes or 'under 1'} min"
            message = f"{message}, {left} left,"
        progress(fraction, message)

    return report
