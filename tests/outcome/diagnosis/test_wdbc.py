import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.datasets import load_breast_cancer

from napari_nodepredict.columns import CYTOLOGY_COLUMNS
from napari_nodepredict.errors import InputError
from napari_nodepredict.features.cytology.measure import measure_outlines, summarize_cytology
from napari_nodepredict.outcome.diagnosis.wdbc import load_wdbc
from napari_nodepredict.tables.uci import PIXEL_UM, to_micrometres

# The paper's Table 1: benign and malignant means of the mean, the standard error and the worst.
TABLE_1 = {
    "radius_um": (3.471, 5.004, 0.081, 0.175, 3.825, 6.049),
    "area_um2": (37.80, 80.30, 1.730, 6.008, 45.67, 116.7),
    "perimeter_um": (22.32, 33.06, 0.570, 1.247, 24.88, 40.49),
    "texture": (17.92, 21.60, 1.222, 1.213, 23.53, 29.24),
    "smoothness": (0.093, 0.103, 0.007, 0.007, 0.125, 0.145),
    "compactness": (0.080, 0.146, 0.022, 0.033, 0.184, 0.375),
    "concavity": (0.046, 0.163, 0.026, 0.042, 0.167, 0.454),
    "concave_points": (0.026, 0.089, 0.010, 0.015, 0.075, 0.183),
    "symmetry": (0.174, 0.194, 0.021, 0.021, 0.271, 0.325),
    "fractal_dimension": (0.063, 0.063, 0.004, 0.004, 0.080, 0.092),
}


@pytest.fixture(scope="module")
def wdbc():
    return load_wdbc()


@pytest.mark.parametrize("feature", TABLE_1)
def test_the_means_are_those_of_table_1(wdbc, feature):
    columns = [f"cyto_{feature}_{statistic}" for statistic in ("mean", "se", "worst")]
    means = wdbc.groupby("diagnosis")[columns].mean().to_numpy().T.ravel()
    # Within 2%, beyond the rounding of the printed figure.
    np.testing.assert_allclose(means, TABLE_1[feature], rtol=0.02, atol=0.0005)


def test_the_same_five_differences_are_not_significant(wdbc):
    benign, malignant = (rows[list(CYTOLOGY_COLUMNS)] for _, rows in wdbc.groupby("diagnosis"))
    assert (len(benign), len(malignant)) == (357, 212)
    p_values = pd.Series(stats.ttest_ind(benign, malignant).pvalue, CYTOLOGY_COLUMNS)
    starred = {"fractal_dimension_mean", "fractal_dimension_se", "texture_se", "smoothness_se"}
    starred = {f"cyto_{name}" for name in starred | {"symmetry_se"}}
    assert set(p_values.index[p_values > 0.05]) == starred
    assert p_values.drop(starred).max() < 0.001


def test_our_tables_have_the_same_units(wdbc):
    """Discs of the first benign case's published radius, in its pixels, measure like that case."""
    case = wdbc.index[wdbc["diagnosis"] == "benign"][0]
    radius = load_breast_cancer().data[case, 0]
    angles = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    disc = radius * np.column_stack([np.cos(angles), np.sin(angles)]) + 30
    image = np.zeros((60, 60), np.uint8)
    ours = summarize_cytology(measure_outlines(image, [disc] * 3, mpp=PIXEL_UM))
    assert ours["cyto_radius_um_mean"] == pytest.approx(wdbc["cyto_radius_um_mean"][case], 1e-3)
    for column in ("cyto_area_um2_mean", "cyto_perimeter_um_mean"):
        assert ours[column] == pytest.approx(wdbc[column][case], rel=0.05)
    assert list(wdbc) == ["case", "diagnosis", *ours, "measured_with"]


def test_tables_in_pixels_convert_once(wdbc):
    published = load_breast_cancer(as_frame=True).data
    renamed = published.rename(columns={"mean radius": "Radius_mean", "area error": "area_se"})
    converted = to_micrometres(renamed.assign(id=7))
    pd.testing.assert_frame_equal(converted.iloc[:, 1:], wdbc.iloc[:, 2:])
    with pytest.raises(InputError, match="no column for WDBC's mean radius"):
        to_micrometres(converted)
