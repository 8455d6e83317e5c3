"""The measurements of a Labels layer, kept up to date for all widgets through every edit."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from napari.layers import Image, Labels
from qtpy.QtCore import QObject, QTimer, Signal
from qtpy.QtWidgets import QWidget

from napari_nodepredict.errors import USER_ERRORS, InputError, explain
from napari_nodepredict.gui.layers import adapter
from napari_nodepredict.gui.layers.features import label_features
from napari_nodepredict.gui.session.open_images import image_under
from napari_nodepredict.gui.session.viewer_recipe import recipe_of
from napari_nodepredict.gui.work.lifetime import when_destroyed
from napari_nodepredict.gui.work.runner import Runner
from napari_nodepredict.progress import Progress
from napari_nodepredict.settings import Stage
from napari_nodepredict.workflow.recipe import Recipe

if TYPE_CHECKING:
    from napari_nodepredict.workflow.region.analysis import RegionAnalysis

MEASURING = "Measuring the nuclei…"

_SILENT_EDITS_MS = 150


class _Inputs(NamedTuple):
    """All that a measurement depends on. `edits` stands in for the labels."""

    edits: tuple[int, ...]
    slide: Any
    to_slide_pixels: tuple[float, ...]
    recipe: Recipe
    is_ours: bool
    scope: str | None
    geometry: Any


class LiveMeasurement(QObject):
    """Measures a layer in the background whenever it, its image or the recipe changes.

    Get one from `live_measurement`. `changed` fires when a result goes out of date, and again
    when the next one, or the reason why there is none, is there.
    """

    changed = Signal()

    def __init__(self, viewer: Any, layer: Labels) -> None:
        host = QWidget()
        super().__init__(host)
        self.viewer, self.layer = viewer, layer
        self.status = MEASURING
        """Why `current` is None."""
        self.host = host
        """The parent of all Qt objects that end with the layer. It is never shown."""
        self.runner = Runner(viewer, self.host, visible=False)
        self.runner.failed.connect(self._fail)
        self._edits = 0
        self._wanted: _Inputs | str | None = None
        self._last: tuple[_Inputs, RegionAnalysis] | None = None
        # napari announces a stroke before it writes it, so measuring waits for the event loop.
        self._soon = QTimer(self, singleShot=True, interval=0)
        self._soon.timeout.connect(self.measure)
        # Undo on a hidden layer fires no event at all.
        self._watch = QTimer(self, interval=_SILENT_EDITS_MS)
        self._watch.timeout.connect(lambda: None if self.layer.visible else self._check())
        self._watch.start()
        self._connections: list[tuple[Any, Any]] = [
            (layer.events.labels_update, self._edited),
            (viewer.layers.events, self._layer_event),
            (recipe_of(viewer).changed, self._check),
        ]
        for source, slot in self._connections:
            source.connect(slot)
        when_destroyed(host, self._connections.clear)
        self._check()

    @property
    def current(self) -> "RegionAnalysis | None":
        """The measurement of the layer as it is now, or None: never an older one."""
        if self._last is None or self._last[0].edits != self._history():
            return None
        return self._last[1] if self._last[0] == self._inputs_or_problem() else None

    @property
    def latest(self) -> "RegionAnalysis | None":
        """The last measurement, perhaps a moment old: for what follows a slider as it moves."""
        return self._last[1] if self._last else None

    @property
    def image(self) -> Image | None:
        """The image that colours and pixel size come from."""
        return image_under(self.viewer, self.layer)

    def job(self) -> "Callable[[Progress], RegionAnalysis]":
        """Work for any thread, which reads the labels afresh and measures what has changed."""
        inputs, earlier = self._inputs(), self.latest
        labels = self.layer.data[0] if self.layer.multiscale else self.layer.data

        def work(progress: Progress) -> "RegionAnalysis":
            progress(0, "Preparing")
            from napari_nodepredict.workflow.region.given_labels import measure_given_labels

            return measure_given_labels(
                inputs.slide,
                labels,
                np.reshape(inputs.to_slide_pixels, (3, 3)),
                inputs.recipe,
                is_ours=inputs.is_ours,
                scope=inputs.scope,
                geometry=inputs.geometry,
                earlier=earlier,
                progress=progress,
            )

        return work

    def measure(self) -> None:
        """Measure now. It happens by itself, unless the user has cancelled."""
        self._soon.stop()
        self._wanted = inputs = self._inputs_or_problem()
        if isinstance(inputs, str):
            self.runner.cancel()
            self._fail(inputs)
            return
        job, features = self.job(), self.layer.features

        def work(progress: Progress) -> "tuple[RegionAnalysis, Any]":
            measured = job(progress)
            return measured, label_features(features, measured.nuclei)

        def done(result: "tuple[RegionAnalysis, Any]") -> None:
            if result[0] is not self.latest:
                self.layer.features = result[1]
            self._last = inputs, result[0]
            self.status = "" if self.current else MEASURING
            self._check()
            self.changed.emit()

        self.runner.follow(work, done, needs=[self.layer])
        self._announce_work()

    def _history(self) -> tuple[int, ...]:
        return self._edits, len(self.layer._undo_history), len(self.layer._redo_history)

    def _inputs(self) -> _Inputs:
        layer, image, recipe = self.layer, self.image, recipe_of(self.viewer).value
        if layer.ndim != 2:
            raise InputError(f"'{layer.name}' is a stack. Choose two-dimensional labels.")
        if image is None:
            raise InputError(f"Open or choose the image that '{layer.name}' was drawn on.")
        if problem := adapter.why_unfit(image):
            raise InputError(problem)
        is_on_source = image is adapter.source_of(self.viewer, layer)
        about = layer.metadata if is_on_source else {}
        made_with = about.get(adapter.RECIPE)
        recipe = (made_with or Recipe(stain=recipe.stain)).taking(
            recipe, Stage.FEATURES | Stage.SCORES
        )
        return _Inputs(
            self._history(),
            adapter.slide_of(image),
            tuple(adapter.between(layer, image).ravel().tolist()),
            recipe,
            bool(made_with),
            about.get(adapter.SCOPE),
            about.get(adapter.GEOMETRY),
        )

    def _inputs_or_problem(self) -> _Inputs | str:
        try:
            return self._inputs()
        except USER_ERRORS as error:
            return explain(error)

    def _layer_event(self, event: Any) -> None:
        if event.type == "removed" and event.value is self.layer:
            self._close()
        elif event.type in ("paint", "data", "set_data", "reload") and self.layer in event.sources:
            # Undo and `refresh` only redraw. So does zooming, but only on a read-only pyramid.
            if event.type == "data" or not self.layer.multiscale:
                self._edited()
        elif event.type in ("inserted", "removed", "moved", "data", "metadata", *adapter.MOVES):
            self._check()

    def _edited(self, event: Any = None) -> None:
        self._edits += 1
        self._expire()

    def _check(self) -> None:
        if self._inputs_or_problem() != self._wanted:
            self._expire()

    def _expire(self) -> None:
        self._soon.start()
        self._announce_work()

    def _announce_work(self) -> None:
        if self.status != MEASURING:
            self.status = MEASURING
            self.changed.emit()

    def _fail(self, reason: str) -> None:
        self.status, self._last = reason, None
        self.layer.features = label_features(self.layer.features, None)
        self.changed.emit()

    def _close(self) -> None:
        for source, slot in self._connections:
            source.disconnect(slot)
        self._soon.stop()
        self._watch.stop()
        self.runner.cancel()
        del _live[id(self.layer)]
        self._fail(f"'{self.layer.name}' was removed.")
        self.host.deleteLater()


_live: dict[int, LiveMeasurement] = {}


def live_measurement(viewer: Any, layer: Labels) -> LiveMeasurement:
    """The one live measurement of a layer. It lasts until the layer is removed."""
    if id(layer) not in _live:
        _live[id(layer)] = LiveMeasurement(viewer, layer)
    return _live[id(layer)]


def measuring_job(viewer: Any, layer: Labels) -> "Callable[[Progress], RegionAnalysis]":
    """Work for a background job that yields the layer's measurement, quickly if it is known."""
    return live_measurement(viewer, layer).job()


def is_measured(layer: Labels) -> bool:
    """Whether the layer has an up-to-date measurement. Asking starts none."""
    return id(layer) in _live and _live[id(layer)].current is not None
