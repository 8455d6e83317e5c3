"""The legend of the nuclei's colours."""

from qtpy.QtCore import QRect, Qt
from qtpy.QtGui import QColor, QPainter, QPaintEvent
from qtpy.QtWidgets import QWidget

from napari_nodepredict.gui.layers.nucleus_colours import palette


class Legend(QWidget):
    """Swatches, each before its text, on as many lines as they need."""

    def __init__(self) -> None:
        super().__init__()
        self.entries: list[tuple[range, str]] = []
        self.setFixedHeight(self.fontMetrics().height() + 2)

    def show_entries(self, entries: list[tuple[range, str]]) -> None:
        self.entries = entries
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        painter, left, top, height = QPainter(self), 0, 0, self.fontMetrics().height() + 2
        for codes, text in self.entries:
            step, width = max(12 // len(codes), 1), self.fontMetrics().horizontalAdvance(text) + 8
            if left and left + step * len(codes) + width > self.width():
                left, top = 0, top + height
            for code in codes:
                painter.fillRect(left, top + 3, step, height - 6, QColor.fromRgbF(*palette()[code]))
                left += step
            painter.drawText(
                QRect(left + 4, top, width, height), Qt.AlignmentFlag.AlignVCenter, text
            )
            left += width + 4
        painter.end()
        self.setFixedHeight(top + height)
