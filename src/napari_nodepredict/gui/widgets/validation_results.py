"""The Validation widget's results: the answer, and the report's figures and tables one by one."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from qtpy.QtCore import Signal
from qtpy.QtWidgets import QComboBox, QSizePolicy, QVBoxLayout, QWidget

from napari_nodepredict.gui.panel import Panel, text_label
from napari_nodepredict.gui.plot import Plot
from napari_nodepredict.gui.table_view import TableView

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from napari_nodepredict.report.exhibits import Exhibit


class Results(QWidget):
    """`case_chosen` carries the id of a case that was clicked in a plot or a table."""

    case_chosen = Signal(str)
    exhibit_changed = Signal()

    def __init__(self, panel: Panel) -> None:
        super().__init__()
        self._exhibits: Sequence[Exhibit] = []
        self.verdict, self.details, self.caption = text_label(), text_label(), text_label()
        self.verdict.setStyleSheet("font-weight: bold")
        self.choice, self.plot, self.table = QComboBox(), Plot(panel, 270), TableView(200)
        self.choice.setToolTip("The figures and tables of the report.")
        self.choice.setMaxVisibleItems(30)
        self.choice.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.choice.currentIndexChanged.connect(self._show_exhibit)
        self.table.row_chosen.connect(self._row_chosen)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(4)
        for child in (self.verdict, self.details, self.choice, self.plot, self.table, self.caption):
            column.addWidget(child, int(child in (self.plot, self.table)) * 100)
        column.addStretch(1)

    @property
    def exhibit(self) -> "Exhibit | None":
        index = self.choice.currentIndex()
        return self._exhibits[index] if index >= 0 else None

    def show_results(self, headline: Sequence[str], exhibits: "Sequence[Exhibit]") -> None:
        """Show new results, at the same exhibit as before if they have it."""
        shown = self.exhibit.name if self.exhibit else "roc"
        self.choice.clear()
        self._exhibits = exhibits
        self.verdict.setText(headline[0])
        self.details.setText(" ".join(headline[1:]))
        self.choice.addItems([exhibit.title for exhibit in exhibits])
        self.choose(shown)

    def choose(self, name: str) -> None:
        """Show the exhibit of this name, such as 'roc' or 'scores'."""
        names = [exhibit.name for exhibit in self._exhibits]
        self.choice.setCurrentIndex(names.index(name) if name in names else 0)

    def _show_exhibit(self) -> None:
        if (exhibit := self.exhibit) is None:
            return
        self.caption.setText(exhibit.caption)
        self.table.setVisible(exhibit.table is not None)
        self.table.show_table(exhibit.table)
        self.plot.setVisible(exhibit.draw is not None)
        self.plot.setMinimumHeight(max(270, round(min(exhibit.inches[1], 5) * 75)))
        draw = exhibit.draw

        def clickable(figure: "Figure") -> None:
            assert draw is not None
            draw(figure)
            figure.canvas.mpl_connect("button_press_event", self._plot_clicked)

        self.plot.draw(clickable if draw else None)
        self.exhibit_changed.emit()

    def _plot_clicked(self, click: Any) -> None:
        from napari_nodepredict.report.figures import case_at

        if (case := case_at(click.canvas.figure, click.x, click.y)) is not None:
            self.case_chosen.emit(case)

    def _row_chosen(self, row: int) -> None:
        if self.exhibit and self.exhibit.table is not None and "Case" in self.exhibit.table:
            self.case_chosen.emit(self.exhibit.table["Case"].iloc[row])
