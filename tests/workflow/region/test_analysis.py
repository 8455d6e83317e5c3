import numpy as np
import pytest
import shapely
from PIL import Image
from skimage.transform import downscale_local_mean

import napari_nodepredict as nodepredict
from napari_nodepredict.columns import HISTOLOGY_COLUMNS
from napari_nodepredict.samples.ihc_slide import synthetic_ihc_field
from napari_nodepredict.slides.slide import Slide
from napari_nodepredict.workflow.areas import place_labels

IHC = nodepredict.Recipe(stain="ihc")


@pytest.fixture(scope="module")
def field():
    return synthetic_ihc_field((500, 600), mpp=0.25, positive_share=0.5, seed=1)


def test_labels_table_and_summary_describe_the_same_nuclei(field):
    result = nodepredict.analyze_region(field.rgb, mpp=0.25, stain="ihc")
    assert tuple(result.summary) == HISTOLOGY_COLUMNS
    assert result.labels.shape == field.labels.shape
    again = nodepredict.measure_nuclei(field.rgb, result.labels, mpp=0.25)
    for column in ("label", "y_um", "x_um"):
        np.testing.assert_allclose(again[column], result.nuclei[column])
    # The table has the areas of outlines that are finer than the labels.
    np.testing.assert_allclose(again["area_um2"], result.nuclei["area_um2"], atol=2.5)
    assert (again["cell_class"] == result.nuclei["cell_class"]).mean() > 0.9


def test_mean_area_hardly_depends_on_the_scan(data):
    fine = np.asarray(Image.open(next((data / "monuseg").glob("*A1AS*DX1.png"))).convert("RGB"))
    coarse = downscale_local_mean(fine, (2, 2, 1)).round().astype(np.uint8)
    areas, every = [], nodepredict.Recipe(stain="he", measure={"cells": "all"})
    for rgb, mpp in ((fine, 0.25), (coarse, 0.5)):
        labels = nodepredict.segment_nuclei(rgb, mpp=mpp, stain="he")
        areas.append(nodepredict.measure_nuclei(rgb, labels, mpp=mpp)["area_um2"].mean())
        areas.append(
            nodepredict.analyze_region(rgb, mpp=mpp, recipe=every).summary["area_um2_mean"]
        )
    assert max(areas) < 1.1 * min(areas)


def test_two_halves_share_out_the_nuclei_whole(field):
    slide = Slide.from_arrays([field.rgb], mpp=0.25)
    corners = [(-0.5, -0.5), (-0.5, 599.5), (499.5, 599.5), (499.5, -0.5)]
    halves = shapely.Polygon(corners[:3]), shapely.Polygon([*corners[2:], corners[0]])
    parts = [nodepredict.analyze_slide(slide, IHC, region=half) for half in halves]
    whole = nodepredict.analyze_slide(slide, IHC)
    assert (whole.region.scope, parts[0].region.scope) == ("whole image", "drawn region")
    areas = [area for part in parts for area in part.nuclei["area_um2"]]
    assert sorted(areas) == sorted(whole.nuclei["area_um2"])
    scores = whole.score_areas(dict(zip("ab", halves, strict=True)))
    assert scores["a"]["nuclei_found"] + scores["b"]["nuclei_found"] == len(areas)


@pytest.mark.parametrize(
    "encode",
    [
        lambda rgb: rgb * np.uint16(257),
        lambda rgb: np.dstack([rgb, np.full_like(rgb[..., 0], 255)]),
    ],
)
def test_other_pixel_formats_give_the_same_nuclei(field, encode):
    plain = nodepredict.analyze_region(field.rgb, mpp=0.25, stain="ihc")
    assert (
        nodepredict.analyze_region(encode(field.rgb), mpp=0.25, stain="ihc").summary
        == plain.summary
    )


def test_empty_glass_has_no_summary_and_says_why():
    result = nodepredict.analyze_region(np.full((200, 200, 3), 243, np.uint8), mpp=0.5, stain="he")
    assert result.nuclei.empty and result.summary is None
    assert "0 found" in result.measurement.problem


def test_mistakes_are_named(field):
    with pytest.raises(nodepredict.InputError, match="Choose the stain"):
        nodepredict.analyze_region(field.rgb, mpp=0.25)
    with pytest.raises(nodepredict.InputError, match="no pixel size"):
        nodepredict.analyze_region(field.rgb, mpp=None, stain="he")
    with pytest.raises(nodepredict.InputError, match="lies off"):
        nodepredict.analyze_slide(
            Slide.from_arrays([field.rgb], 0.5), IHC, region=shapely.box(900, 0, 990, 90)
        )
    huge = np.broadcast_to(np.uint8(240), (30_000, 30_000, 3))
    with pytest.raises(nodepredict.InputError, match="limit"):
        nodepredict.analyze_region(huge, mpp=0.5, stain="he")


def test_labels_are_placed_through_any_matrix(field):
    slide = Slide.from_arrays([field.rgb], mpp=0.25)
    assert place_labels(slide, field.labels, np.eye(3))[1] is field.labels
    turned = np.rot90(field.labels[100:300, 50:400])
    region, labels = place_labels(slide, turned, np.array([[0, 1, 100], [-1, 0, 399], [0, 0, 1.0]]))
    assert region.box == (100, 50, 300, 400)
    assert np.array_equal(labels, field.labels[region.box.slices])


@pytest.mark.parametrize(
    ("folder", "true", "other"), [("monuseg", "he", "ihc"), ("ki67", "ihc", "he")]
)
def test_the_wrong_preset_gets_no_score(data, folder, true, other):
    for path in sorted((data / folder).glob("*[0-9].png"))[::3]:
        rgb = np.asarray(Image.open(path).convert("RGB"))
        rows = [
            nodepredict.analyze_region(rgb, mpp=0.25, stain=s).case_row() for s in (true, other)
        ]
        assert [row["looks_like_other_stain"] for row in rows] == [False, True]
        assert "does not look like" in rows[1]["no_score"]
        assert rows[1].get("percent_positive") is rows[1].get("area_um2_mean") is None
