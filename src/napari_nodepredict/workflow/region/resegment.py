"""Segmenting again, without losing what the user has corrected."""

from typing import NamedTuple

import numpy as np

from napari_nodepredict.arrays import Array, Floats, Labels
from napari_nodepredict.geometry.labels import resample_labels
from napari_nodepredict.nuclei.corrections import keep_corrections, original_after
from napari_nodepredict.workflow.areas import Region


class Segmentation(NamedTuple):
    """Nuclei as they are now, and as they were before the user's corrections."""

    labels: Array
    original: Array
    to_slide_pixels: Floats

    @property
    def is_corrected(self) -> bool:
        return not np.array_equal(self.labels, self.original)


def carry_over(
    earlier: Segmentation | None, region: Region, fresh: Labels
) -> tuple[Segmentation, bool]:
    """Fresh nuclei with the earlier corrections in place, and whether all of those are in it.

    They are not if the region or its resolution has changed: then keep `earlier` as well.
    """
    if earlier is None or not earlier.is_corrected:
        return Segmentation(fresh, fresh.copy(), region.to_slide_pixels), True
    to_earlier = np.linalg.solve(earlier.to_slide_pixels, region.to_slide_pixels)
    corrected = resample_labels(earlier.labels, to_earlier, region.box.shape)
    original = resample_labels(earlier.original, to_earlier, region.box.shape)
    kept = keep_corrections(original, corrected, fresh)
    merged = Segmentation(kept, original_after(original, corrected, kept), region.to_slide_pixels)
    return merged, corrected is earlier.labels
