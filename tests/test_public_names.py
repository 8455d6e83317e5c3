"""The fixed public names, on the images and arguments that users really give them."""

import numpy as np
import pytest
from PIL import Image

import napari_nodepredict as nodepredict
from napari_nodepredict.samples.ihc_slide import synthetic_ihc_field

ROWS, COLUMNS = np.indices((192, 192)) % 32 - 16
MASK = np.hypot(ROWS, COLUMNS) <= 8
DISCS = np.where(MASK[..., None], np.uint8([80, 50, 130]), np.uint8([235, 205, 220]))


@pytest.fixture(scope="module")
def field():
    return synthetic_ihc_field((400, 400), seed=1).rgb


def inner_nuclei(rgb, stain, margin=0):
    nuclei = nodepredict.analyze_region(rgb, mpp=0.5, stain=stain).nuclei
    places = nuclei[["y_um", "x_um"]] - margin / 2
    return nuclei[((places > 15) & (places < 185)).all(axis=1)]


@pytest.mark.parametrize("stain", ["he", "ihc"])
@pytest.mark.parametrize("margin", [16, 240])
def test_a_black_frame_changes_next_to_nothing_inside_it(field, stain, margin):
    plain = inner_nuclei(field, stain)
    framed = inner_nuclei(np.pad(field, ((margin,) * 2, (margin,) * 2, (0, 0))), stain, margin)
    assert len(framed) == pytest.approx(len(plain), rel=0.03)
    assert framed["area_um2"].mean() == pytest.approx(plain["area_um2"].mean(), rel=0.03)


@pytest.mark.parametrize("stain", ["he", "ihc"])
@pytest.mark.parametrize("ink", [(25, 40, 150), (20, 110, 60)])
def test_ink_elsewhere_does_not_make_nuclei_look_pale(field, stain, ink):
    inked = np.hstack([field, np.full((400, 100, 3), ink, np.uint8)])
    assert len(inner_nuclei(inked, stain)) == pytest.approx(
        len(inner_nuclei(field, stain)), rel=0.03
    )


def test_bright_nuclei_on_black_are_still_taken_for_fluorescence():
    with pytest.raises(nodepredict.InputError, match="mostly dark"):
        nodepredict.segment_nuclei(MASK * np.uint8(230), mpp=0.5, stain="he")


def test_an_underexposed_image_keeps_its_negative_nuclei(field):
    plain, dim = (inner_nuclei(rgb, "ihc") for rgb in (field, field.astype(np.uint16) * 100))
    assert len(dim) == pytest.approx(len(plain), rel=0.05)
    assert dim["positive"].mean() == pytest.approx(plain["positive"].mean(), abs=0.02)


def test_purple_is_not_grey():
    purple = np.where(MASK[..., None], np.uint8([128, 0, 128]), np.uint8(240))
    assert nodepredict.segment_nuclei(purple, mpp=0.5, stain="ihc").max() == 36


@pytest.mark.parametrize("image", [Image.fromarray(DISCS), DISCS.tolist()])
def test_any_array_like_and_any_spelling_of_the_stain_will_do(image):
    assert nodepredict.segment_nuclei(image, mpp=0.5, stain="H&E").max() == 36
    assert len(nodepredict.analyze_region(image, mpp=0.5, stain="H&E").nuclei) == 36


def test_each_piece_of_a_mask_is_a_nucleus():
    areas = nodepredict.measure_nuclei(DISCS, MASK, mpp=0.5)["area_um2"]
    assert areas.tolist() == [MASK.sum() / 36 / 4] * 36


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: nodepredict.analyze_region(DISCS, mpp=0.5, stain="pas"), "no stain"),
        (lambda: nodepredict.analyze_region(DISCS, mpp=5, stain="he"), "few pixels wide"),
        (lambda: nodepredict.analyze_region(DISCS[:1], mpp=0.25, stain="he"), "larger one"),
        (lambda: nodepredict.segment_nuclei(DISCS, mpp=(0.5, 0.25), stain="he"), "not square"),
        (lambda: nodepredict.refine_outlines(DISCS, [[(16, 16)]], mpp=-1), "pixel size"),
    ],
)
def test_a_wrong_argument_is_named(call, cause):
    with pytest.raises(nodepredict.InputError, match=cause):
        call()
