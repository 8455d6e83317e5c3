"""The frame of the widgets that show what is measured on a layer of nuclei."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from napari.layers import Image, Labels
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import (
    QComboBox,
    QGraphicsOpacityEffect,
    QProgressBar,
    QPushButton,
    QWidget,
)

from napari_nodepredict.gui.controls.panel import WARNING, Panel, side_by_side, text_label
from napari_nodepredict.gui.controls.stain_choice import StainList
from napari_nodepredict.gui.layers import adapter, roles
from napari_nodepredict.gui.layers.nucleus_colours import NucleusColours, colours_of
from napari_nodepredict.gui.session.measurements import (
    MEASURING,
    LiveMeasurement,
    live_measurement,
)
from napari_nodepredict.gui.session.open_images import (
    choose_image,
    image_in_use,
    image_under,
    images,
)
from napari_nodepredict.gui.session.outdated import why_nuclei_outdated
from napari_nodepredict.gui.work.runner import Runner
from napari_nodepredict.progress import Progress
from napari_nodepredict.slides.slide import Slide
from napari_nodepredict.storage import write_json
from napari_nodepredict.workflow.recipe import Recipe

if TYPE_CHECKING:
    import pandas as pd

    from napari_nodepredict.workflow.region.analysis import RegionAnalysis

COMPACT = "* { font-size: 8pt; font-weight: normal }"

_MEASURABLE = (*roles.USERS, roles.NUCLEI, roles.EARLIER_NUCLEI, roles.SNAKES, roles.MY_OUTLINES)
_PROGRESS_MS = 250


def dim(*parts: QWidget, is_stale: bool) -> None:
    """Grey out old values. Disabling them would also take the keyboard away from the user."""
    for part in parts:
        if part.graphicsEffect() is None:
            part.setGraphicsEffect(QGraphicsOpacityEffect(part, opacity=0.4))
        part.graphicsEffect().setEnabled(is_stale)


class MeasuredPanel(Panel):
    """Chooses the nuclei, and for another program's also their image and stain.

    Attributes
    ----------
    measurement
        The live measurement of the chosen layer, if that is a Labels layer. Each change of it, or
        of its colours, calls `refresh`.
    """

    def __init__(self, napari_viewer: Any, kinds: type | tuple[type, ...] = Labels) -> None:
        super().__init__(napari_viewer)
        self.measurement: LiveMeasurement | None = None
        self._layer = None
        self.nuclei_choice = self.add_layer_choice(
            "Nuclei",
            kinds,
            "Our nuclei, another program's, or your own.",
            prefer=roles.NUCLEI,
            accept=lambda layer: adapter.role_of(layer) in _MEASURABLE,
        )
        self.image_choice = self.add(
            QComboBox(placeholderText="(choose one)"),
            "Image",
            "The image that gives the nuclei their colours and pixel size.",
        )
        self.image_choice.activated.connect(self._image_chosen)
        self.stain_choice = self.add(StainList(self), "Stain")
        self.outdated = self.add(text_label())
        self.outdated.setStyleSheet(WARNING)
        self._add_progress()
        self._followed: Image | None = None

    @property
    def layer(self) -> Any:
        return self.nuclei_choice.layer

    @property
    def image(self) -> Image | None:
        return image_under(self.viewer, self.layer) if self.layer is not None else None

    @property
    def measured(self) -> "RegionAnalysis | None":
        """The measurement of the chosen labels as they are now."""
        return self.measurement.current if self.measurement else None

    @property
    def colours(self) -> NucleusColours | None:
        return colours_of(self.measurement) if self.measurement else None

    def why_unmeasured(self) -> str | None:
        if self.measurement is None:
            if adapter.result_of(self.viewer, image_in_use(self.viewer), roles.ALL_NUCLEI):
                return (
                    "A whole slide's table is in its folder. Segment a region to work on it here."
                )
            return "Find nuclei first, with Watershed nuclei or any other segmentation."
        return self.measurement.status or (None if self.measured else MEASURING)

    def refresh(self) -> None:
        self.follow_layer()
        layer = self.layer
        self._list_images()
        has_source = layer is None or adapter.source_of(self.viewer, layer) is not None
        self.rows.setRowVisible(self.image_choice, not has_source)
        has_stain = layer is None or (has_source and layer.metadata.get(adapter.RECIPE))
        self.rows.setRowVisible(self.stain_choice, not has_stain)
        self.outdated.setText(why_nuclei_outdated(self.viewer, layer) or "")
        self.rows.setRowVisible(self.outdated, bool(self.outdated.text()))
        self._progress_timer.start()
        super().refresh()

    def show_hint(self, text: str | None) -> None:
        # A line that came and went with each update would shake the slider that the user holds.
        super().show_hint("" if text == MEASURING else text)

    def write_table(
        self, path: Path, make: "Callable[[Progress], tuple[pd.DataFrame, Slide, Recipe]]"
    ) -> None:
        """Export a table in the background, with its recipe and input in a JSON file beside it."""

        def work(progress: Progress) -> int:
            from napari_nodepredict.tables.files import write_table
            from napari_nodepredict.workflow.results import provenance

            table, slide, recipe = make(progress)
            progress(0.5, "Writing")
            write_table(path, table)
            write_json(path.with_name(f"{path.name}.json"), provenance(slide, recipe))
            return len(table)

        self.runner.start(work, lambda rows: self.say(f"Wrote {rows:,} rows to {path}."))

    def follow_layer(self) -> None:
        """Make `measurement` that of the chosen layer, which follows the image in use."""
        if (image := image_in_use(self.viewer)) is not self._followed:
            self._followed = image
            self.say("")
            if image is not self.image:
                self.nuclei_choice.follow(self._nuclei_on(image))
        if (layer := self.layer) is self._layer:
            return
        if self.measurement:
            for source in (self.measurement, colours_of(self.measurement)):
                source.changed.disconnect(self._refresh_safely)
        self._layer = layer
        self.measurement = None
        if isinstance(layer, Labels) and layer in self.viewer.layers:
            self.measurement = live_measurement(self.viewer, layer)
            for source in (self.measurement, colours_of(self.measurement)):
                source.changed.connect(self._refresh_safely)

    def _nuclei_on(self, image: Image | None) -> Any:
        """Our own nuclei on an image, or else the top layer on it that can be measured."""
        above = (x for x in self.nuclei_choice.layers[::-1] if image_under(self.viewer, x) is image)
        return adapter.result_of(self.viewer, image, roles.NUCLEI) or next(above, None)

    def _list_images(self) -> None:
        listed, choice = images(self.viewer), self.image_choice
        names = [image.name for image in listed]
        if names != [choice.itemText(row) for row in range(choice.count())]:
            choice.clear()
            choice.addItems(names)
        choice.setCurrentIndex(listed.index(self.image) if self.image in listed else -1)

    def _image_chosen(self, row: int) -> None:
        choose_image(self.layer, images(self.viewer)[row])

    def _add_progress(self) -> None:
        """Measuring after an edit is over in a blink. Only longer work gets a bar and Cancel."""
        self._bar, self._stop = QProgressBar(), QPushButton()
        self._stop.clicked.connect(self._stop_or_resume)
        self._progress = side_by_side(self._bar, self._stop)
        self._progress.hide()
        self.layout().addWidget(self._progress)
        self._progress_timer = QTimer(self, singleShot=True, interval=_PROGRESS_MS)
        self._progress_timer.timeout.connect(self._show_progress)

    def _busy_runner(self) -> Runner | None:
        runners = [self.measurement.runner] if self.measurement else []
        return next((runner for runner in (*runners, self.live) if runner.busy), None)

    def _show_progress(self) -> None:
        runner = self._busy_runner()
        self._progress.setVisible(runner is not None or self.was_cancelled())
        self._bar.setVisible(runner is not None)
        self._stop.setText("Cancel" if runner else "Measure again")
        if runner:
            self._bar.setValue(runner.bar.value())
            self._bar.setFormat(runner.bar.format())
            self._progress_timer.start()

    def was_cancelled(self) -> bool:
        return self.why_unmeasured() == "Cancelled."

    def measure_again(self) -> None:
        if self.measurement:
            self.measurement.measure()

    def _stop_or_resume(self) -> None:
        if runner := self._busy_runner():
            runner.cancel_button.click()
        else:
            self.measure_again()
