"""Our measurements in `layer.features`, beside the columns that the layer already has."""

from typing import Any

import numpy as np
import pandas as pd
from napari.layers import Shapes

from napari_nodepredict.columns import CYTOLOGY_FEATURES
from napari_nodepredict.features.register import FEATURES, REMARKS
from napari_nodepredict.gui.layers.adapter import is_settled

_OURS = ["label", *REMARKS, *FEATURES, *CYTOLOGY_FEATURES]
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


def show_shape_features(layer: Shapes, nuclei: pd.DataFrame | None) -> None:
    """Put our columns in a Shapes layer, whose first shape has label 1, until a shape changes."""
    table, defaults = (
        layer.features.drop(columns=_OURS[1:], errors="ignore"),
        layer.feature_defaults,
    )
    if nuclei is None:
        layer.events.data.disconnect(_withdraw)
    else:
        ours = nuclei.set_axis(nuclei["label"].to_numpy() - 1).filter(_OURS[1:])
        table = table.reindex(range(layer.nshapes)).join(ours.astype(float))
        layer.events.data.connect(_withdraw)
    layer.features = table
    layer.feature_defaults = defaults.reindex(index=[0], columns=table.columns)


def _withdraw(event: Any) -> None:
    if is_settled(event):
        show_shape_features(event.sources[0], None)
