"""The Cohort widget's page of inputs."""

from collections.abc import Callable
from pathlib import Path

from qtpy.QtWidgets import (
    QCheckBox,
    QDoubleSpinBox,
    QFormLayout,
    QLineEdit,
    QPushButton,
    QWidget,
)

from napari_nodepredict.gui.controls.file_dialogs import TABLES_IN
from napari_nodepredict.gui.controls.panel import Panel, side_by_side
from napari_nodepredict.gui.controls.stain_choice import StainList
from napari_nodepredict.workflow.cohort.settings import CohortSettings


class Setup(QWidget):
    """The files and settings of a run."""

    def __init__(self, panel: Panel) -> None:
        super().__init__()
        self._panel = panel
        self.rows = QFormLayout(self)
        self.rows.setContentsMargins(4, 6, 4, 4)
        self.rows.setVerticalSpacing(4)
        self.cases = self._add_path(
            "Cases",
            "A table with a row per slide (case, slide, and optionally mpp, marker, annotation), "
            "or a folder whose slides are named after their cases.",
            {
                "Table…": lambda: panel.ask_open("Case table", TABLES_IN),
                "Folder…": lambda: panel.ask_folder("Folder of slides"),
            },
        )
        self.clinical = self._add_path(
            "Clinical table",
            "Optional. Its columns are joined to the features by case.",
            {"Table…": lambda: panel.ask_open("Clinical table", TABLES_IN)},
        )
        self.clinical.setPlaceholderText("optional")
        self.out = self._add_path(
            "Study folder",
            "Where the results go. A run into an earlier study does only what is missing.",
            {"Folder…": lambda: panel.ask_folder("Study folder")},
        )
        self.stain = StainList(panel)
        self.rows.addRow("Stain", self.stain)
        self.markers, self.mpp, self.whole_slide = QLineEdit(), QDoubleSpinBox(), QCheckBox()
        self.mpp.setDecimals(4)
        self.mpp.setRange(0, 20)
        self.mpp.setSingleStep(0.05)
        self.mpp.setSuffix(" µm")
        self.mpp.setSpecialValueText("none")
        controls = self.markers, self.mpp, self.whole_slide
        for control, field in zip(controls, CohortSettings.model_fields.values(), strict=True):
            control.setToolTip(f"<p>{field.description}</p>")
            self.rows.addRow(field.title, control)
        self.scheduler = QLineEdit(placeholderText="this computer")
        self.scheduler.setToolTip(
            "<p>The address of a dask.distributed scheduler, such as tcp://node:8786. Its workers "
            "must see the slides and the study under the same paths.</p>"
        )
        self.rows.addRow("Scheduler", self.scheduler)
        self.show_settings(CohortSettings())

    @property
    def settings(self) -> CohortSettings:
        return CohortSettings(
            exclude_markers=self.markers.text(),
            mpp=self.mpp.value() or None,
            whole_slide=self.whole_slide.isChecked(),
        )

    def show_settings(self, settings: CohortSettings) -> None:
        self.markers.setText(settings.exclude_markers)
        self.mpp.setValue(settings.mpp or 0)
        self.whole_slide.setChecked(settings.whole_slide)

    def why_incomplete(self) -> str | None:
        """A blocker for Run."""
        if not path_in(self.cases):
            return "Choose a case table or a folder of slides, or open a study."
        return self.stain.why_unset() if path_in(self.out) else "Choose a folder for the study."

    def _add_path(
        self, label: str, tooltip: str, dialogs: dict[str, Callable[[], Path | None]]
    ) -> QLineEdit:
        line = QLineEdit(toolTip=f"<p>{tooltip}</p>")
        line.textChanged.connect(self._panel.refresh)

        def button(text: str, ask: Callable[[], Path | None]) -> QPushButton:
            return self._panel.button(
                text, lambda: line.setText(str(ask() or line.text())), tooltip
            )

        self.rows.addRow(label, side_by_side(line, *(button(*item) for item in dialogs.items())))
        return line


def path_in(line: QLineEdit) -> Path | None:
    """The path that was typed or pasted, if any."""
    text = line.text().strip().strip('"')
    return Path(text).expanduser() if text else None
