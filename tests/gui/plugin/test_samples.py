import pytest

from napari_nodepredict.errors import InputError
from napari_nodepredict.gui.layers import adapter, drawn_shapes
from napari_nodepredict.gui.plugin import samples
from napari_nodepredict.samples import cache

PLUGIN = "napari-nodepredict"


@pytest.mark.parametrize("key", ["synthetic_slide", "synthetic_aspirate", "synthetic_cohort"])
def test_synthetic_samples_open_calibrated_and_say_what_they_are(make_napari_viewer, settle, key):
    viewer = make_napari_viewer()
    image, *others = viewer.open_sample(PLUGIN, key)
    assert "synthetic" in image.name.lower()
    assert adapter.why_unfit(image) is None
    for outlines in others:
        assert outlines.nshapes >= 10
        assert drawn_shapes.area_on(outlines, image).bounds[2] < image.data.shape[0]
    assert bool(viewer.window.dock_widgets) == (key == "synthetic_cohort")
    settle()


def test_the_real_sample_opens_or_says_why_not(qapp, monkeypatch, data):
    def offline(progress):
        raise InputError("Check the internet connection.")

    path = data / "slides" / "CMU-1-Small-Region.svs"
    monkeypatch.setattr(cache, "cmu_slide_path", lambda progress: path)
    assert samples.cmu_slide()[0][1]["scale"] == pytest.approx((0.499, 0.499))
    monkeypatch.setattr(cache, "cmu_slide_path", offline)
    with pytest.raises(InputError, match="internet"):
        samples.cmu_slide()
