import dask.array as da
import numpy as np
import pytest
import zarr
from hypothesis import given
from hypothesis import strategies as st

from napari_nodepredict.errors import InputError, UncalibratedError
from napari_nodepredict.slides.slide import Slide
from napari_nodepredict.tiling import Box

NOISE = np.random.default_rng(0).integers(100, 256, (120, 160, 3), np.uint8)
PIXEL_SIZES = [0.5, 0.25, 0.2527, 0.1667, 0.3, 0.8, (0.25, 0.4)]


class Endless:
    """A white image of any size that records how many pixels each read took."""

    dtype = np.dtype(np.uint8)

    def __init__(self, rows, columns):
        self.shape, self.reads = (rows, columns, 3), []

    def __getitem__(self, slices):
        part = np.broadcast_to(np.uint8(255), self.shape)[slices]
        self.reads.append(part.size // 3)
        return part


@given(st.sampled_from(PIXEL_SIZES), *[st.integers(-10, 35)] * 2, *[st.integers(0, 60)] * 2)
def test_a_pixel_is_the_same_through_any_box(size, top, left, height, width):
    view = Slide.from_arrays([NOISE], size).at(0.5)
    padded = np.pad(view[:, :], ((100, 100), (100, 100), (0, 0)), constant_values=255)
    part = view.read(Box(top, left, top + height, left + width))
    assert np.array_equal(part, padded[top + 100 :, left + 100 :][:height, :width])


@pytest.mark.parametrize("size", PIXEL_SIZES)
def test_a_spot_keeps_its_place_and_area(size):
    image = np.full((120, 160), 255, np.uint8)
    image[41:70, 83:120] = 55
    slide = Slide.from_arrays([image], size)
    view = slide.at(0.5)
    darkness = (255 - view[:, :][..., 0]) / 200
    centre = [np.average(axis, weights=darkness) for axis in np.indices(darkness.shape)]
    assert view.to_slide_pixels @ [*centre, 1] == pytest.approx([55, 101, 1], abs=0.05)
    in_um = np.multiply(centre, view.mpp) + view.origin_um
    assert in_um == pytest.approx(np.multiply([55, 101], slide.pixel_size), abs=0.03)
    assert darkness.sum() * view.mpp**2 == pytest.approx(29 * 37 * slide.mpp**2, rel=0.01)


def test_a_scan_near_the_resolution_is_not_blurred():
    view = Slide.from_arrays([NOISE], 0.499).at(0.5)
    assert view.mpp == 0.499
    assert np.array_equal(view[:, :], NOISE)


def test_the_coarsest_sufficient_level_is_read():
    levels = [Endless(30_001 // n, 40_003 // n) for n in (1, 4, 16)]
    view = Slide.from_arrays(levels, 0.25).at(2)
    view.read(Box(0, 0, 100, 100))
    assert view.slide.downsamples == [1, 4, 16]
    assert (levels[0].reads, levels[1].reads) == ([], [200 * 200])


def test_a_flat_image_is_shrunk_in_pieces_and_shown_as_a_pyramid():
    flat = Endless(5000, 9000)
    slide = Slide.from_arrays([flat])
    pyramid = slide.pyramid()
    assert [level.shape[1] for level in pyramid] == [9000, 2250, 562]
    assert not flat.reads
    assert slide.overview(300).shape == (166, 300, 3)
    assert max(flat.reads) <= 2048**2


def test_display_levels_hold_the_slides_pixels():
    [level] = Slide.from_arrays([NOISE]).pyramid()
    assert np.array_equal(level[5:90:3, 7, 1].compute(), NOISE[5:90:3, 7, 1])


@pytest.mark.parametrize("wrap", [np.asarray, da.from_array, zarr.array])
def test_a_dark_part_of_a_deep_image_is_scaled_like_the_rest(wrap):
    deep = NOISE.astype(np.uint16) * 257
    deep[:10, :10] = 257 * 10
    assert np.all(Slide.from_arrays([wrap(deep)]).read(Box(0, 0, 10, 10)) == 10)


def test_the_box_around_bounds_holds_the_centres_within_them():
    view = Slide.from_arrays([NOISE], 0.25).at(0.5)
    assert view.box_around((9.5, 19.5, 49.5, 900)) == Box(5, 10, 25, 80)


def test_unfit_slides_are_refused():
    with pytest.raises(UncalibratedError, match="no pixel size"):
        Slide.from_arrays([NOISE]).at(0.5)
    with pytest.raises(InputError, match="fluorescence"):
        Slide.from_arrays([NOISE // 8], 0.5).at(0.5)
    for size in (0, -1, float("nan"), 352.8):
        with pytest.raises(InputError, match="pixel size"):
            Slide.from_arrays([NOISE], size)
