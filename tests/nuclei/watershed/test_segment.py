from functools import partial

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import ndimage
from skimage import draw, measure

import napari_nodepredict as nodepredict
from napari_nodepredict import InputError, Recipe
from napari_nodepredict.nuclei import stitching
from napari_nodepredict.nuclei.segmenter import MAX_NUCLEUS_UM
from napari_nodepredict.nuclei.watershed.segment import segment_box
from napari_nodepredict.nuclei.watershed.settings import WatershedSettings
from napari_nodepredict.progress import Cancelled
from napari_nodepredict.slides.slide import Slide
from napari_nodepredict.stain.adapt import adapt_stain
from napari_nodepredict.stain.training import train_stain
from napari_nodepredict.tiling import Box

PINK, PURPLE = (235, 195, 215), (85, 55, 140)
METHODS = pytest.mark.parametrize("method", ["refined", "plain"])
segment_nuclei = partial(nodepredict.segment_nuclei, settings=WatershedSettings())
analyze_region = partial(
    nodepredict.analyze_region, recipe=Recipe(segmenter="watershed", classes={"enabled": False})
)


def picture(ellipses, mpp=0.5, side_um=100, background=PINK, colours=(PURPLE,), noise=2):
    """Flat ellipses, each (row, column, radius, radius) in µm, and their labels."""
    truth = np.zeros((round(side_um / mpp),) * 2, np.int32)
    for label, ellipse in enumerate(ellipses, 1):
        truth[draw.ellipse(*np.divide(ellipse, mpp), shape=truth.shape, rotation=label)] = label
    palette = np.vstack([background, np.resize(colours, (len(ellipses), 3))])
    rgb = palette[truth] + np.random.default_rng(0).normal(0, noise, (*truth.shape, 3))
    return rgb.clip(0, 255).astype(np.uint8), truth


def assert_found(truth, labels, least_overlap):
    assert labels.max() == truth.max()
    for label in range(1, truth.max() + 1):
        found = labels == np.bincount(labels[truth == label]).argmax()
        assert np.sum(found & (truth == label)) / np.sum(found | (truth == label)) > least_overlap


def assert_same_nuclei(one, other):
    pairs = np.unique(one.astype(np.int64) << 32 | other)
    assert len(pairs) == len(np.unique(one)) == len(np.unique(other))
    assert np.array_equal(one > 0, other > 0)


@pytest.fixture(scope="module")
def crowd():
    """Overlapping nuclei of many sizes and shades, on grainy cytoplasm."""
    rng = np.random.default_rng(0)
    ellipses = np.c_[rng.uniform(0, 250, (450, 2)), rng.uniform(2, 6, (450, 2))]
    colours = PINK + rng.uniform(0.4, 1.1, (450, 1)) * np.subtract(PURPLE, PINK)
    rgb = picture(ellipses, side_um=250, colours=colours, noise=25)[0]
    return ndimage.gaussian_filter(rgb, (0.8, 0.8, 0))


@pytest.mark.parametrize("mpp", [0.2, 0.25, 0.46, 0.5, 1])
def test_lymphocytes_beside_large_and_long_nuclei_at_any_resolution(mpp):
    shapes = [(20, 20, 3, 3), (20, 33, 9, 8), (60, 25, 3, 9), (70, 70, 12, 12), (25, 75, 5, 4)]
    rgb, truth = picture(shapes, mpp)
    labels = segment_nuclei(rgb, mpp=mpp, stain="he")
    assert (labels.shape, labels.dtype) == (truth.shape, np.int32)
    assert_found(truth, labels, 0.85 if mpp < 1 else 0.75)
    assert np.sum(labels > 0) == pytest.approx(np.sum(truth > 0), rel=0.04)


@METHODS
def test_a_clump_is_parted(method):
    rgb, truth = picture([(50, 40, 5, 5), (50, 49, 5, 5), (58, 54, 5, 5), (20, 20, 5, 5)])
    settings = WatershedSettings(method=method)
    assert_found(truth, segment_nuclei(rgb, mpp=0.5, stain="he", settings=settings), 0.8)


