"""The H&E and IHC presets, fitted to the strength of one slide's stains.

They use red and blue alone. Haematoxylin, eosin and DAB all absorb green, so it adds next to
nothing, and without it a table of every colour fits the CPU's cache.
"""

import cv2
import numpy as np

from napari_nodepredict.arrays import Array, Floats
from napari_nodepredict.stain.lookup import look_up, table_colours
from napari_nodepredict.stain.sampling import SlideSample

RED_AND_BLUE = (8, 0, 8)

# Optical densities in red and blue of one unit of DAB, and haematoxylin's blue for each red
# (Ruifrok and Johnston 2001).
_DAB_RED, _DAB_BLUE, _HAEMATOXYLIN_BLUE = 0.27, 0.78, 0.45
# Light that a black pixel is taken to have, so that noise in the dark makes no edges.
_FLARE = 20.0
# No slide's nuclei stand out by less than this optical density, or this many times its noise.
_LEAST_CONTRAST, _LEAST_SIGNAL = 0.07, 5.0
_KNEE = 1.6


def dab_table(sample: SlideSample) -> Floats:
    """The optical density of DAB in each colour, unmixed from this slide's haematoxylin."""
    red, blue = _densities(_smoothed(sample), sample.white, 1)
    counterstain = (red > 0.2) & (blue < 0.8 * red)
    ratio = _HAEMATOXYLIN_BLUE
    if counterstain.any():  # A purple or grey counterstain would otherwise read as DAB.
        ratio = float(np.clip(np.median(blue[counterstain] / red[counterstain]), ratio, 0.7))
    red, blue = _densities(table_colours(RED_AND_BLUE), sample.white, 1)
    return np.maximum((blue - ratio * red) / (_DAB_BLUE - ratio * _DAB_RED), 0)


def he_strength(sample: SlideSample) -> Floats:
    """Each colour's haematoxylin: 0 for this slide's cytoplasm, and 1 for its darker nuclei."""
    red, blue = _densities(table_colours(RED_AND_BLUE), sample.white, _FLARE)
    return _normalised(red - blue / 2, sample, np.ones(len(red), bool))


def ihc_strength(sample: SlideSample) -> Floats:
    """Haematoxylin and DAB on one scale, on which a pale counterstain still stands out."""
    red, blue = _densities(table_colours(RED_AND_BLUE), sample.white, _FLARE)
    brown = np.maximum(blue - 0.4 * red, 0)
    counterstain = _normalised(red - blue / 2, sample, brown < 0.1)
    # Heavy DAB darkens red too, so there the counterstain cannot be read and is faded out.
    return compressed(np.maximum(counterstain, 0) * np.exp(-brown / 0.3) + brown / 0.45)


def compressed(strength: Floats) -> Floats:
    """Much the same up to 1, then logarithmic, so that dark nuclei do not drown pale neighbours."""
    return _KNEE * np.arcsinh(strength / _KNEE)


def _normalised(density: Floats, sample: SlideSample, counted: Array) -> Floats:
    """A table of densities, scaled to their range among the slide's `counted` colours."""
    raw = look_up(density, sample.tissue, RED_AND_BLUE)
    smooth = cv2.GaussianBlur(raw, (0, 0), 1)
    used = look_up(counted.view(np.uint8), sample.tissue[::2, ::2], RED_AND_BLUE) > 0
    if not used.any():
        return density / _LEAST_CONTRAST
    raw, smooth = raw[::2, ::2][used], smooth[::2, ::2][used]
    low, high, highest = np.percentile(smooth, [30, 97, 99.9]).tolist()
    noise = float(np.median(np.abs(raw - smooth)))
    # Where nuclei are few only the last pixels show them, and empty glass has none to show.
    spread = max(high - low, (highest - low) / 2.5, _LEAST_SIGNAL * noise, _LEAST_CONTRAST)
    return (density - low) / spread


def _smoothed(sample: SlideSample) -> Array:
    return cv2.blur(sample.tissue, (3, 3))[::3, ::3].reshape(-1, 3)


def _densities(colours: Array, white: Floats, flare: float) -> tuple[Floats, Floats]:
    red, blue = (np.log10((white[i] + flare) / (colours[:, i] + np.float32(flare))) for i in (0, 2))
    return red, blue
