import numpy as np
import pandas as pd
import pytest
from qtpy.QtCore import Qt

from napari_nodepredict.features.titles import number_text
from napari_nodepredict.gui.controls.table_view import TableView


def test_a_number_reads_as_itself_and_fits_its_column(qtbot):
    random = np.random.default_rng(0)
    values = random.normal(size=(400, 6)) * 10.0 ** random.integers(-9, 9, 6)
    values[::7] *= 1e-3
    qtbot.addWidget(view := TableView())
    view.show_table(pd.DataFrame(values))
    for (row, column), value in np.ndenumerate(values):
        text = view.model().index(row, column).data()
        assert float(text.replace(",", "")) == pytest.approx(value, rel=0.05, abs=0)
        assert view.fontMetrics().horizontalAdvance(text) + 8 <= view.columnWidth(column)


def test_blanks_come_last_in_either_order(qtbot):
    qtbot.addWidget(view := TableView())
    view.show_table(pd.DataFrame({"x": [2, np.nan, 1]}))
    for order, expected in (
        (Qt.SortOrder.DescendingOrder, "21"),
        (Qt.SortOrder.AscendingOrder, "12"),
    ):
        view.sortByColumn(0, order)
        assert [view.model().index(row, 0).data() for row in range(3)] == [*expected, ""]


def test_numbers_are_written_plainly():
    values = 0.0, -0.0, 100.0, 99.96, 0.000412, 23200.4, np.nan
    assert list(map(number_text, values)) == ["0", "0", "100", "100", "0.000412", "23,200", ""]
