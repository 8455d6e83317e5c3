"""Times HistomicsTK and Nyxus. It runs in their own environment, and prints seconds as JSON."""

import json
import sys
import time

import histomicstk as htk
import numpy as np
from nyxus import Nyxus
from scipy import ndimage

CROP = 2000
FEATURES = "AREA_PIXELS_COUNT PERIMETER MAJOR_AXIS_LENGTH MINOR_AXIS_LENGTH CIRCULARITY MEAN"


def histomics(rgb):
    """Its tutorial's steps, with the sizes halved for 0.5 µm per pixel."""
    colours = htk.preprocessing.color_deconvolution
    stains = np.array([colours.stain_color_map[name] for name in ("hematoxylin", "eosin", "null")])
    stain = colours.color_deconvolution(rgb, stains.T).Stains[..., 0].astype(float)
    mask = ndimage.binary_fill_holes(stain < np.quantile(stain, 0.25))
    labels = htk.segmentation.nuclear.detect_nuclei_kofahi(stain, mask, 5, 8, 17, 5)
    return htk.features.compute_morphometry_features(labels)


def timed(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


rgb, labels = (np.load(path) for path in sys.argv[1:])
grey = rgb.mean(axis=2).astype(np.uint16)
nyxus = Nyxus(FEATURES.split(), n_feature_calc_threads=2)
times = {
    "histomics": timed(lambda: histomics(rgb[:CROP, :CROP])) * labels.size / CROP**2,
    "nyxus": timed(lambda: nyxus.featurize(grey, labels)),
}
print(json.dumps(times))
