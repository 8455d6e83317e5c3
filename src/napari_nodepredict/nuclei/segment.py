"""Nuclear segmentation."""

import cv2
import numpy as np

from napari_nodepredict.arrays import Array, Labels
from napari_nodepredict.nuclei.settings import WatershedSettings
from napari_nodepredict.progress import Progress, silent
from napari_nodepredict.slides.slide import Slide, SlideView
from napari_nodepredict.stain.adapt import SlideStain, adapt_stain
from napari_nodepredict.stain.settings import StainChoice
from napari_nodepredict.tiling import Box

MAX_NUCLEUS_UM = 40.0


def segment_nuclei(
    rgb: Array,
    *,
    mpp: float,
    stain: StainChoice,
    settings: WatershedSettings | None = None,
    progress: Progress = silent,
) -> Labels:
    """Label the nuclei of an image."""
    slide = Slide.from_arrays([rgb], mpp=mpp)
    view = slide.at(mpp)
    adapted = adapt_stain(stain, slide)
    return segment_box(view, Box.of(view.shape), adapted, settings or WatershedSettings(), progress)


def segment_box(
    view: SlideView,
    box: Box,
    stain: SlideStain,
    settings: WatershedSettings,
    progress: Progress = silent,
) -> Labels:
    """Label the nuclei in a box."""
    from skimage.segmentation import watershed

    progress(0, "Finding nuclei")
    mask = cv2.medianBlur((stain.classify(view.read(box)) > 0).astype(np.uint8), 3)
    depth = cv2.GaussianBlur(cv2.distanceTransform(mask, cv2.DIST_L2, 5), (0, 0), 0.7 / view.mpp)
    side = 2 * round(2 / view.mpp) + 1
    peaks = mask & (depth == cv2.dilate(depth, np.ones((side, side), np.uint8)))
    labels = watershed(-depth, cv2.connectedComponents(peaks)[1], mask=mask)
    kept = np.bincount(labels.ravel()) * view.mpp**2 >= max(settings.min_area_um2, 1e-9)
    kept[0] = False
    return (np.cumsum(kept) * kept).astype(np.int32)[labels]
