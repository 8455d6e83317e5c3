"""The legend of the nuclei's colours."""

from qtpy.QtCore import QRect, Qt
from qtpy.QtGui import QColor, QPainter, QPaintEvent
from qtpy.QtWidgets import QWidget

from napari_nodepredict.gui.layers.nucleus_colours import palette


class Legend(QWidget):
    """One line of swatches, each before its text."""

    def __init__(self) -> None:
        super().__init__()
        self.entries: list[tuple[range, str]] = []
        self.setFixedHeight(self.fontMetrics().height() + 2)

    def show_entries(self, entries: list[tuple[range, str]]) -> None:
        self.entries = entries
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        painter, left, height = QPainter(self), 0, self.height()
        for codes, text in self.entries:
            step = max(12 // len(codes), 1)
            for code in codes:
                painter.fillRect(left, 3, step, height - 6, QColor.fromRgbF(*palette()[code]))
                left += step
            width = self.fontMetrics().horizontalAdvance(text) + 10
            painter.drawText(QRect(left + 4, 0, width, height), Qt.AlignmentFlag.AlignVCenter, text)
            left += width + 4
        painter.end()
