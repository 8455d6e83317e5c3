"""The Guide: one panel that leads through the other widgets in order."""

from functools import partial
from typing import Any

from napari.components import ViewerModel
from qtpy.QtWidgets import QComboBox, QPushButton, QStackedWidget

from napari_nodepredict.gui.controls.layout import side_by_side
from napari_nodepredict.gui.controls.panel import Panel
from napari_nodepredict.gui.controls.recipe_buttons import recipe_buttons
from napari_nodepredict.gui.layers import adapter, roles
from napari_nodepredict.gui.layers.notes import notes
from napari_nodepredict.gui.widgets.guide.steps import (
    ANALYSES,
    NUCLEI,
    SCORES,
    STAIN,
    STEPS,
    WATERSHED,
    State,
    Step,
    steps_for,
)

_COLUMNS = 6
_STATE_WORDS = {State.OPEN: "", State.DONE: ": done", State.OUTDATED: ": out of date, run it again"}


class Guide(Panel):
    """Shows the steps of an analysis, which of them are done, and the widget of the current one."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self.position, self._is_switching = 0, False
        self.widgets: dict[str, Any] = {}
        self._stack = QStackedWidget()
        self.analysis = QComboBox(toolTip="Tissue sections, or fine needle aspirates.")
        self.analysis.addItems(list(ANALYSES))
        own_steps = set(ANALYSES["Cytology"]) - set(ANALYSES["Histology"])
        if any(step.state(self.session) is State.DONE for step in own_steps):
            self.analysis.setCurrentText("Cytology")
        self.analysis.currentIndexChanged.connect(self._resume)
        self.add(side_by_side(self.analysis, recipe_buttons(self)))

        self.step_buttons = []
        for position in range(max(map(len, ANALYSES.values()))):
            button = QPushButton(checkable=True, styleSheet="padding: 4px 2px")
            button.clicked.connect(lambda checked=False, to=position: self.show_step(to))
            self.step_buttons.append(button)
        for first in range(0, len(self.step_buttons), _COLUMNS):
            self.add(
                side_by_side(*self.step_buttons[first : first + _COLUMNS])
            ).layout().setSpacing(2)

        tip = "Go on to the next step."
        self.next_button = self.button(
            "Next", self.advance, tip, blocker=self._why_wait, key="Alt+Return"
        )
        self.stain_buttons = {
            stain: self.button(
                text, partial(self.session.update_recipe, stain=stain), "Use this preset."
            )
            for stain, text in (("he", "This is H&&E"), ("ihc", "This is IHC"))
        }
        for button in self.stain_buttons.values():
            button.setCheckable(True)
            button.clicked.connect(self.follow_session)
        self.segmenter = self.form(None, ["segmenter"])
        row = self.add(side_by_side(*self.stain_buttons.values(), self.segmenter, self.next_button))
        row.layout().setSpacing(2)
        tip = "Find and score the cells of all tissue. A large slide's results need a folder."
        self.score_button = self.add(
            self.button("Or score the whole image at once", self.score, tip, blocker=self._why_wait)
        )
        self.add(self._stack)
        self.rows.setContentsMargins(2, 2, 2, 0)
        self.listen(self.session.results_changed, self.follow_session)
        self._resume()

    @property
    def steps(self) -> tuple[Step, ...]:
        return steps_for(self.analysis.currentText(), self.session.recipe)

    @property
    def current(self) -> Any:
        """The widget on show."""
        return self._stack.currentWidget()

    def states(self) -> list[State]:
        """Where each step stands, for the image that the user works on."""
        return [step.state(self.session) for step in self.steps]

    def is_done(self) -> bool:
        """Whether the step on show is done and up to date."""
        return self.states()[self.position] is State.DONE

    def widget(self, name: str) -> Any:
        """The Guide's own copy of a widget, made when it is first needed."""
        if name not in self.widgets:
            widget = self.widgets[name] = STEPS[name].widget(self.viewer)
            widget.runner.busy_changed.connect(self._update_actions)
            self._stack.addWidget(widget)
        return self.widgets[name]

    def show_step(self, position: int) -> None:
        active = self.viewer.layers.selection.active
        if position != self.position and active is not None:
            active.mode = "pan_zoom"  # The last step's tool would draw at the next attempt to pan.
        widget = self.widget(self.steps[position].title)
        self.position = position
        self._stack.setCurrentWidget(widget)
        self.refresh()

    def show_widget(self, name: str) -> Any:
        """Go to the step of this widget, in the other analysis if need be, and return it."""
        if STEPS[name] in (NUCLEI, WATERSHED):
            self.session.update_recipe(segmenter=self.widget(name).SEGMENTER)
        for analysis in (self.analysis.currentText(), *ANALYSES):
            if (label := STEPS[name].label) in (labels := [x.label for x in ANALYSES[analysis]]):
                self.analysis.setCurrentText(analysis)
                self.show_step(labels.index(label))
                break
        return self.current

    def advance(self) -> None:
        """Open the next step, and run it unless it is done."""
        self.show_step(self._next_position())
        if self.steps[self.position].action and not self.is_done():
            self.current.start()

    def score(self) -> None:
        """Find the nuclei of all the image's tissue, and go on to their scores."""
        image, places = self.session.image, ANALYSES["Histology"].index

        def show_scores() -> None:
            if self.current is not finding or self.session.image is not image:
                return  # The user has moved on.
            self.show_step(places(SCORES))
            is_whole = finding.whole_slide.isChecked()
            nuclei = self.session.result(roles.ALL_NUCLEI if is_whole else roles.NUCLEI)
            self.current.nuclei_choice.follow(nuclei)
            if folder := nuclei and notes(nuclei).folder:
                from napari_nodepredict.workflow.region.outputs import REPORT

                finding.heat_maps.choose(0)  # It would tint the stain that is being scored.
                self.current.offer_report(folder / REPORT)

        self.show_step(places(NUCLEI))
        (finding := self.current).run_everywhere(show_scores)

    def refresh(self) -> None:
        if self.current is None:
            return
        # The recipe may call for another widget. Making one refreshes the Guide too.
        if not self._is_switching:
            self._is_switching = True
            self._stack.setCurrentWidget(self.widget(self.steps[self.position].title))
            self._is_switching = False
        super().refresh()
        states = self.states()
        for position, button in enumerate(self.step_buttons):
            button.setVisible(position < len(states))
            button.setChecked(position == self.position)
        self.rows.setRowVisible(self.step_buttons[-1].parent(), len(states) > _COLUMNS)
        self.segmenter.setVisible(self.steps[self.position].label == NUCLEI.label)
        for button, step, state in zip(self.step_buttons, self.steps, states, strict=False):
            button.setText(state.value + step.label)
            button.setToolTip(step.title + _STATE_WORDS[state])
        # The stain stays from slide to slide, so each new one shows which it will be taken for.
        asks_stain = STAIN in self.steps and states[0] is State.DONE
        asks_stain &= self.position == 0 or self._needs_stain()
        for stain, button in self.stain_buttons.items():
            button.setVisible(asks_stain)
            button.setChecked(stain == self.session.recipe.stain)
        self.rows.setRowVisible(self.score_button, asks_stain and not self._needs_stain())
        is_last = self.position + 1 == len(self.steps)
        self.next_button.setVisible(not is_last and not (asks_stain and self._needs_stain()))
        following = self.steps[self._next_position()]
        self.next_button.setText(f"Next: {following.action or following.title}")
        self.next_button.setShortcut("Alt+Return")  # Qt drops the key with each new text.

    def _resume(self) -> None:
        """Show the first step that is out of date, or else the last one that left a result."""
        states, self.position = self.states(), 0
        done = [
            position
            for position, step in enumerate(self.steps)
            if states[position] is State.DONE and step is not STAIN
        ]
        is_outdated = State.OUTDATED in states
        self.show_step(states.index(State.OUTDATED) if is_outdated else max(done, default=0))

    def _next_position(self) -> int:
        """The step after this one, passing over a stain that is already chosen."""
        position = min(self.position + 1, len(self.steps) - 1)
        return position + (self.steps[position] is STAIN and not self._needs_stain())

    def _needs_stain(self) -> bool:
        return self.session.recipe.stain is None and STAIN in self.steps

    def _why_wait(self) -> str | None:
        if self.current.runner.busy:
            return "Wait for this step to finish."
        return adapter.why_unfit(self.session.image) if self.position == 0 else None
