from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from napari_nodepredict.columns import CYTOLOGY_COLUMNS, CYTOLOGY_FEATURES
from napari_nodepredict.errors import InputError
from napari_nodepredict.features.cytology.measure import (
    measure_label_outlines,
    measure_outlines,
    summarize_cytology,
    worst,
)
from napari_nodepredict.geometry.raster import rasterize_labels
from napari_nodepredict.tiling import Box

ANGLES = np.linspace(0, 2 * np.pi, 1024, endpoint=False)
GREY = np.full((120, 120, 3), 100, np.uint8)
SHAPE = [name for name in CYTOLOGY_FEATURES if name != "cyto_texture"]


def phantom(radii, stretch=1):
    return np.column_stack([stretch * radii * np.cos(ANGLES), radii * np.sin(ANGLES)]) + 60


def notched(depth, at=(1.5,)):
    return phantom(20 - sum(depth * np.exp(-(((ANGLES - angle) / 0.2) ** 2)) for angle in at))


def jagged(height):
    return phantom(20 + height * np.cos(14 * ANGLES))


def measured(*outlines, mpp=0.5):
    return measure_outlines(GREY, outlines, mpp=mpp)


def test_a_disc():
    disc = measured(phantom(20)).iloc[0]
    rulers = np.array([1, 2, 4, 8])
    coasts = np.sin(np.pi * rulers / 64) / rulers
    expected = dict.fromkeys(CYTOLOGY_FEATURES, 0) | {
        "cyto_radius_um": 10,
        "cyto_perimeter_um": 20 * np.pi,
        "cyto_area_um2": 100 * np.pi,
        "cyto_fractal_dimension": -np.polyfit(np.log(rulers), np.log(coasts), 1)[0],
        "y_um": 30,
    }
    assert disc[list(expected)].to_dict() == pytest.approx(expected, rel=1e-4, abs=1e-4)


def test_an_ellipse():
    ellipse = measured(phantom(20, stretch=2)).iloc[0]
    length, area = 4 * 20 * special.ellipe(0.75), np.pi * 20 * 10
    assert ellipse["cyto_perimeter_um"] == pytest.approx(length, rel=1e-4)
    assert ellipse["cyto_area_um2"] == pytest.approx(area, rel=1e-4)
    assert ellipse["cyto_compactness"] == pytest.approx(length**2 / (4 * np.pi * area) - 1, 1e-3)
    assert ellipse[["cyto_concavity", "cyto_symmetry"]].tolist() == pytest.approx([0, 0], abs=1e-4)


def test_a_square_with_a_notch():
    square = np.array([[40, 40], [40, 80], [80, 80], [80, 40]])
    cut = np.insert(square, 1, [[40, 52], [46, 60], [40, 68]], axis=0)
    plain, notch = measured(square, cut, mpp=1).itertuples()
    assert (plain.cyto_compactness, plain.cyto_concave_points) == (pytest.approx(4 / np.pi - 1), 0)
    assert (notch.cyto_perimeter_um, notch.cyto_area_um2) == pytest.approx((164, 1552))
    assert 0 < notch.cyto_concave_points <= 20 / 164


def test_a_jagged_ring():
    ring = measured(jagged(0.2), mpp=1).iloc[0]
    # A ripple's mean distance from its neighbours' mean, over the spacing of 64 points.
    ripple = 0.2 * (1 - np.cos(2 * np.pi * 14 / 64)) * 2 / np.pi
    assert ring["cyto_smoothness"] == pytest.approx(ripple / (2 * np.pi * 20 / 64), rel=0.02)
    assert ring["cyto_area_um2"] == pytest.approx(np.pi * (400 + 0.2**2 / 2), rel=1e-4)


