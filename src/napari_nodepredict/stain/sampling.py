"""What a stain is adapted to: the colour of a slide's glass, and patches of its tissue."""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from napari_nodepredict.arrays import Array, Floats, Rgb
from napari_nodepredict.slides.colour import is_black
from napari_nodepredict.slides.slide import Slide
from napari_nodepredict.stain.ink import is_cool_ink
from napari_nodepredict.stain.lookup import look_up, table_colours
from napari_nodepredict.tiling import Box, map_on_threads

SAMPLE_MPP = 0.5
PATCHES, PATCH_SIDE = 100, 64
_INK_RUN, _PALEST_INK_OD = 63, 0.35


class SlideSample(NamedTuple):
    """`white` is the RGB of empty glass. `tissue` is an image at about 0.5 µm per pixel."""

    white: Floats
    tissue: Rgb


def sample_slide(slide: Slide) -> SlideSample:
    """A small image whole, or else patches that are spread evenly over the tissue."""
    slide.require_brightfield()
    overview = slide.overview(256)
    is_inked = _has_ink(overview)
    if is_inked:
        overview = _without_ink(overview, 255)
    white = _glass(overview.reshape(-1, 3))
    tissue = _tissue(slide, overview, white)
    if is_inked or _has_ink(tissue):
        tissue = _without_ink(tissue, white)
    return SlideSample(white, tissue)


def _tissue(slide: Slide, overview: Rgb, white: Floats) -> Rgb:
    plane = slide.at(max(SAMPLE_MPP, slide.mpp)) if slide.mpp else slide
    whole = Box.of(plane.shape)
    if whole.area <= PATCHES * PATCH_SIDE**2:
        return plane.read(whole)

    darkness = cv2.blur((white - overview).max(axis=2), (3, 3))
    cells = np.argwhere(darkness >= min(0.06 * white.max(), darkness.max()))
    # Golden-ratio steps, since equal steps can fall in step with the rows.
    chosen = cells[np.sort(np.arange(PATCHES) * 0.618034 % 1 * len(cells)).astype(int)]
    rows, columns = np.minimum(whole.shape, PATCH_SIDE).tolist()
    corners = (chosen + 0.5) * whole.shape / darkness.shape - PATCH_SIDE / 2
    corners = corners.clip(0, np.subtract(whole.shape, (rows, columns))).astype(int)
    boxes = [Box(top, left, top + rows, left + columns) for top, left in corners.tolist()]
    return np.vstack(list(map_on_threads(plane.read, boxes)))


def _has_ink(rgb: Rgb) -> bool:
    """Whether the colours of ink or black padding run further than they could in a nucleus."""
    inked = _inked(rgb)
    lines = (np.ones(shape, np.uint8) for shape in ((1, _INK_RUN), (_INK_RUN, 1)))
    return any(cv2.erode(inked, line, borderValue=0).any() for line in lines)


def _without_ink(rgb: Rgb, glass: Floats | int) -> Rgb:
    """Ink and its blurred rim would pass for the darkest nuclei, and make real ones look pale."""
    covered = cv2.dilate(_inked(rgb), np.ones((3, 3), np.uint8)) > 0
    return np.where(covered[..., None], np.asarray(glass, np.uint8), rgb)


def _inked(rgb: Rgb) -> Array:
    return look_up(_ink_table(), rgb) | is_black(rgb)


@cache
def _ink_table() -> Array:
    density = np.log10(255 / table_colours())
    return (is_cool_ink(density) & (density[:, 0] > _PALEST_INK_OD)).view(np.uint8)


def _glass(colours: Rgb) -> Floats:
    """The brightest common colour, within the tints and shades that glass can have."""
    # Pure white is what was never scanned, unless the rest is too dark to be glass.
    scanned = colours[colours.min(axis=1) < 255]
    has_glass = len(scanned) and np.mean(scanned.min(axis=1) > 190) > 0.5
    white = np.percentile(scanned if has_glass else colours, 90, axis=0)
    # In an underexposed image, glass is no brighter than the brightest pixel.
    darkest_glass = max(0.75 * white.max(), min(150, colours.max()), 1)
    return np.maximum(white, darkest_glass).astype(np.float32)
