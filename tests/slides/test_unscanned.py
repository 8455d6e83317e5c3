import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from napari_nodepredict.errors import InputError
from napari_nodepredict.slides.opening import open_slide
from napari_nodepredict.slides.slide import Slide
from napari_nodepredict.tiling import Box, tiles

TISSUE = np.random.default_rng(0).integers(100, 256, (400, 500, 3), np.uint8)


def scanned(boxes, fill):
    rgb = np.full_like(TISSUE, fill)
    for box in boxes:
        rgb[box.slices] = TISSUE[box.slices]
    return rgb


@given(st.integers(0, 99), st.integers(0, 99), st.integers(70, 150), st.integers(30, 300))
def test_black_fill_reads_as_white_through_any_box(top, left, side, step):
    boxes = [Box(top, left, top + side, left + side), Box(320, 330, 395, 500)]
    slide, white = Slide.from_arrays([scanned(boxes, 0)], 0.5), scanned(boxes, 255)
    view = slide.at(0.5)
    for box in tiles(Box.of(slide.shape), step):
        assert np.array_equal(view.read(box), white[box.slices])


def test_jpeg_leaves_no_dark_rim_on_any_level(tmp_path):
    pink = np.zeros((1200, 1200, 3), np.uint8)
    pink[203:605, 301:707] = 230, 190, 215
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        for side in (1200, 300):
            level = cv2.resize(pink, (side, side), interpolation=cv2.INTER_AREA)
            tiff.write(level, tile=(256, 256), compression="jpeg", subfiletype=side < 1200)
    for level in open_slide(tmp_path / "a.tif").levels:
        assert level[:, :].min() > 140


def test_a_small_scan_on_a_large_flat_canvas_is_found():
    canvas = np.zeros((3000, 3000, 3), np.uint8)
    canvas[700:1100, 700:1200] = TISSUE
    assert Slide.from_arrays([canvas], 0.5).at(0.5)[600:1200, 600:1300].min() == 100


def test_dark_nuclei_and_a_scale_bar_stay():
    rgb = scanned([Box(0, 0, 400, 400)], 0)
    rgb[50:90, 50:90] = rgb[300:310, 100:250] = 0
    found = Slide.from_arrays([rgb]).levels[0][:, :]
    assert (np.array_equal(found[:, :400], rgb[:, :400]), found[:, 400:].min()) == (True, 255)


@pytest.mark.parametrize("colour", [(0, 0, 255), (255, 255, 255), (40, 230, 200)])
@pytest.mark.parametrize(("count", "glow"), [(6, 0), (150, 0), (150, 35)])
def test_fluorescence_is_still_refused(colour, count, glow):
    rgb = np.zeros((400, 500, 3), np.uint8)
    rgb[50:350, 50:400] = glow
    for x, y in np.random.default_rng(0).integers(60, 340, (count, 2)).tolist():
        cv2.circle(rgb, (x, y), 8, colour, -1)
    with pytest.raises(InputError, match="fluorescence"):
        Slide.from_arrays([rgb], 0.5).at(0.5)
