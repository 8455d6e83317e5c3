import pandas as pd
import pytest

from napari_nodepredict.outcome.cases.selection import select_cases
from napari_nodepredict.outcome.diagnosis.wdbc import load_wdbc
from napari_nodepredict.outcome.papers.cohort_tables import (
    confusion_counts,
    features_by_class,
    levels_by_call,
)


def test_wdbc_gives_wolbergs_table_1():
    table = features_by_class(select_cases(load_wdbc(), "diagnosis"))
    radius = table.loc["cyto_radius_um_mean", ["mean_0", "std_0", "mean_1", "std_1"]]
    assert list(radius) == pytest.approx([3.471, 0.508, 5.004, 0.922], rel=0.02)
    assert set(table.index[table["p"] >= 0.001]) == {
        "cyto_fractal_dimension_mean",
        "cyto_texture_se",
        "cyto_smoothness_se",
        "cyto_symmetry_se",
        "cyto_fractal_dimension_se",
    }


def test_confusion_counts_are_per_repeat_and_keep_empty_cells():
    rows = {"repeat": [1, 1, 2, 2], "outcome": [0, 1, 0, 1], "score": [0.1, 0.9, 0.2, 0.3]}
    assert confusion_counts(pd.DataFrame(rows)).to_numpy().tolist() == [[1, 0, 0, 1], [0, 0, 1, 1]]


def test_levels_are_counted_by_call_and_numbers_by_tercile():
    calls = ["negative"] * 4 + ["uncertain"] * 4 + ["positive"] * 4
    grades = levels_by_call(pd.Series([1, 1, 2, None] + [2] * 4 + [3] * 4), calls)
    assert grades.T.to_dict("list") == {"1": [2, 0, 0], "2": [1, 4, 0], "3": [0, 0, 4]}
    ki67 = levels_by_call(pd.Series(range(12)), calls)
    assert list(ki67.index) == ["up to 3", "over 3 to 7", "over 7"]
    assert ki67.to_numpy().diagonal().tolist() == [4, 4, 4]
