import numpy as np
import shapely
from hypothesis import given
from hypothesis import strategies as st

from napari_nodepredict.geometry.raster import rasterize, rasterize_labels
from napari_nodepredict.tiling import Box


@given(st.integers(0, 10_000))
def test_agrees_with_shapely_on_pixel_centres(seed):
    rng = np.random.default_rng(seed)
    tangle = shapely.make_valid(shapely.Polygon(rng.uniform(-20, 60, (9, 2))))
    geometry = tangle.difference(shapely.Point(20.1, 20.2).buffer(6))
    box = Box(-7, 3, 41, 50)
    assert np.array_equal(
        rasterize(geometry, box), shapely.contains_xy(geometry, *np.mgrid[box.slices])
    )


def test_neighbours_share_no_pixel_and_leave_no_gap():
    box = Box(0, 0, 10, 10)
    halves = [shapely.Polygon([(0, 0), (10, 10), corner]) for corner in ((0, 10), (10, 0))]
    assert np.all(rasterize(halves[0], box) ^ rasterize(halves[1], box))


def test_points_lines_and_nothing_cover_no_pixel():
    others = [shapely.Point(1, 1), shapely.LineString([(0, 0), (3, 3)]), shapely.Polygon()]
    assert not rasterize_labels(others, Box(0, 0, 4, 4)).any()


def test_later_labels_cover_earlier_ones():
    boxes = [shapely.box(0, 0, 1, 3), shapely.box(0, 2, 1, 4)]
    assert rasterize_labels(boxes, Box(0, 0, 1, 5), np.array([9, 4])).tolist() == [[9, 9, 4, 4, 0]]
