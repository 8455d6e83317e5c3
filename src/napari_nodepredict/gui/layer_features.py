"""Our measurements in `layer.features`, beside the columns that the layer already has."""

import numpy as np
import pandas as pd

from napari_nodepredict.columns import CYTOLOGY_FEATURES
from napari_nodepredict.features.settings import FILTER_FEATURES

_OURS = ["label", "y_um", "x_um", "on_edge", "kept", "included", "positive", "intensity"]
_OURS += [*FILTER_FEATURES, *CYTOLOGY_FEATURES]
_MOST_PADDING = 100_000


def label_features(existing: pd.DataFrame, nuclei: pd.DataFrame | None) -> pd.DataFrame:
    """A Labels layer's features, with our columns taken from `nuclei`, or else removed.

    napari's hover finds a label's row by the column `index`, and its table by position. Both are
    right when row i is label i, so the background and gaps get empty rows. Labels too sparse for
    that get one row each.
    """
    key = next((name for name in ("index", "label") if name in existing), None)
    table = existing.drop(columns=[*_OURS, "index"], errors="ignore")
    if key and pd.api.types.is_integer_dtype(existing[key]):
        table = table.set_axis(existing[key].to_numpy())
    table = table.dropna(how="all")
    table = table[~table.index.duplicated()]
    if nuclei is not None:
        ours = nuclei.set_index("label").astype(dict.fromkeys(nuclei.select_dtypes(bool), float))
        table = table.join(ours, how="outer") if table.size else ours
    if len(table) and table.index.max() < len(table) + _MOST_PADDING:
        table = table.reindex(np.arange(int(table.index.max()) + 1))
    return table.rename_axis("index").reset_index()


def shape_features(existing: pd.DataFrame, nuclei: pd.DataFrame | None) -> pd.DataFrame:
    """The same for a Shapes layer, whose first shape has the label 1. Its own `label` stays."""
    table = existing.drop(columns=_OURS[1:], errors="ignore")
    if nuclei is None:
        return table
    ours = nuclei.set_axis(nuclei["label"].to_numpy() - 1).drop(columns="label")
    return table.join(ours.astype(float))
