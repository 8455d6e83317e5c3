import numpy as np
import pytest
from skimage.color import rgb_from_hed

from napari_nodepredict import InputError
from napari_nodepredict.slides.slide import Slide
from napari_nodepredict.stain.adapt import adapt_stain

HAEMATOXYLIN, EOSIN, DAB = rgb_from_hed


def stained(density, glass=(245, 245, 245)):
    """Beer and Lambert's law."""
    return np.rint(np.multiply(glass, 10.0 ** -np.asarray(density))).astype(np.uint8)


def slide_of(background, *spots, mpp=0.5):
    rgb = np.full((128, 128, 3), background, np.uint8)
    for i, colour in enumerate(spots):
        rgb[20:110, 20 + 40 * i : 36 + 40 * i] = colour
    return Slide.from_arrays([rgb], mpp)


@pytest.mark.parametrize("strength", [0.3, 1, 1.6])
@pytest.mark.parametrize("mpp", [0.25, None])
def test_he_tells_nuclei_from_eosin_at_any_strength(strength, mpp):
    cytoplasm, collagen, nucleus = stained(
        strength * np.array([0.1 * EOSIN, 0.6 * EOSIN, 0.6 * HAEMATOXYLIN + 0.1 * EOSIN])
    )
    stain = adapt_stain("he", slide_of(cytoplasm, collagen, nucleus, mpp=mpp))
    assert stain.classify(np.array([cytoplasm, collagen, nucleus])).tolist() == [0, 0, 1]
    assert not stain.is_ihc


@pytest.mark.parametrize("glass", [(255, 255, 255), (228, 220, 200), (185, 185, 190)])
def test_dab_is_unmixed_against_the_slides_own_glass(glass):
    blue = 0.5 * HAEMATOXYLIN
    colours = stained([0 * blue, blue, blue + 0.3 * DAB, blue + 0.8 * DAB], glass)
    stain = adapt_stain("ihc", slide_of(*colours))
    assert stain.white.tolist() == list(glass)
    assert stain.dab(colours) == pytest.approx([0, 0, 0.3, 0.8], abs=0.02)
    assert stain.classify(colours).tolist() == [0, 1, 2, 2]


def test_a_dark_purple_counterstain_is_not_dab():
    purple = np.array([45, 40, 80], np.uint8)
    assert adapt_stain("ihc", slide_of(240, purple)).dab(purple[None]) < 0.05


class SparseSlide:
    """Ten million pixels, mostly never scanned, with one small piece of tissue on tinted glass."""

    shape, dtype = (3200, 3200, 3), np.dtype(np.uint8)

    def __init__(self):
        self.pixels = np.full(self.shape, 255, np.uint8)
        self.pixels[:1200] = 230, 226, 215
        self.pixels[700:900, 2500:2700] = 220, 170, 200
        self.pixels[700:900, 2500:2700][np.arange(200) % 40 < 10] = 110, 70, 150
        self.pixels_read = 0

    def __getitem__(self, slices):
        self.pixels_read += self.pixels[slices].size // 3
        return self.pixels[slices]


def test_a_large_slide_is_sampled_once_and_on_its_tissue():
    full = SparseSlide()
    slide = Slide.from_arrays([full, full.pixels[::8, ::8]], 0.5)
    stain = adapt_stain("he", slide)
    assert stain.white.tolist() == [230, 226, 215]
    assert stain.classify(full.pixels[[0, 720, 745], 2600]).tolist() == [0, 0, 1]
    read = full.pixels_read
    assert read < 0.05 * 3200**2
    assert adapt_stain("he", slide) is stain
    assert adapt_stain("ihc", slide).is_ihc
    assert full.pixels_read == read


def test_unusable_input_is_named():
    with pytest.raises(InputError, match="grey"):
        adapt_stain("ihc", slide_of(240, 80))
    with pytest.raises(InputError, match="'pas' is no stain"):
        adapt_stain("pas", slide_of(240))
    with pytest.raises(InputError, match="fluorescence"):
        adapt_stain("he", slide_of(3, 200))
