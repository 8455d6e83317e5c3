"""Our measurements in `layer.features`, beside the columns that the layer already has."""

import numpy as np
import pandas as pd
from napari.layers import Labels, Layer, Shapes

from napari_nodepredict.arrays import Array
from napari_nodepredict.columns import CYTOLOGY_FEATURES
from napari_nodepredict.features.register import FEATURES, REMARKS
from napari_nodepredict.gui.layers.notes import notes

_OURS = ["label", *REMARKS, *FEATURES, *CYTOLOGY_FEATURES]
_MOST_PADDING = 100_000


def own_columns(features: pd.DataFrame, described: pd.DataFrame | None = None) -> pd.DataFrame:
    """What a Labels layer's features hold beside our columns and the segmenter's, by label."""
    key = next((name for name in ("index", "label") if name in features), None)
    ours = [*_OURS, "index", *(() if described is None else described.columns)]
    table = features.drop(columns=ours, errors="ignore")
    if key and pd.api.types.is_integer_dtype(features[key]):
        table = table.set_axis(features[key].to_numpy())
    table = table.dropna(how="all")
    return table[~table.index.duplicated()]


def users_columns(layer: Layer) -> pd.DataFrame:
    """`own_columns` of any layer. The first shape or point has label 1."""
    if isinstance(layer, Labels):
        return own_columns(layer.features, notes(layer).described)
    table = layer.features.drop(columns=_OURS, errors="ignore")
    return table.set_axis(np.arange(len(table)) + 1)


def joined(nuclei: pd.DataFrame, own: pd.DataFrame) -> pd.DataFrame:
    """A table of nuclei with the user's columns."""
    return nuclei.join(own.drop(columns=nuclei.columns, errors="ignore"), on="label")


def label_features(own: pd.DataFrame, nuclei: pd.DataFrame | None = None) -> pd.DataFrame:
    """A Labels layer's features: its `own_columns`, and any measured ones.

    napari's hover finds a label's row by the column `index`, and its table by position. Both are
    right when row i is label i, so the background and gaps get empty rows. Labels too sparse for
    that get one row each.
    """
    table = own
    if nuclei is not None:
        ours = _gappy(nuclei.set_index("label"))
        table = own.join(ours, how="outer") if own.size else ours
    if len(table) and table.index.max() < len(table) + _MOST_PADDING:
        table = table.reindex(np.arange(int(table.index.max()) + 1))
    return table.rename_axis("index").reset_index()


def show_features(layer: Labels | Shapes, nuclei: pd.DataFrame | None) -> None:
    """Put our columns in a layer, or take them out."""
    if isinstance(layer, Labels):
        layer.features = label_features(users_columns(layer), nuclei)
        return
    table, defaults = (
        layer.features.drop(columns=_OURS[1:], errors="ignore"),
        layer.feature_defaults,
    )
    if nuclei is not None:
        ours = nuclei.set_axis(nuclei["label"].to_numpy() - 1).filter(_OURS[1:])
        table = table.reindex(range(layer.nshapes)).join(_gappy(ours))
    layer.features = table
    layer.feature_defaults = defaults.reindex(index=[0], columns=table.columns)


def _gappy(table: pd.DataFrame) -> pd.DataFrame:
    """The table in types that allow empty rows."""
    return table.astype(dict.fromkeys(table.select_dtypes([bool, "integer"]), float))


def carried_over(own: pd.DataFrame, before: Array, after: Array) -> pd.DataFrame:
    """Rows by label of `before`, handed to the nuclei of `after` that cover most of them.

    Both lie on one grid. A row is dropped where its nucleus is gone, or has lost to a larger one.
    """
    is_marked = np.isin(before, own.index.difference([0]))
    shared = pd.DataFrame({"old": before[is_marked], "new": after[is_marked]}).value_counts()
    heirs = shared.index.to_frame(index=False).drop_duplicates("old")
    heirs = heirs[heirs["new"] > 0].drop_duplicates("new")
    return own.loc[heirs["old"]].set_axis(heirs["new"].to_numpy())
