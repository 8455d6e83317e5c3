import pytest

from napari_nodepredict.columns import CYTOLOGY_COLUMNS, HISTOLOGY_COLUMNS
from napari_nodepredict.features.titles import title_of, with_titles


@pytest.mark.parametrize(
    ("column", "title"),
    [
        ("circularity_skew", "Circularity, skew"),
        ("area_um2_mean", "Area, mean (µm²)"),
        ("area_um2_variance", "Area, variance"),
        ("architecture_line_um_sd", "Nest width, SD (µm)"),
        ("cyto_concave_points_worst", "Concave points, worst"),
        ("tumour_size_mm", "Tumour size (mm)"),
        ("her2=3+", "HER2: 3+"),
        ("intensity_mean", "Intensity mean"),
        ("percent", "Percent"),
    ],
)
def test_a_column_has_a_title_with_the_unit_that_it_is_in(column, title):
    assert title_of(column) == title


@pytest.mark.parametrize("columns", [HISTOLOGY_COLUMNS, CYTOLOGY_COLUMNS])
def test_no_two_predictors_share_a_title(columns):
    assert len(set(map(title_of, columns))) == len(columns)


def test_a_message_keeps_the_users_own_names():
    assert with_titles("'hue_mean', 'my_mean', 'p_1'") == "'Hue, mean', 'my_mean', 'p_1'"
