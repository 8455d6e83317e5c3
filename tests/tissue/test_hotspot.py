import cv2
import numpy as np
import pytest
import shapely

from napari_nodepredict.errors import InputError, UncalibratedError
from napari_nodepredict.progress import Cancelled
from napari_nodepredict.slides.slide import Slide
from napari_nodepredict.stain.adapt import adapt_stain
from napari_nodepredict.tissue.hotspot import find_hotspot, survey_slide
from napari_nodepredict.tissue.settings import HotspotSettings

SETTINGS = HotspotSettings(window_mm=0.5)
SIDE = 1000
BLUE, BROWN, PALE_BROWN = (115, 125, 180), (120, 70, 40), (150, 110, 80)


@pytest.fixture
def tissue(scatter):
    rgb = np.full((3072, 4096, 3), 244, np.uint8)
    rgb[:, :3584] = 222, 220, 230
    scatter(rgb[:, :3584], 9000, 8, BLUE)
    return rgb


def search(slide, stain="ihc", **options):
    return find_hotspot(slide, adapt_stain(stain, slide), SETTINGS, **options)


def share_of_best(slide, hotspot):
    positive = adapt_stain("ihc", slide).classify(slide.levels[0][:, :]) == 2
    table = cv2.integral(positive.astype(np.uint8))
    strips = table[SIDE:] - table[:-SIDE]
    windows = strips[:, SIDE:] - strips[:, :-SIDE]
    top, left = np.add(hotspot.geometry.bounds[:2], 0.5).astype(int)
    return windows[top, left] / windows.max()


@pytest.mark.parametrize("seed", range(3))
def test_the_window_holds_nearly_as_much_as_the_exact_best(tissue, pyramid, scatter, seed):
    scatter(tissue[:, :3584], 300, 8, BROWN, seed)
    for top, left in np.random.default_rng(seed).integers(0, (2000, 2500), (4, 2)):
        scatter(tissue[top : top + 900, left : left + 900], 150, 8, BROWN, top)
    slide = pyramid(tissue)
    hotspot = search(slide)
    assert hotspot.geometry.area == SIDE**2
    assert share_of_best(slide, hotspot) >= 0.98


def test_small_sparse_positives_beat_fewer_large_ones(tissue, pyramid, scatter):
    scatter(tissue[100:1100, 100:1100], 25, 12, BROWN)
    scatter(tissue[1900:2900, 2300:3300], 600, 3, PALE_BROWN)
    slide = pyramid(tissue)
    hotspot = search(slide)
    assert hotspot.geometry.contains(shapely.Point(2400, 2800))
    assert share_of_best(slide, hotspot) >= 0.98


