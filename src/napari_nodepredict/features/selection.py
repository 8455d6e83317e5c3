"""Which nuclei count: the user's filters, and the rules of the summary."""

import operator

import numpy as np
import pandas as pd

from napari_nodepredict.arrays import Floats, Mask
from napari_nodepredict.columns import NUCLEAR_FEATURES
from napari_nodepredict.errors import InputError
from napari_nodepredict.features.nuclear.colour import cut_at_green
from napari_nodepredict.features.settings import Limit, MeasureSettings

_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def within_limits(table: pd.DataFrame, limits: list[Limit]) -> Mask:
    """The rows that meet every condition."""
    kept = np.ones(len(table), bool)
    for limit in limits:
        if limit.feature not in table:
            raise InputError(
                f"The filter '{limit}' needs an IHC stain that measures it. Choose one, or remove "
                "the filter."
            )
        kept &= _COMPARISONS[limit.comparison](table[limit.feature].to_numpy(), limit.bound)
    return kept


def mark_included(table: pd.DataFrame, settings: MeasureSettings) -> pd.DataFrame:
    """Add `kept` (passes the filters, so it is scored) and `included` (is in the moments too)."""
    marked = table.assign(kept=within_limits(table, settings.limits))
    return marked.assign(included=in_architecture(marked) & ~table["on_edge"].to_numpy())


def in_architecture(table: pd.DataFrame) -> Mask:
    """The kept nuclei, and with IHC only the positive ones. A cut nucleus still fills its place."""
    kept = table["kept"].to_numpy()
    return kept & table["positive"].to_numpy() if "positive" in table else kept


def nuclear_distributions(table: pd.DataFrame) -> dict[str, Floats]:
    """The nine features of the included nuclei, with the hue circle cut at green."""
    included = table["included"].to_numpy()
    values = {feature: table[feature].to_numpy()[included] for feature in NUCLEAR_FEATURES}
    return values | {"hue": cut_at_green(values["hue"])}
