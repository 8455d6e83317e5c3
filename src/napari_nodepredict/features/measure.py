"""The features of each nucleus, as a table."""

import numpy as np
import pandas as pd

from napari_nodepredict.arrays import Array
from napari_nodepredict.errors import InputError
from napari_nodepredict.features.batch import Batch
from napari_nodepredict.features.ihc.grading import grade
from napari_nodepredict.features.ihc.settings import IhcSettings
from napari_nodepredict.features.register import FEATURES
from napari_nodepredict.geometry.runs import Runs, find_runs
from napari_nodepredict.progress import Progress, silent, stage
from napari_nodepredict.slides.colour import as_rgb
from napari_nodepredict.slides.slide import Slide, square_pixel_size
from napari_nodepredict.stain.adapt import SlideStain, adapt_stain
from napari_nodepredict.stain.settings import StainChoice
from napari_nodepredict.tiling import map_on_threads

_BATCH_NUCLEI = 4096


def measure_nuclei(
    rgb: Array,
    labels: Array,
    *,
    mpp: float,
    origin_um: tuple[float, float] = (0, 0),
    stain: StainChoice | SlideStain | None = None,
    ihc: IhcSettings | None = None,
    progress: Progress = silent,
) -> pd.DataFrame:
    """Measure the colour, size and shape of every labelled nucleus.

    Parameters
    ----------
    rgb : (rows, columns, 3) array
        The stained image. Grey, RGBA, 16-bit and float images are converted.
    labels : (rows, columns) array
        One whole number per nucleus, and 0 for background, from any program. In a boolean
        mask, each separate piece is a nucleus.
    mpp : float
        The pixel size in µm.
    origin_um : (float, float)
        Where the centre of pixel (0, 0) lies on the slide, as (y, x).
    stain : "he", "ihc" or StainModel, optional
        With an IHC stain, each nucleus's DAB is measured and graded too.
    ihc : IhcSettings, optional
        The thresholds of those grades.
    progress : callable
        Called with the finished share of the work and a message.

    Returns
    -------
    DataFrame
        One row per label, in rising order: `label`, the centroid `y_um` and `x_um`, the nine
        features, and `on_edge` for nuclei that touch the image's edge. IHC adds `dab_od`,
        `positive` and `intensity`.

    Examples
    --------
    >>> labels = np.pad(np.ones((10, 20), int), 5)
    >>> rgb = np.full((20, 30, 3), 128, np.uint8)
    >>> measure_nuclei(rgb, labels, mpp=0.5)["area_um2"].item()
    50.0
    """
    labels = np.asarray(labels)
    if labels.dtype == bool:
        from scipy import ndimage

        labels = ndimage.label(labels)[0]
    runs = find_runs(labels, stage(progress, 0, 0.2))
    if stain is not None and not isinstance(stain, SlideStain):
        stain = adapt_stain(stain, Slide.from_arrays([rgb], mpp=mpp))
    table = measure_runs(rgb, runs, mpp, origin_um, stain, stage(progress, 0.2, 1))
    return grade(table, ihc or IhcSettings()) if stain and stain.is_ihc else table


def measure_runs(
    rgb: Array,
    runs: Runs,
    mpp: float,
    origin_um: tuple[float, float],
    stain: SlideStain | None,
    progress: Progress = silent,
) -> pd.DataFrame:
    """The table of `measure_nuclei`, without the IHC grades. A row depends on its nucleus alone."""
    mpp, image = square_pixel_size(mpp), as_rgb(rgb)
    if image.shape[:2] != runs.shape:
        raise InputError(
            f"The image has shape {image.shape[:2]} and the labels {runs.shape}. "
            "Give the labels that were made from this image."
        )
    batches = list(
        map_on_threads(
            lambda batch: _columns(Batch(image, batch, mpp, stain), origin_um),
            runs.batches(_BATCH_NUCLEI),
            progress,
            "Measuring nuclei",
        )
    )
    return pd.DataFrame({name: np.concatenate([b[name] for b in batches]) for name in batches[0]})


def _columns(batch: Batch, origin_um: tuple[float, float]) -> dict[str, Array]:
    runs, features = batch.runs, {name: x.formula(batch) for name, x in FEATURES.items()}
    return {
        "label": runs.labels,
        "y_um": origin_um[0] + batch.shape["row"] * batch.mpp,
        "x_um": origin_um[1] + batch.shape["column"] * batch.mpp,
        **{name: values for name, values in features.items() if values is not None},
        "on_edge": (runs.boxes == (0, 0, *runs.shape)).any(axis=1),
    }