@pytest.mark.parametrize(
    "colour",
    [(20, 20, 20), (30, 130, 70), (30, 60, 190), (200, 35, 45), (197, 68, 78), (140, 90, 50)],
)
def test_ink_does_not_win(tissue, pyramid, scatter, colour):
    scatter(tissue[1900:2900, 200:1200], 100, 8, BROWN)
    cv2.line(tissue, (2000, 300), (3900, 900), colour, 400)
    hotspot = search(pyramid(tissue))
    assert hotspot.geometry.contains(shapely.Point(2400, 700))
    assert hotspot.survey.artefacts[600 // 32, 2950 // 32]


def test_dust_and_the_coverslips_edge_do_not_win(tissue, pyramid, scatter):
    scatter(tissue[1900:2900, 200:1200], 40, 8, BROWN)
    scatter(tissue[:1000, 2000:], 40, 30, (35, 33, 30))
    cv2.line(tissue, (3300, 0), (3330, 3071), (70, 66, 60), 60)
    assert search(pyramid(tissue)).geometry.contains(shapely.Point(2400, 700))


def test_on_he_tumour_beats_a_denser_lymphoid_aggregate(pyramid):
    rgb = np.full((1536, 3072, 3), (232, 175, 205), np.uint8)
    rgb[:, -256:] = 244
    for y in range(200, 1200, 13):
        for x in range(100, 1100, 13):
            cv2.circle(rgb, (x, y), 5, (60, 30, 110), -1)
    for y in range(300, 1300, 36):
        for x in range(1700, 2700, 36):
            cv2.circle(rgb, (x, y), 10, (105, 60, 145), -1)
    slide = pyramid(rgb)
    tumour = search(slide, "he")
    assert tumour.geometry.contains(shapely.Point(800, 2200))
    assert not tumour.lymphocyte_rich
    assert search(slide, "he", within=shapely.box(0, 0, 1536, 1400)).lymphocyte_rich


def test_on_he_a_block_under_black_ink_is_not_taken_for_fluorescence(pyramid, scatter):
    rgb = np.full((1536, 3072, 3), (232, 175, 205), np.uint8)
    scatter(rgb[200:1200, 100:1100], 500, 9, (105, 60, 145))
    rgb[:, 2100:2470] = 15
    scatter(rgb[:, 2500:2560], 250, 9, (105, 60, 145))
    assert search(pyramid(rgb), "he").geometry.contains(shapely.Point(700, 600))


def test_an_excluded_area_does_not_count(tissue, pyramid, scatter):
    scatter(tissue[100:1000, 100:1000], 400, 8, BROWN)
    scatter(tissue[2000:2900, 2400:3300], 100, 8, BROWN)
    slide = pyramid(tissue)
    assert search(slide).geometry.contains(shapely.Point(550, 550))
    within = shapely.box(0, 0, 3072, 4096) - shapely.box(50, 50, 1050, 1050)
    assert search(slide, within=within).geometry.contains(shapely.Point(2450, 2850))


def test_scans_at_20x_and_40x_give_the_same_window(tissue, pyramid, scatter):
    part = tissue[:1536, :2048].copy()
    scatter(part[400:1400, 900:1900], 500, 8, BROWN)
    fine = Slide.from_arrays([cv2.resize(part, None, fx=2, fy=2)], mpp=0.25)
    at_40x, at_20x = search(fine).geometry.bounds, search(pyramid(part)).geometry.bounds
    assert np.divide(at_40x, 2) == pytest.approx(at_20x, abs=33)


def test_a_narrow_slide_gets_a_window_that_stays_on_it(tissue, pyramid, scatter):
    strip = tissue[:604].copy()
    scatter(strip[:, :300], 100, 8, BROWN)
    assert search(pyramid(strip)).geometry.bounds == (-0.5, -0.5, 603.5, 999.5)


def test_an_image_that_fits_in_the_window_is_used_whole_and_not_searched(tissue):
    def progress(fraction, message):
        raise AssertionError(message)

    hotspot = search(Slide.from_arrays([tissue[:900, :1000]], mpp=0.5), progress=progress)
    assert hotspot.geometry.bounds == (-0.5, -0.5, 899.5, 999.5)
    assert hotspot.stained_share is None


def test_the_stained_share_is_of_the_tissue_and_not_of_the_glass(tissue, pyramid, scatter):
    scatter(tissue[:, :3584], 2000, 8, BROWN)
    tissue[1536:] = 244
    slide = pyramid(tissue)
    stain = adapt_stain("ihc", slide)
    survey = survey_slide(slide, stain, SETTINGS)
    exact = (stain.classify(tissue[:1536, :3584]) == 2).mean()
    assert survey.stained_share == pytest.approx(exact, rel=0.05)
    assert survey.tissue_mm2 == pytest.approx(1536 * 3584 / 2000**2, rel=0.02)


def test_without_positives_the_window_lies_on_tissue(tissue, pyramid):
    tissue[:, :2400] = 244
    hotspot = search(pyramid(tissue))
    assert hotspot.geometry.within(shapely.box(-1, 2350, 3072, 3630))
    assert hotspot.stained_share == pytest.approx(0, abs=1e-4)


def test_what_cannot_be_searched_is_named(tissue, pyramid):
    with pytest.raises(InputError, match="No tissue"):
        search(pyramid(np.full((1200, 1200, 3), 244, np.uint8)))
    with pytest.raises(InputError, match="left to search"):
        search(pyramid(tissue), within=shapely.box(-90, -90, -10, -10))
    with pytest.raises(UncalibratedError):
        search(Slide.from_arrays([tissue]))


def test_a_cancelled_search_leaves_no_trace(tissue, pyramid, scatter):
    def cancel(fraction, message):
        raise Cancelled

    scatter(tissue[:, :3584], 900, 8, BROWN)
    slide = pyramid(tissue)
    with pytest.raises(Cancelled):
        search(slide, progress=cancel)
    assert search(slide).geometry == search(pyramid(tissue)).geometry
