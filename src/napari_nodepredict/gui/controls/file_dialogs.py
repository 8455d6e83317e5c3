"""Asking for files and folders, and the kinds of file that several widgets take."""

import re
from pathlib import Path

from qtpy.QtWidgets import QFileDialog, QWidget

from napari_nodepredict.errors import InputError

MODEL_FILES = "Model (*.json)"
TABLES_IN = "Tables (*.csv *.tsv *.txt *.xlsx *.parquet *.data);;All files (*)"
TABLES_OUT = "CSV (*.csv);;Excel (*.xlsx);;Parquet (*.parquet)"


class AsksForFiles(QWidget):
    """Each question gives a path, or None if the user cancels."""

    def ask_open(self, title: str, kinds: str) -> Path | None:
        return _path(QFileDialog.getOpenFileName(self, title, "", kinds)[0])

    def ask_save(self, title: str, name: str, kinds: str) -> Path | None:
        typed, kind = QFileDialog.getSaveFileName(self, title, name, kinds)
        offered = re.findall(r"\*(\.\w+)", f"{kind} {kinds}")
        if not typed or not offered or typed.lower().endswith(tuple(offered)):
            return _path(typed)
        # Qt's dialog adds no suffix, and so has not asked about replacing this file.
        if (path := Path(typed + offered[0])).exists():
            raise InputError(f"{path.name} exists. Choose it by its full name to replace it.")
        return path

    def ask_folder(self, title: str) -> Path | None:
        return _path(QFileDialog.getExistingDirectory(self, title))


def _path(chosen: str) -> Path | None:
    return Path(chosen) if chosen else None
