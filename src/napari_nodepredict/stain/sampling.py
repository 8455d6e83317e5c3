"""What a stain is adapted to: the colour of a slide's glass, and patches of its tissue."""

from typing import NamedTuple

import cv2
import numpy as np

from napari_nodepredict.arrays import Floats, Rgb
from napari_nodepredict.slides.slide import Slide
from napari_nodepredict.tiling import Box, map_on_threads

SAMPLE_MPP = 0.5
PATCHES, PATCH_SIDE = 100, 64


class SlideSample(NamedTuple):
    """`white` is the RGB of empty glass. `tissue` is an image at about 0.5 µm per pixel."""

    white: Floats
    tissue: Rgb


def sample_slide(slide: Slide) -> SlideSample:
    """A small image whole, or else patches that are spread evenly over the tissue."""
    slide.require_brightfield()
    overview = slide.overview(256)
    white = _glass(overview.reshape(-1, 3))
    plane = slide.at(max(SAMPLE_MPP, slide.mpp)) if slide.mpp else slide
    whole = Box.of(plane.shape)
    if whole.area <= PATCHES * PATCH_SIDE**2:
        return SlideSample(white, plane.read(whole))

    darkness = cv2.blur((white - overview).max(axis=2), (3, 3))
    cells = np.argwhere(darkness >= min(0.06 * white.max(), darkness.max()))
    # Golden-ratio steps, since equal steps can fall in step with the rows.
    chosen = cells[np.sort(np.arange(PATCHES) * 0.618034 % 1 * len(cells)).astype(int)]
    rows, columns = np.minimum(whole.shape, PATCH_SIDE).tolist()
    corners = (chosen + 0.5) * whole.shape / darkness.shape - PATCH_SIDE / 2
    corners = corners.clip(0, np.subtract(whole.shape, (rows, columns))).astype(int)
    boxes = [Box(top, left, top + rows, left + columns) for top, left in corners.tolist()]
    return SlideSample(white, np.vstack(list(map_on_threads(plane.read, boxes))))


def _glass(colours: Rgb) -> Floats:
    """The brightest common colour, within the tints and shades that glass can have."""
    # Pure white is what was never scanned, unless the rest is too dark to be glass.
    scanned = colours[colours.min(axis=1) < 255]
    has_glass = len(scanned) and np.mean(scanned.min(axis=1) > 190) > 0.5
    white = np.percentile(scanned if has_glass else colours, 90, axis=0)
    return np.maximum(white, max(0.75 * white.max(), 150)).astype(np.float32)
