import numpy as np
import pytest
from skimage import draw

from napari_nodepredict import InputError
from napari_nodepredict.nuclei.watershed.learn import learn_settings
from napari_nodepredict.nuclei.watershed.settings import WatershedSettings
from napari_nodepredict.slides.slide import Slide
from napari_nodepredict.stain.adapt import adapt_stain

CENTRES = [(30, 30), (30, 80), (80, 30), (80, 80), (130, 40), (40, 350)]
CIRCLE = np.c_[np.cos(np.arange(40) * np.pi / 20), np.sin(np.arange(40) * np.pi / 20)]
DEFAULTS = WatershedSettings()


def learn(outlines, settings=DEFAULTS):
    rgb = np.full((160, 400, 3), (235, 195, 215), np.uint8)
    for centre in CENTRES:
        rgb[draw.disk(centre, 8)] = 85, 55, 140
    slide = Slide.from_arrays([rgb], 0.5)
    return learn_settings(slide.at(0.5), outlines, adapt_stain("he", slide), settings)


def circles(*radii):
    return [centre + radius * CIRCLE for centre, radius in zip(CENTRES, radii, strict=False)]


def test_generous_outlines_teach_an_offset():
    learned = learn(circles(*[9] * 6))
    assert learned.settings.outline_offset_um == 0.5
    assert learned.score_before == pytest.approx((8 / 9) ** 2, abs=0.04)
    assert learned.score_after > 0.92


@pytest.mark.parametrize("method", ["refined", "plain"])
def test_a_size_limit_that_hides_the_outlined_nuclei_is_lowered(method):
    learned = learn(circles(8, 8, 8), WatershedSettings(method=method, min_area_um2=80))
    assert (learned.score_before, learned.settings.method) == (0, method)
    assert learned.settings.min_area_um2 < 45
    assert learned.score_after > 0.9


def test_outlines_that_disagree_show_no_gain():
    # Some offset fits these four better, but none that three of them choose fits the fourth.
    learned = learn(circles(7, 7, 9.3, 9.3))
    assert learned.settings == DEFAULTS
    assert learned.score_after == learned.score_before


def test_only_outlines_of_single_nuclei_on_the_image_count():
    useless = [60 * CIRCLE + 80, 8 * CIRCLE - 500, CIRCLE[:2], np.full((4, 2), np.nan)]
    with pytest.raises(InputError, match="there are 2"):
        learn(circles(8, 8) + useless)
    with pytest.raises(InputError, match="too many"):
        learn(circles(8) * 301)
