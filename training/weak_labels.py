"""What boxes, points and loose outlines can teach before there is a network to outline them."""

import cv2
import numpy as np

from training.fields import NO_CLASS, Field, make_field
from training.open_data import Marked

POINT_CORE_PX = 7
POINT_REACH_PX = 26
UNMARKED_TRUST = 0.5  # faint nuclei were skipped, so what is not marked may still be one


def sketch(marked: Marked) -> Field:
    """Trust the middle of each mark and the background far from it, and nothing between."""
    shape = marked.searched.shape
    labels = np.zeros(shape, np.uint16)
    unsure, sure, shaped = (np.zeros(shape, np.uint8) for _ in range(3))
    sizes = marked.boxes[:, 2:] - marked.boxes[:, :2]
    for index in np.argsort(-sizes.prod(axis=1), kind="stable"):
        top, left, bottom, right = marked.boxes[index]
        centre, label = ((left + right) / 2, (top + bottom) / 2), int(index) + 1
        size, outline = sizes[index, ::-1], marked.outlines[index]
        if outline is not None:
            cv2.fillPoly(labels, [outline], label)
            cv2.fillPoly(sure, [outline], 1)
            cv2.fillPoly(shaped, [outline], 2)
            cv2.polylines(sure, [outline], True, 0, 4)
            cv2.polylines(unsure, [outline], True, 1, 4)
        elif size.min() > 0:
            cv2.rectangle(unsure, (int(left), int(top)), (int(right), int(bottom)), 1, -1)
            cv2.ellipse(labels, (centre, tuple(0.9 * size), 0), label, -1)
            cv2.ellipse(shaped, (centre, tuple(0.9 * size), 0), 1, -1)
            cv2.ellipse(sure, (centre, tuple(0.6 * size), 0), 1, -1)
        else:
            point = round(centre[0]), round(centre[1])
            cv2.circle(unsure, point, POINT_REACH_PX, 1, -1)
            cv2.circle(labels, point, POINT_CORE_PX, label, -1)
            cv2.circle(sure, point, POINT_CORE_PX - 2, 1, -1)
    background = UNMARKED_TRUST * (marked.searched & (unsure == 0) & (labels == 0))
    trust = np.maximum(background, sure).astype(np.float32)
    depth_trust = np.maximum(background, 0.4 * shaped).astype(np.float32)
    classes = np.r_[NO_CLASS, marked.classes]
    return make_field(marked.name, marked.image, labels, classes, trust, depth_trust)
