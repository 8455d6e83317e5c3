"""The features of each nucleus, as a table."""

import numpy as np
import pandas as pd

from napari_nodepredict.arrays import Array
from napari_nodepredict.features.batch import Batch
from napari_nodepredict.features.register import FEATURES
from napari_nodepredict.progress import Progress, silent
from napari_nodepredict.tiling import map_on_threads

_BATCH_NUCLEI = 4096


def measure_batch(
    batch: Batch, origin_um: tuple[float, float], progress: Progress = silent
) -> pd.DataFrame:
    """The label, place and features of each nucleus, as far as they depend on it alone."""

    def measure(start: int) -> dict[str, Array]:
        part = batch.part(slice(start, start + _BATCH_NUCLEI))
        runs, own = part.runs, {name: x.formula(part) for name, x in FEATURES.items() if x.is_own}
        return {
            "label": runs.labels,
            "y_um": origin_um[0] + part.shape["row"] * part.mpp,
            "x_um": origin_um[1] + part.shape["column"] * part.mpp,
            **{name: values for name, values in own.items() if values is not None},
            "on_edge": (runs.boxes == (0, 0, *runs.shape)).any(axis=1),
        }

    starts = range(0, max(len(batch.runs.labels), 1), _BATCH_NUCLEI)
    parts = list(map_on_threads(measure, starts, progress, "Measuring nuclei"))
    return pd.DataFrame({name: np.concatenate([x[name] for x in parts]) for name in parts[0]})


def among_others(batch: Batch) -> dict[str, Array | None]:
    """The features that depend on other nuclei too. The batch holds them all."""
    return {name: x.formula(batch) for name, x in FEATURES.items() if not x.is_own}
