import cv2
import numpy as np
import pytest
from PIL import Image

from napari_nodepredict.slides.opening import open_slide
from napari_nodepredict.slides.slide import Slide
from napari_nodepredict.stain.adapt import adapt_stain
from napari_nodepredict.tissue.mask import find_artefacts, find_tissue, map_tissue
from napari_nodepredict.tissue.scan import scan_slide


def scan_of(rgb, stain):
    slide = Slide.from_arrays([rgb], mpp=2)
    return scan_slide(slide, adapt_stain(stain, slide))


@pytest.fixture
def section(scatter):
    """H&E at 2 µm per pixel, with glass on the right."""
    rgb = np.full((1000, 1200, 3), 243, np.uint8)
    rgb[:, :1000] = 222, 160, 196
    scatter(rgb[:, :1000], 12_000, 2, (105, 60, 145))
    return rgb


@pytest.mark.parametrize("glass", [(255, 255, 255), (243, 243, 243), (225, 222, 210)])
def test_tissue_is_told_from_glass_of_any_tint(section, glass):
    tinted = (section * (np.array(glass) / 243)).clip(0, 255).astype(np.uint8)
    tissue = find_tissue(scan_of(tinted, "he"))
    assert tissue[:, :125].all()
    assert not tissue[:, 126:].any()


def test_glass_is_no_tissue_beside_an_unscanned_white_area(section):
    section[:, 1000:1088], section[:, 1088:] = 236, 255
    assert not find_tissue(scan_of(section, "he"))[:, 126:136].any()


def test_a_fold_is_an_artefact(section):
    band = cv2.line(np.zeros(section.shape[:2], np.uint8), (50, 300), (950, 600), 1, 110) > 0
    section[band] = section[band] * (np.roll(section, 77, axis=0)[band] / 243)
    artefacts = find_artefacts(scan_of(section, "he"))
    assert artefacts[band[4::8, 4::8]].mean() > 0.95
    assert artefacts.mean() < 1.7 * band.mean()


def test_a_cord_of_tumour_and_a_thin_core_are_no_folds(section, scatter):
    scatter(section[400:500, :1000], 9000, 2, (105, 60, 145))
    assert not find_artefacts(scan_of(section, "he")).any()
    section[:400] = section[500:] = 243
    assert not find_artefacts(scan_of(section, "he")).any()


def test_dust_and_fibres_on_the_glass_are_no_tissue(section):
    rgb = np.pad(section, ((0, 0), (0, 400), (0, 0)), constant_values=243)
    cv2.line(rgb, (1200, 100), (1500, 300), (170, 170, 168), 12)
    cv2.circle(rgb, (1300, 700), 10, (150, 110, 160), -1)
    slide = Slide.from_arrays([rgb], mpp=2)
    found = map_tissue(slide, adapt_stain("he", slide))
    assert found.tissue[:, :125].all() and not found.tissue[:, 126:].any()
    assert found.artefacts[25, 168] and found.artefacts[87, 162]
    assert not found.artefacts[:, :126].any()


def test_a_grey_image_is_not_all_dust(section):
    grey = cv2.cvtColor(section, cv2.COLOR_RGB2GRAY)
    assert not find_artefacts(scan_of(grey, "he")).any()


@pytest.mark.parametrize(("folder", "stain"), [("monuseg", "he"), ("ki67", "ihc")])
def test_clean_real_tissue_has_no_artefacts(data, folder, stain):
    for path in sorted((data / folder).glob("*.png")):
        if "labels" not in path.name:
            field = np.asarray(Image.open(path).convert("RGB").reduce(8))
            assert not find_artefacts(scan_of(np.tile(field, (5, 5, 1)), stain)).any(), path.name


def test_a_strip_of_skin_is_no_fold_with_or_without_ink_beside_it(data):
    slide = open_slide(data / "slides" / "CMU-1-Small-Region.svs")
    assert find_artefacts(scan_slide(slide, adapt_stain("he", slide))).mean() < 0.01
    inked = cv2.line(slide.overview(742).copy(), (75, 375), (125, 675), (30, 110, 70), 50)
    artefacts = find_artefacts(scan_of(inked, "he"))
    assert artefacts[65, 12]
    assert not artefacts[:, 25:].any()
