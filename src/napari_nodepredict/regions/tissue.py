"""Which cells of a scan hold tissue, and which hold ink, dust, a fold or the coverslip's edge."""

import cv2
import numpy as np

from napari_nodepredict.arrays import Array, Floats, Mask
from napari_nodepredict.regions.scan import STAINED_SHADES, Scan

# Sizes are in cells of about 16 µm.
_LONGER_THAN_A_CLUMP = 14
_FOLD_LENGTH = 40
_FOLD_WIDTH = 31


def find_tissue(scan: Scan) -> Mask:
    """The cells that are not bare glass. One nucleus is enough, and so is the palest stroma."""
    has_stain = scan.shades[..., STAINED_SHADES].any(axis=-1)
    return (scan.mean < scan.glass - 8) | (scan.darkest < scan.glass - 25) | has_stain


def find_artefacts(scan: Scan) -> Mask:
    """The cells under something other than stained tissue, and a rim around them."""
    found = _opaque(scan) | _folds(scan)
    # In a grey image, colour tells nothing.
    if scan.foreign.sum() < 0.98 * scan.dark.sum():
        found |= _strokes(scan) | _dust(scan)
    return cv2.dilate(found.astype(np.uint8), np.ones((5, 5), np.uint8)) > 0


def _strokes(scan: Scan) -> Mask:
    """Ink and the coverslip's edge: a foreign colour, further than black nuclei ever clump."""
    _, parts, boxes, _ = cv2.connectedComponentsWithStats((scan.foreign > 110).astype(np.uint8))
    return np.r_[False, boxes[1:, 2:4].max(axis=1) > _LONGER_THAN_A_CLUMP][parts]


def _dust(scan: Scan) -> Mask:
    """Specks of a foreign colour with next to no stain around them."""
    foreign, dark = (cv2.boxFilter(part, cv2.CV_32F, (9, 9)) for part in (scan.foreign, scan.dark))
    return (scan.foreign > 20) & (foreign > 0.93 * dark)


def _opaque(scan: Scan) -> Mask:
    """Ink of any colour: no light comes through for 80 µm, as it does between nuclei."""
    blocked = (scan.lightest < 0.35 * scan.glass).astype(np.uint8)
    return _opened(blocked, 5) > 0


def _folds(scan: Scan) -> Mask:
    """Long bands in which even the gaps between nuclei are much darker than on either side."""
    gaps = cv2.blur(_density(scan.lightest, scan), (3, 3))
    beside = cv2.blur(_opened(cv2.blur(gaps, (5, 5)), _FOLD_WIDTH), (5, 5))
    doubled = (gaps > 1.7 * beside + 0.03) & (gaps > 0.2)
    count, parts, boxes, _ = cv2.connectedComponentsWithStats(doubled.astype(np.uint8))
    length = np.hypot(boxes[:, 2], boxes[:, 3])
    is_band = (length > _FOLD_LENGTH) & (boxes[:, 4] < length**2 / 8) & (np.arange(count) > 0)
    return is_band[parts]


def _density(grey: Array, scan: Scan) -> Floats:
    return np.log10(scan.glass / np.arange(1, 257)).clip(0).astype(np.float32)[grey]


def _opened(image: Array, side: int) -> Array:
    return cv2.morphologyEx(image, cv2.MORPH_OPEN, np.ones((side, side), np.uint8))
