"""A labelled picture, with what its labels can be trusted to teach."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage

FIELD_MPP = 0.25
NO_CLASS = -1


@dataclass
class Field:
    """A picture at `FIELD_MPP`. Arrays per nucleus are indexed by label, so row 0 is unused."""

    name: str
    image: np.ndarray
    labels: np.ndarray
    planes: np.ndarray  # uint8: foreground, depth, trust in foreground, trust in depth
    centres: np.ndarray  # (x, y), as OpenCV's warps take them
    radii: np.ndarray
    classes: np.ndarray


def make_field(
    name: str,
    image: np.ndarray,
    labels: np.ndarray,
    classes: np.ndarray | None = None,
    trust: np.ndarray | None = None,
    depth_trust: np.ndarray | None = None,
) -> Field:
    """Work out the targets. Trust is from 0 to 1 per pixel, and full where it is not given."""
    count = int(labels.max()) + 1 if classes is None else len(classes)
    centres, radii = np.zeros((count, 2), np.float32), np.ones(count, np.float32)
    depth = np.zeros(labels.shape, np.float32)
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        if box is None:
            continue
        inside = labels[box] == label
        padded = cv2.copyMakeBorder(inside.view(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT)
        distance = cv2.distanceTransform(padded, cv2.DIST_L2, 5)[1:-1, 1:-1][inside] - 0.5
        depth[box][inside] = distance / distance.max()
        rows, columns = np.nonzero(inside)
        centres[label] = columns.mean() + box[1].start, rows.mean() + box[0].start
        radii[label] = np.sqrt(len(rows) / np.pi)
    trust = np.ones_like(depth) if trust is None else trust
    depth_trust = trust if depth_trust is None else depth_trust
    foreground = _for_halving((labels > 0).astype(np.float32))
    planes = [cv2.convertScaleAbs(p, alpha=255) for p in (foreground, depth, trust, depth_trust)]
    return Field(
        name,
        _for_halving(image),
        labels.astype(np.uint16),
        cv2.merge(planes),
        centres,
        radii,
        np.full(count, NO_CLASS) if classes is None else classes,
    )


def _for_halving(image: np.ndarray) -> np.ndarray:
    """Smooth so that bilinear sampling at half the resolution is close to averaging 2 × 2."""
    return cv2.GaussianBlur(image, (3, 3), 0.45)
