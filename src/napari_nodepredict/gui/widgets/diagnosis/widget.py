"""The Diagnosis widget: a probability of malignancy that follows the outlines."""

from typing import TYPE_CHECKING

from napari.components import ViewerModel
from qtpy.QtWidgets import QCheckBox, QComboBox
from superqt.utils import signals_blocked

from napari_nodepredict import lazy
from napari_nodepredict.gui.controls.layout import BOLD, text_label
from napari_nodepredict.gui.controls.outlines_panel import OutlinesPanel
from napari_nodepredict.gui.controls.plot import Plot
from napari_nodepredict.gui.layers import adapter
from napari_nodepredict.gui.layers.notes import notes
from napari_nodepredict.gui.layers.snakes import tracings_of
from napari_nodepredict.gui.widgets.diagnosis.own_model import OwnModel
from napari_nodepredict.gui.work.derived import Job
from napari_nodepredict.outcome.diagnosis.settings import PREPARATIONS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_OTHER_SCALES = (
    "For orientation only: this case's texture and smoothness are not on WDBC's scales, so its "
    "side of the plane says nothing."
)


class Diagnosis(OutlinesPanel):
    """`result` is the diagnosis of the outlines as they are now, or None: never an older one."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self._diagnosis = self.derive(self._plan, self._show)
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
        self.call, self.details = (
            self.add(text_label(style=f"{BOLD}; font-size: 11pt")),
            self.add(text_label()),
        )
        self.view = self.add(QComboBox(), "Show", "How to show the case among the training cases.")
        self.view.addItems(["Nuclear size", "The paper's three features"])
        self.plot = self.add(Plot(self, height=170))
        self.caption, self.about_model = self.add(text_label()), self.add(text_label())
        self.own = OwnModel(self)

        self.preparation.currentIndexChanged.connect(self._state_preparation)
        self.unrefined.toggled.connect(self.follow_session)
        self.view.currentIndexChanged.connect(self._draw)
        self.refresh()

    @property
    def result(self) -> "lazy.AspirateDiagnosis | None":
        return found[0] if (found := self._diagnosis.current) else None

    def refresh(self) -> None:
        super().refresh()
        image = self.image.layer
        stated = self.preparation.findData(image and notes(image).preparation)
        with signals_blocked(self.preparation):
            self.preparation.setCurrentIndex(max(stated, 0))
        self.preparation.setEnabled(image is not None)

    def _plan(self) -> "Job[tuple[lazy.AspirateDiagnosis, int]]":
        image, shapes, own = self.image.layer, self.outlines.layer, self.session.diagnosis_model
        slide, drawn = (
            adapter.fit_slide(image),
            [] if shapes is None else tracings_of(shapes, image),
        )
        tracings = [tracing for tracing in drawn if tracing.settings or self.unrefined.isChecked()]
        given = slide, tracings, notes(image).preparation, own.model if own else None
        waiting = len(drawn) - len(tracings)
        return (given, waiting), lambda progress: (
            lazy.diagnose_tracings(*given, progress),
            waiting,
        )

    def _show(self) -> None:
        self.session.record(self.image.layer, diagnosis=self.result)
        if self._diagnosis.is_working:
            self.call.setText("Measuring…")
            return
        found, unrefined = self._diagnosis.current or (None, 0)
        waiting = f" Not counted until refined in the Snake widget: {unrefined}." * bool(unrefined)
        self.call.setText(found.headline if found else "No call")
        self.details.setText(found.details + waiting if found else self._diagnosis.problem)
        self.about_model.setText(f"{found.model} For research use only." if found else "")
        self._draw()

    def _draw(self) -> None:
        found, held, is_3d = (
            self.result,
            self.session.diagnosis_model,
            self.view.currentIndex() == 1,
        )
        own = held.cases if held else None

        def draw(figure: "Figure") -> None:
            from napari_nodepredict.gui.widgets.diagnosis import plots

            (plots.draw_three_features if is_3d else plots.draw_sizes)(figure, found, own)

        self.plot.draw(draw if found else None)
        captions = []
        if found and held and not own:
            captions.append("A model file holds no cases, so WDBC's are shown.")
        if found and is_3d and not own:
            captions.append(_OTHER_SCALES)
        self.caption.setText(" ".join(captions))
        self.rows.setRowVisible(self.caption, bool(captions))

    def _state_preparation(self) -> None:
        notes(self.image.layer).preparation = self.preparation.currentData()
        adapter.announce(self.image.layer)