@pytest.mark.parametrize(
    ("feature", "series"),
    [
        ("cyto_smoothness", [jagged(height) for height in (0, 0.3, 0.6, 1.2)]),
        ("cyto_fractal_dimension", [jagged(height) for height in (0, 0.3, 0.6, 1.2)]),
        ("cyto_compactness", [phantom(20, stretch) for stretch in (1, 1.2, 1.5, 2)]),
        ("cyto_concavity", [notched(depth) for depth in (0, 3, 5, 8)]),
        ("cyto_concave_points", [notched(5, (1, 3, 5)[:count]) for count in (1, 2, 3)]),
        ("cyto_symmetry", [(notched(d) - 60) * (1.5, 1) + 60 for d in (0, 3, 5, 8)]),
    ],
)
def test_each_shape_feature_rises_with_what_it_names(feature, series):
    assert (np.diff(measured(*series)[feature]) > 0).all()


@given(st.integers(0, 999), st.floats(0, 7), st.integers(0, 1023), st.booleans())
def test_rotation_direction_and_first_point_change_nothing(seed, turn, first, backwards):
    rng = np.random.default_rng(seed)
    outline = phantom(20 + sum(np.cos(k * ANGLES + rng.uniform(0, 7)) for k in range(2, 7)))
    rotation = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    other = np.roll((outline - 60) @ rotation + 55, first, axis=0)[:: -1 if backwards else 1]
    one, two = measured(outline, other)[SHAPE].to_numpy()
    assert two == pytest.approx(one, rel=1e-6, abs=1e-9)


def test_magnification_and_oblong_pixels_change_nothing():
    outline = notched(5)
    expected = measured(outline, mpp=0.5)[SHAPE]
    pd.testing.assert_frame_equal(measured(outline / 2, mpp=1)[SHAPE], expected)
    pd.testing.assert_frame_equal(measured(outline / (2, 1), mpp=(1, 0.5))[SHAPE], expected)


def test_texture_is_the_standard_deviation_of_grey_inside():
    rgb = np.full((40, 40, 3), 255, np.uint8)
    rgb[10:20, 10:30], rgb[20:30, 10:30] = 60, 100
    box = np.array([[9.5, 9.5], [9.5, 29.5], [29.5, 29.5], [29.5, 9.5]])
    assert measure_outlines(rgb, [box], mpp=1)["cyto_texture"][0] == pytest.approx(20)


def test_labels_measure_like_their_outlines():
    rgb = np.random.default_rng(0).integers(0, 255, GREY.shape, np.uint8)
    outlines = [notched(6), phantom(9) - 55]
    labels = rasterize_labels(list(map(shapely.Polygon, outlines)), Box.of(rgb.shape), np.r_[4, 9])
    drawn = measure_outlines(rgb, outlines, mpp=0.5)
    traced = measure_label_outlines(rgb, labels, mpp=0.5)
    assert traced["label"].tolist() == [4, 9]
    assert traced["on_edge"].tolist() == drawn["on_edge"].tolist() == [False, True]
    sizes = ["y_um", "x_um", *CYTOLOGY_FEATURES[:4]]
    assert traced.loc[0, sizes].tolist() == pytest.approx(drawn.loc[0, sizes].tolist(), rel=0.02)
    assert traced["cyto_concavity"][0] > 0
    assert measure_label_outlines(rgb, labels * 0, mpp=0.5).empty


def test_the_summary_leaves_out_cut_and_empty_outlines():
    radii = np.array([10, 12, 14, 18, 30])
    extra = [phantom(70), [(5, 5), (9, 9)], [(7, 7)]]
    summary = summarize_cytology(measured(*map(phantom, radii), *extra, mpp=1))
    assert tuple(summary) == CYTOLOGY_COLUMNS
    assert list(summary.values())[:3] == pytest.approx([16.8, stats.sem(radii), 62 / 3], rel=1e-4)
    with pytest.raises(InputError, match="there are 2"):
        summarize_cytology(measured(phantom(5), phantom(6), *extra))


def test_worst_among_fewer_is_the_mean_over_all_subsets():
    values = np.random.default_rng(0).lognormal(size=11)
    every = [np.sort(subset)[-3:].mean() for subset in combinations(values, 6)]
    assert worst(values, among=6) == pytest.approx(np.mean(every))
