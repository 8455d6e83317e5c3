"""The Diagnosis widget: a probability of malignancy that follows the outlines."""

from typing import TYPE_CHECKING, Any

from qtpy.QtWidgets import QCheckBox, QComboBox
from superqt.utils import signals_blocked

from napari_nodepredict.gui.controls.outlines_panel import OutlinesPanel
from napari_nodepredict.gui.controls.panel import text_label
from napari_nodepredict.gui.controls.plot import Plot
from napari_nodepredict.gui.layers import adapter
from napari_nodepredict.gui.layers.snakes import PREPARATION, preparation_of, tracings_of
from napari_nodepredict.gui.widgets.diagnosis.own_model import OwnModel
from napari_nodepredict.outcome.diagnosis.settings import PREPARATIONS
from napari_nodepredict.progress import Progress

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from napari_nodepredict.workflow.cytology.diagnosis import AspirateDiagnosis

_OTHER_SCALES = (
    "For orientation only: this case's texture and smoothness are not on WDBC's scales, so its "
    "side of the plane says nothing."
)


class Diagnosis(OutlinesPanel):
    """`result` is the diagnosis of the outlines as they are now, or None: never an older one."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self.result: AspirateDiagnosis | None = None
        self._inputs: object = None
        self.preparation = QComboBox(minimumWidth=100)
        self.preparation.addItem("(not stated)", None)
        for name, title in PREPARATIONS.items():
            self.preparation.addItem(title, name)
        self.add(
            self.preparation,
            "Preparation",
            "State it for each image. The bundled model holds for alcohol-fixed H&E only.",
        )
        self.unrefined = self.add(
            QCheckBox("Count unrefined outlines too"),
            tooltip="Only for exact tracings: rough outlines are too large, and so look malignant.",
        )
        self.call, self.details = self.add(text_label()), self.add(text_label())
        self.call.setStyleSheet("font-weight: bold; font-size: 11pt")
        self.view = self.add(QComboBox(), "Show", "How to show the case among the training cases.")
        self.view.addItems(["Nuclear size", "The paper's three features"])
        self.plot = self.add(Plot(self, height=170))
        self.caption, self.about_model = self.add(text_label()), self.add(text_label())
        self.own = OwnModel(self)

        self.preparation.currentIndexChanged.connect(self._state_preparation)
        self.unrefined.toggled.connect(lambda: self.attempt(self.refresh))
        self.view.currentIndexChanged.connect(self._draw)
        self.live.failed.disconnect(self.warn)
        self.live.failed.connect(self._show_nothing)
        self.refresh()

    def refresh(self) -> None:
        super().refresh()
        image, shapes, model = self.image.layer, self.outlines.layer, self.own.model
        preparation = None if image is None else preparation_of(image)
        with signals_blocked(self.preparation):
            self.preparation.setCurrentIndex(max(self.preparation.findData(preparation), 0))
        self.preparation.setEnabled(image is not None)
        if problem := adapter.why_unfit(image):
            self.live.cancel()
            self._inputs = None
            self._show_nothing(problem)
            return
        slide, drawn = adapter.slide_of(image), [] if shapes is None else tracings_of(shapes, image)
        tracings = [tracing for tracing in drawn if tracing.settings or self.unrefined.isChecked()]
        outlines = [(tracing.outline.tobytes(), *tracing[1:]) for tracing in tracings]
        inputs = slide, outlines, len(drawn), preparation, self.own.changes
        if inputs == self._inputs:
            return
        self._inputs, self.result = inputs, None
        self.call.setText("Measuring…")

        def work(progress: Progress) -> "AspirateDiagnosis":
            from napari_nodepredict.workflow.cytology.diagnosis import diagnose_tracings

            return diagnose_tracings(slide, tracings, preparation, model, progress)

        self.live.start(work, lambda found: self._show(found, len(drawn) - len(tracings)))

    def _show(self, found: "AspirateDiagnosis", unrefined: int) -> None:
        self.result = found
        self.call.setText(found.headline)
        waiting = f" Not counted until refined in the Snake widget: {unrefined}."
        self.details.setText(found.details + (waiting if unrefined else ""))
        self.about_model.setText(f"{found.model} For research use only.")
        self._draw()

    def _show_nothing(self, reason: str) -> None:
        self.result = None
        self.call.setText("No call")
        self.details.setText(reason)
        self.about_model.clear()
        self._draw()

    def _draw(self) -> None:
        found, own, is_3d = self.result, self.own.cases, self.view.currentIndex() == 1

        def draw(figure: "Figure") -> None:
            from napari_nodepredict.gui.widgets.diagnosis import plots

            (plots.draw_three_features if is_3d else plots.draw_sizes)(figure, found, own)

        self.plot.draw(draw if found else None)
        captions = []
        if found and self.own.model and not own:
            captions.append("A model file holds no cases, so WDBC's are shown.")
        if found and is_3d and not own:
            captions.append(_OTHER_SCALES)
        self.caption.setText(" ".join(captions))
        self.rows.setRowVisible(self.caption, bool(captions))

    def _state_preparation(self) -> None:
        self.image.layer.metadata[PREPARATION] = self.preparation.currentData()
        adapter.announce(self.image.layer)
