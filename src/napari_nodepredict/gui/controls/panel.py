"""The frame of every widget: scrolling rows, actions that say why they are off, and a status."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from napari.layers import Image
from qtpy.QtCore import QEvent, QSize, Qt, QTimer
from qtpy.QtGui import QShowEvent
from qtpy.QtWidgets import (
    QFormLayout,
    QFrame,
    QHBoxLayout,
    QLabel,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QStackedWidget,
    QVBoxLayout,
    QWidget,
)

from napari_nodepredict.errors import USER_ERRORS, explain
from napari_nodepredict.gui.controls.file_dialogs import AsksForFiles
from napari_nodepredict.gui.controls.form import SettingsForm
from napari_nodepredict.gui.controls.layer_choice import LayerChoice
from napari_nodepredict.gui.layers import adapter
from napari_nodepredict.gui.session.open_images import image_in_use, show_only
from napari_nodepredict.gui.session.viewer_recipe import recipe_of
from napari_nodepredict.gui.work.lifetime import when_destroyed
from napari_nodepredict.gui.work.runner import Runner
from napari_nodepredict.gui.work.warm_up import start_warm_up
from napari_nodepredict.progress import COMPILING_NOTICE, compiling
from napari_nodepredict.settings import Settings

WARNING = "border-left: 4px solid #e69f00; padding-left: 4px"

Child = TypeVar("Child", bound=QWidget)

Blocker = Callable[[], str | None]
"""Returns why an action cannot run now, and what to do about it, or None if it can."""


def text_label(text: str = "") -> QLabel:
    """A wrapping label that shows its text as it is, never as HTML."""
    label = QLabel(text, wordWrap=True)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    label.setMinimumWidth(1)
    return label


def side_by_side(*children: QWidget) -> QWidget:
    row = QWidget()
    layout = QHBoxLayout(row)
    layout.setContentsMargins(0, 0, 0, 0)
    for child in children:
        layout.addWidget(child)
    return row


class Panel(AsksForFiles):
    """Base class of the widgets. A subclass adds its rows, then calls `refresh`.

    Attributes
    ----------
    viewer
        The napari viewer, or a ViewerModel.
    recipe
        The settings that the viewer's widgets share.
    runner
        Runs the job that the user asked for, with progress and Cancel. Actions wait for it.
    live
        Runs previews and other updates that need no progress bar.
    """

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__()
        # napari's proxy wraps each layer anew, which is slow and breaks `is`.
        self.viewer = getattr(napari_viewer, "__wrapped__", napari_viewer)
        self.recipe = recipe_of(self.viewer)
        self.runner, self.live = self.new_runner(self, visible=True), self.new_runner(self)
        self.status, self.hint = text_label(), text_label()
        self._compiling = text_label(COMPILING_NOTICE)
        self._choices: list[LayerChoice] = []
        self._image_choice: LayerChoice | None = None
        self._forms: list[SettingsForm[Any]] = []
        self._recipe_forms: list[tuple[SettingsForm[Any], str | None]] = []
        self._actions: list[tuple[QPushButton, str, Blocker | None, bool]] = []
        self._connections: list[tuple[Any, Callable[..., object]]] = []
        self._was_shown = False
        self._orphaned = QTimer(self, singleShot=True, interval=0)
        self._orphaned.timeout.connect(self._end_if_orphaned)
        self._lay_out()

        self.runner.busy_changed.connect(self._update_actions)
        self.listen(self.recipe.changed, self._recipe_changed)
        events = self.viewer.layers.events
        for emitter in (events.inserted, events.removed, events.renamed, events.reordered):
            self.listen(emitter, self._layers_changed)
        self.listen(events, self._layer_event)
        self.listen(self.viewer.layers.selection.events.active, self._selection_changed)
        when_destroyed(self, self._stop_listening)
        watch = QTimer(self, interval=500)
        watch.timeout.connect(self._explain_wait)
        watch.start()
        start_warm_up()

    def _lay_out(self) -> None:
        body = QWidget()
        self.rows = QFormLayout(body)
        self.rows.setContentsMargins(6, 4, 6, 4)
        self.rows.setVerticalSpacing(4)
        self.rows.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        scroll = QScrollArea(widgetResizable=True)
        scroll.setFrameShape(QFrame.Shape.NoFrame)
        scroll.setWidget(body)
        self.hint.setStyleSheet("font-style: italic")
        frame = QVBoxLayout(self)
        frame.setContentsMargins(2, 2, 2, 2)
        frame.addWidget(scroll, 1)
        for footer in (self.hint, self.status, self._compiling, self.runner):
            frame.addWidget(footer)
            footer.hide()
        self.setMinimumWidth(340)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)

    def sizeHint(self) -> QSize:
        return QSize(390, 600)

    def add(self, child: Child, label: str | None = None, tooltip: str = "") -> Child:
        """Add a row: `child` beside its label or, with none, across the whole width."""
        self.rows.addRow(child) if label is None else self.rows.addRow(label, child)
        if tooltip:
            child.setToolTip(tooltip)
        return child

    def add_heading(self, text: str) -> QLabel:
        heading = self.add(text_label(text))
        heading.setStyleSheet("font-weight: bold; margin-top: 6px")
        return heading

    def add_layer_choice(
        self, label: str, kinds: type | tuple[type, ...], tooltip: str, **options: Any
    ) -> LayerChoice:
        """Add a list of layers that stays up to date. `options` are those of LayerChoice."""
        choice = LayerChoice(self.viewer, kinds, **options)
        self._choices.append(choice)
        choice.changed.connect(self._refresh_safely)
        return self.add(choice, label, tooltip)

    def add_image_choice(self, tooltip: str) -> LayerChoice:
        """Add the list of images. All widgets show the same one, and follow the layer list."""
        choice = self._image_choice = self.add_layer_choice("Image", Image, tooltip)
        choice.changed.disconnect()
        choice.follow(image_in_use(self.viewer))
        choice.picked.connect(lambda: show_only(self.viewer, choice.layer))
        choice.changed.connect(lambda: self.say(""))  # It was about the last image.
        choice.changed.connect(self._layers_changed)  # Other lists offer this image's layers.
        return choice

    def form(self, settings: Any, fields: Sequence[str] | None = None) -> SettingsForm[Any]:
        """A form for a section of the recipe by name, its top level (None), or other settings."""
        if isinstance(settings, Settings):
            form = SettingsForm(settings, fields)
        else:
            form = SettingsForm(self.recipe.section(settings), fields)
            form.changed.connect(lambda: self.recipe.replace_section(settings, form.value))
            self._recipe_forms.append((form, settings))
        form.refused.connect(self.warn)
        self._forms.append(form)
        return form

    def button(
        self,
        text: str,
        action: Callable[[], object],
        tooltip: str,
        *,
        blocker: Blocker | None = None,
        main: bool = False,
        key: str | None = None,
    ) -> QPushButton:
        """A button whose action's InputErrors go to the status line.

        It is off while the runner is busy or `blocker` gives a reason. The reason becomes its
        tooltip and, for a `main` button, a line at the panel's foot.
        """
        button = QPushButton(text)
        button.clicked.connect(lambda: self._clicked(action))
        if key:
            button.setShortcut(key)
            tooltip = f"{tooltip} Key: {key}."
        if main:
            button.setStyleSheet("font-weight: bold")
        button.setToolTip(tooltip)
        self._actions.append((button, tooltip, blocker, main))
        return button

    def defaults_button(self) -> QPushButton:
        return self.button("Defaults", self.restore_defaults, "Restore these settings' defaults.")

    def restore_defaults(self) -> None:
        for form in self._forms:
            form.restore_defaults()

    def new_runner(self, parent: QWidget, *, visible: bool = False) -> Runner:
        """A runner whose jobs cancel no others, and whose failures go to the status line."""
        runner = Runner(self.viewer, parent, visible=visible)
        runner.failed.connect(self.warn)
        return runner

    def listen(self, source: Any, slot: Callable[..., object]) -> None:
        """Connect a napari event or psygnal signal to a method, for as long as the panel lives."""
        source.connect(slot)
        self._connections.append((source, slot))

    def attempt(self, action: Callable[[], object]) -> None:
        """Run `action`, and show a user's error in the status line."""
        try:
            action()
        except USER_ERRORS as error:
            self.warn(explain(error))

    def say(self, text: str) -> None:
        self._show_status(text, "")

    def warn(self, text: str) -> None:
        self._show_status(text, WARNING)

    def show_hint(self, text: str | None) -> None:
        """Say what to do next, until the next refresh."""
        self.hint.setText(text or "")
        self.hint.setVisible(bool(text))

    def refresh(self) -> None:
        """Bring the panel up to date. Called when layers, their choice or the recipe change.

        A subclass extends it, and keeps it cheap.
        """
        self._update_actions()

    @property
    def is_put_away(self) -> bool:
        """Whether the panel was on the screen, and is now closed or behind another."""
        return self._was_shown and not self.isVisible()

    def showEvent(self, event: QShowEvent) -> None:
        self._was_shown = True

    def changeEvent(self, event: QEvent) -> None:
        # napari only orphans the widget of a closed dock, which would go on working unseen.
        if event.type() == QEvent.Type.ParentChange:
            self._orphaned.start()
        super().changeEvent(event)

    def _end_if_orphaned(self) -> None:
        if self.parent() is None:
            self.deleteLater()

    def _stop_listening(self) -> None:
        for source, slot in self._connections:
            source.disconnect(slot)

    def _explain_wait(self) -> None:
        is_outermost = not isinstance(self.parent(), QStackedWidget)
        self._compiling.setVisible(compiling.is_set() and is_outermost)

    def _refresh_safely(self) -> None:
        self.attempt(self.refresh)

    def _clicked(self, action: Callable[[], object]) -> None:
        self.say("")
        self.attempt(action)
        self._update_actions()

    def _show_status(self, text: str, style: str) -> None:
        self.status.setText(text)
        self.status.setStyleSheet(style)
        self.status.setVisible(bool(text))

    def _update_actions(self) -> None:
        hints = []
        for button, tooltip, blocker, is_main in self._actions:
            try:
                reason = blocker() if blocker else None
            except USER_ERRORS as error:
                reason = explain(error)
            button.setEnabled(not reason and not self.runner.busy)
            button.setToolTip(reason or tooltip)
            if reason and is_main:
                hints.append(reason)
        self.show_hint(hints[0] if hints else None)

    def _recipe_changed(self) -> None:
        for form, section in self._recipe_forms:
            form.show_values(self.recipe.section(section))
        self._refresh_safely()

    def _layers_changed(self, event: Any = None) -> None:
        for choice in self._choices:
            choice.update_list()
        self._refresh_safely()

    def _selection_changed(self, event: Any) -> None:
        if self._image_choice is not None:
            self._image_choice.follow(image_in_use(self.viewer))
        self._refresh_safely()

    def _layer_event(self, event: Any) -> None:
        if event.type in ("data", "metadata", *adapter.MOVES) and adapter.is_settled(event):
            self._refresh_safely()
