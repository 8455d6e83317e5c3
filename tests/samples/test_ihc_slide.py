import numpy as np
import openslide
import pytest
import shapely
from scipy import ndimage
from skimage.color import rgb2hed

from napari_nodepredict.progress import Cancelled
from napari_nodepredict.samples.ihc_slide import HOTSPOT_UM, sample_slide_path, synthetic_ihc_field
from napari_nodepredict.slides.opening import open_slide
from napari_nodepredict.stain.adapt import adapt_stain
from napari_nodepredict.tissue.hotspot import find_hotspot
from napari_nodepredict.tissue.settings import HotspotSettings


@pytest.mark.parametrize("share", [0, 0.05, 0.4])
def test_the_truth_says_which_nuclei_are_brown(share):
    field = synthetic_ihc_field((700, 900), positive_share=share)
    index = np.arange(1, field.labels.max() + 1)
    dab = ndimage.mean(rgb2hed(field.rgb)[..., 2], field.labels, index)
    assert field.positive.mean() == pytest.approx(share, abs=0.003)
    assert np.mean((dab > 0.06) == field.positive) > 0.99
    assert field.tumour[field.positive].all()


def test_a_seed_gives_the_same_tissue_at_any_pixel_size():
    coarse, fine = (synthetic_ihc_field((n, n), mpp=200 / n, seed=3) for n in (400, 800))
    assert np.mean((fine.labels[::2, ::2] > 0) == (coarse.labels > 0)) > 0.999
    assert np.array_equal(coarse.rgb, synthetic_ihc_field((400, 400), seed=3).rgb)
    assert not np.array_equal(coarse.rgb, synthetic_ihc_field((400, 400), seed=4).rgb)


def test_a_tiny_field_is_drawn():
    assert synthetic_ihc_field((5, 7)).rgb.shape == (5, 7, 3)


def test_the_slide_says_synthetic_is_calibrated_and_has_its_hotspot():
    path = sample_slide_path()
    with openslide.OpenSlide(path) as other:
        assert "Synthetic" in other.properties["tiff.ImageDescription"]
        assert other.level_count == 3
    slide = open_slide(path)
    assert slide.mpp == pytest.approx(0.5)
    hotspot = find_hotspot(slide, adapt_stain("ihc", slide), HotspotSettings(window_mm=1))
    assert hotspot.geometry.centroid.distance(shapely.Point(np.multiply(HOTSPOT_UM, 2))) < 600
    assert hotspot.stained_share > 3 * hotspot.survey.stained_share
    assert not hotspot.survey.artefacts.any()
    written = path.stat().st_mtime_ns
    assert sample_slide_path().stat().st_mtime_ns == written


def test_a_cancelled_slide_leaves_nothing_in_the_cache(tmp_path, monkeypatch):
    def cancel(fraction, message):
        if fraction > 0.12:
            raise Cancelled

    monkeypatch.setenv("NODEPREDICT_CACHE", str(tmp_path))
    with pytest.raises(Cancelled):
        sample_slide_path(cancel)
    assert not list(tmp_path.rglob("*.tif"))
