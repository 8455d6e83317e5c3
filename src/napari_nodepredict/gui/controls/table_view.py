"""A sortable view of a DataFrame that stays quick at hundreds of thousands of rows."""

from typing import Any

import numpy as np
import pandas as pd
from qtpy.QtCore import QAbstractTableModel, QModelIndex, QSize, Qt, Signal
from qtpy.QtWidgets import QAbstractItemView, QTableView

_SHORT_TABLE = 100


def _cell_text(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if not isinstance(value, float | np.floating):
        return "" if value is None else str(value)
    return "" if np.isnan(value) else format(value, ".1f" if abs(float(value)) >= 1e3 else ".4g")


class _Model(QAbstractTableModel):
    def __init__(self, parent: QTableView) -> None:
        super().__init__(parent)
        self.names: list[str] = []
        self.columns: list[Any] = []
        self.order = np.arange(0)

    def load(self, table: pd.DataFrame | None) -> None:
        self.beginResetModel()
        items = [] if table is None else list(table.items())
        self.names = [str(name) for name, _ in items]
        self.columns = [column.to_numpy() for _, column in items]
        self.order = np.arange(0 if table is None else len(table))
        self.endResetModel()

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.order)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.names)

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        return _cell_text(self.columns[index.column()][self.order[index.row()]])

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> str | None:
        is_title = role == Qt.ItemDataRole.DisplayRole and orientation == Qt.Orientation.Horizontal
        return self.names[section] if is_title and section < len(self.names) else None

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        if not 0 <= column < len(self.columns):
            return
        values = self.columns[column]
        self.beginResetModel()
        self.order = np.argsort(
            values.astype(str) if values.dtype == object else values, stable=True
        )
        if order == Qt.SortOrder.DescendingOrder:
            self.order = self.order[::-1]
        self.endResetModel()


class TableView(QTableView):
    """Rows are always named by their position in the DataFrame, however the view is sorted."""

    row_chosen = Signal(int)

    def __init__(self, height: int = 160) -> None:
        super().__init__()
        self._model, self._is_selecting = _Model(self), False
        self.setModel(self._model)
        self.setMinimumHeight(height)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        self.horizontalHeader().setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.horizontalHeader().setStretchLastSection(True)
        self.setSortingEnabled(True)
        self.selectionModel().selectionChanged.connect(self._announce)

    def sizeHint(self) -> QSize:
        return QSize(300, self.minimumHeight())

    def show_table(self, table: pd.DataFrame | None) -> None:
        """Show a table, keeping the sort order and scroll position while the columns stay."""
        names, scrolled = self._model.names, self.verticalScrollBar().value()
        self._model.load(table)
        header = self.horizontalHeader()
        if names == self._model.names:
            self._model.sort(header.sortIndicatorSection(), header.sortIndicatorOrder())
            self.verticalScrollBar().setValue(scrolled)
        else:
            header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
            header.setResizeContentsPrecision(-1 if self._model.rowCount() <= _SHORT_TABLE else 10)
            self.resizeColumnsToContents()

    def chosen_row(self) -> int | None:
        rows = self.selectionModel().selectedRows()
        return int(self._model.order[rows[0].row()]) if rows else None

    def select_row(self, position: int) -> None:
        """Highlight a row and scroll to it, without emitting `row_chosen`."""
        self._is_selecting = True
        self.selectRow(int(np.flatnonzero(self._model.order == position)[0]))
        self._is_selecting = False

    def _announce(self) -> None:
        if not self._is_selecting and (position := self.chosen_row()) is not None:
            self.row_chosen.emit(position)
