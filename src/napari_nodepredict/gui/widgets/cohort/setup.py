"""The Cohort widget's page of inputs."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from qtpy.QtWidgets import (
    QLineEdit,
    QWidget,
)

from napari_nodepredict.gui.controls.file_dialogs import TABLES_IN, Then
from napari_nodepredict.gui.controls.layout import labelled_rows, side_by_side
from napari_nodepredict.gui.controls.panel import Panel
from napari_nodepredict.gui.controls.stain_choice import StainList


class Setup(QWidget):
    """The files and settings of a run."""

    def __init__(self, panel: Panel) -> None:
        super().__init__()
        self._panel = panel
        self.rows = labelled_rows(self, 4)
        self.cases = self._add_path(
            "Cases",
            "A table with a row per slide (case, slide, and optionally mpp, marker, annotation), "
            "or a folder whose slides are named after their cases.",
            {
                "Table…": partial(panel.ask_open, "Case table", TABLES_IN),
                "Folder…": partial(panel.ask_folder, "Folder of slides"),
            },
        )
        self.clinical = self._add_path(
            "Clinical table",
            "Optional. Its columns are joined to the features by case.",
            {"Table…": partial(panel.ask_open, "Clinical table", TABLES_IN)},
        )
        self.clinical.setPlaceholderText("optional")
        self.out = self._add_path(
            "Study folder",
            "Where the results go. A run into an earlier study does only what is missing.",
            {"Folder…": partial(panel.ask_folder, "Study folder")},
        )
        self.stain = StainList(panel)
        self.rows.addRow("Stain", self.stain)
        self.settings = panel.form(None, of="cohort_settings")
        self.rows.addRow(self.settings)
        self.scheduler = QLineEdit(placeholderText="this computer")
        self.scheduler.setToolTip(
            "<p>The address of a dask.distributed scheduler, such as tcp://node:8786. Its workers "
            "must see the slides and the study under the same paths.</p>"
        )
        self.rows.addRow("Scheduler", self.scheduler)

    def why_incomplete(self) -> str | None:
        """A blocker for Run."""
        if not path_in(self.cases):
            return "Choose a case table or a folder of slides, or open a study."
        return self.stain.why_unset() if path_in(self.out) else "Choose a folder for the study."

    def _add_path(
        self, label: str, tooltip: str, dialogs: dict[str, Callable[[Then], None]]
    ) -> QLineEdit:
        line = QLineEdit(toolTip=f"<p>{tooltip}</p>")
        line.textChanged.connect(self._panel.refresh)
        buttons = [
            self._panel.button(text, partial(ask, lambda path: line.setText(str(path))), tooltip)
            for text, ask in dialogs.items()
        ]
        self.rows.addRow(label, side_by_side(line, *buttons))
        return line


def path_in(line: QLineEdit) -> Path | None:
    """The path that was typed or pasted, if any."""
    text = line.text().strip().strip('"')
    return Path(text).expanduser() if text else None