def test_a_hollow_nucleus_with_a_nucleolus_is_one_whole_nucleus():
    rgb, truth = picture([(30, 30, 6, 5), (60, 60, 5, 4), (30, 70, 7, 7)])
    depth = ndimage.distance_transform_edt(truth)
    rgb[depth > 2] = 215, 185, 215
    rgb[depth > 10.5] = PURPLE
    assert_found(truth, segment_nuclei(rgb, mpp=0.5, stain="he"), 0.85)


def test_red_cells_folds_and_smudges_are_no_nuclei():
    rgb, truth = picture([(20, 20, 4, 4), (20, 50, 4, 4)], colours=[PURPLE, (225, 50, 60)])
    rows, columns = np.indices(truth.shape)
    smudge = 0.5 * np.exp(-((rows - 90) ** 2 + (columns - 140) ** 2) / 1200)[..., None]
    rgb = (rgb + smudge * np.subtract(PURPLE, PINK)).astype(np.uint8)
    rgb[140:190] = PURPLE
    assert_found(truth * (truth == 1), segment_nuclei(rgb, mpp=0.5, stain="he"), 0.85)


@pytest.mark.parametrize("negative", [(90, 110, 180), (190, 200, 220), (50, 50, 110)])
@pytest.mark.parametrize("positives", [0, 5])
def test_drawn_discs_give_their_index(negative, positives):
    discs = [(10 + 14 * (i // 10), 10 + 14 * (i % 10), 4, 4) for i in range(100)]
    colours = [(120, 70, 35)] * positives + [negative] * (100 - positives)
    rgb = picture(discs, 0.5, 150, (238, 235, 228), colours, noise=0)[0]
    nuclei = analyze_region(rgb, mpp=0.5, stain="ihc").nuclei
    assert (len(nuclei), nuclei["positive"].sum()) == (100, positives)


@METHODS
def test_a_trained_classifier_drives_the_same_segmentation(method):
    green, red = (60, 150, 90), (190, 60, 60)
    rgb, truth = picture(
        [(20, 20, 4, 5), (60, 30, 6, 5), (70, 70, 5, 5)], colours=[red, red, green]
    )
    model = train_stain(rgb.reshape(-1, 3), np.isin(truth, (1, 2)).ravel(), truth.ravel()).model
    labels = segment_nuclei(rgb, mpp=0.5, stain=model, settings=WatershedSettings(method=method))
    assert_found(truth * (truth < 3), labels, 0.85)


def test_the_plain_method_drops_objects_under_17_pixels():
    rgb = np.full((60, 60, 3), PINK, np.uint8)
    rgb[10:14, 10:14] = rgb[30:34, 30:34] = rgb[34, 31] = PURPLE
    labels = segment_nuclei(rgb, mpp=0.5, stain="he", settings=WatershedSettings(method="plain"))
    assert np.bincount(labels.ravel())[1:].tolist() == [17]


@pytest.mark.parametrize("stain", ["he", "ihc"])
@pytest.mark.parametrize(("glass", "noise"), [(255, 0), (235, 0), (240, 3), (200, 8)])
def test_empty_glass_has_no_nuclei(stain, glass, noise):
    rgb = picture([], side_um=200, background=(glass,) * 3, noise=noise)[0]
    assert not segment_nuclei(rgb, mpp=0.5, stain=stain).any()


@METHODS
@pytest.mark.parametrize("shape", [(1, 1), (2, 7), (5, 1500)])
def test_tiny_images_keep_their_shape(method, shape):
    rgb, settings = np.full((*shape, 3), PINK, np.uint8), WatershedSettings(method=method)
    labels = segment_nuclei(rgb, mpp=0.25, stain="ihc", settings=settings)
    assert labels.shape == shape
    assert not labels.any()


def test_other_pixel_types_give_the_same_nuclei():
    rgb, truth = picture([(20, 20, 4, 5), (60, 30, 6, 5)])
    expected = segment_nuclei(rgb, mpp=0.5, stain="he")
    for image in (
        rgb * np.uint16(257),
        rgb / 255,
        np.dstack([rgb, np.full_like(rgb[..., 0], 255)]),
    ):
        assert np.array_equal(segment_nuclei(image, mpp=0.5, stain="he"), expected)
    assert_found(truth, segment_nuclei(rgb[..., 1], mpp=0.5, stain="he"), 0.85)


def test_a_pixel_size_that_cannot_show_nuclei_is_refused():
    with pytest.raises(InputError, match="few pixels"):
        segment_nuclei(picture([])[0], mpp=8, stain="he")


@METHODS
@pytest.mark.parametrize(("mpp", "diameter"), [(0.5, 8), (0.25, 8), (0.5, 11)])
def test_tiles_and_boxes_change_nothing(crowd, monkeypatch, method, mpp, diameter):
    slide = Slide.from_arrays([crowd], 0.5)
    view, stain = slide.at(mpp), adapt_stain("he", slide)
    settings, whole = WatershedSettings(method=method, diameter_um=diameter), Box.of(view.shape)
    untiled = segment_box(view, whole, stain, settings)
    assert untiled.max() > 200
    for box in (Box(101, 233, 300, 390), Box(-20, 451, 33, 1200), Box(250, 250, 251, 400)):
        part, inside = segment_box(view, box, stain, settings), box.clipped(whole)
        assert_same_nuclei(part[inside.relative_to(box).slices], untiled[inside.slices])
        assert np.unique(part).tolist() == list(range(part.max() + 1))
    assert not segment_box(view, Box(2000, 0, 2050, 50), stain, settings).any()
    monkeypatch.setattr(stitching, "TILE_SIDE", 173)
    assert np.array_equal(segment_box(view, whole, stain, settings), untiled)


def test_each_setting_does_what_it_says(crowd):
    def areas(**settings):
        labels = segment_nuclei(crowd, mpp=0.5, stain="he", settings=WatershedSettings(**settings))
        assert measure.label(labels, connectivity=1).max() == labels.max()
        nuclei = measure.regionprops(labels)
        assert max(max(nucleus.image.shape) for nucleus in nuclei) * 0.5 <= MAX_NUCLEUS_UM
        return np.bincount(labels.ravel())[1:] * 0.25

    usual = areas()
    assert len(areas(sensitivity=0)) < len(usual) < len(areas(sensitivity=1))
    assert areas(diameter_um=5).mean() < usual.mean() < areas(diameter_um=14).mean()
    assert areas(outline_offset_um=-1).mean() < usual.mean() < areas(outline_offset_um=1).mean()
    assert sorted(areas(min_area_um2=40)) == sorted(usual[usual >= 40])


def test_progress_rises_and_can_cancel(crowd):
    seen = []
    segment_nuclei(crowd, mpp=0.5, stain="he", progress=lambda done, _: seen.append(done))
    assert seen == sorted(seen)
    assert seen[-1] == 1

    def cancel(done, message):
        raise Cancelled

    with pytest.raises(Cancelled):
        segment_nuclei(crowd, mpp=0.5, stain="he", progress=cancel)


def test_monuseg_outlines_are_matched(data, yardsticks):
    scores = []
    for path in sorted((data / "monuseg").glob("*_labels.png")):
        rgb = np.asarray(Image.open(str(path).replace("_labels", "")).convert("RGB"))
        labels = segment_nuclei(rgb, mpp=0.25, stain="he")
        scores.append(yardsticks.instance_scores(np.asarray(Image.open(path)), labels))
    assert np.mean([score["aji"] for score in scores]) >= 0.52
    assert np.mean([score["f1"] for score in scores]) >= 0.70


def test_ki67_marks_are_matched(data, yardsticks):
    counts = []
    for path in sorted((data / "ki67").glob("*.png")):
        marks = pd.read_json(path.with_suffix(".json"))
        found = analyze_region(np.asarray(Image.open(path).convert("RGB")), mpp=0.25, stain="ihc")
        row = []
        for label_id, is_positive in ((1, True), (2, False)):
            truth = marks.loc[marks["label_id"] == label_id, ["y", "x"]].to_numpy()
            ours = found.nuclei.loc[found.nuclei["positive"] == is_positive, ["y_um", "x_um"]]
            row += [yardsticks.matched_points(truth, ours.to_numpy() / 0.25), len(truth), len(ours)]
        counts.append(row)
    hits, marked, called, negative_hits, negatives, called_negative = np.transpose(counts)
    assert 2 * hits.sum() / (marked + called).sum() >= 0.80
    assert negative_hits.sum() / negatives.sum() >= 0.75
    true_index, index = marked / (marked + negatives), called / (called + called_negative)
    assert np.corrcoef(true_index, index)[0, 1] >= 0.85
    assert np.abs(true_index - index).mean() <= 0.10
