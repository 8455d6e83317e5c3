"""From what the network saw of each nucleus to its class."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from napari_nodepredict.arrays import Floats
from napari_nodepredict.classes.marks import Mark, marked_rows
from napari_nodepredict.classes.settings import CellClassifier
from napari_nodepredict.columns import CELL_CLASS, CELL_CLASSES, STROMA
from napari_nodepredict.errors import InputError
from napari_nodepredict.nuclei.network.segment import PROBABILITIES

CLASS_PROBABILITY = "class_probability"

_LOGARITHMS = {*PROBABILITIES, "area_um2", "aspect_ratio"}
_FLOOR = 0.01


def inputs_of(measured: pd.DataFrame, columns: Sequence[str]) -> Floats:
    """What a classifier reads of each nucleus."""
    values = np.nan_to_num(measured[list(columns)].to_numpy(float))
    is_logarithm = np.array([name in _LOGARITHMS for name in columns])
    values[:, is_logarithm] = np.log(values[:, is_logarithm] + _FLOOR)
    return values


def probabilities(inputs: Floats, weights: Floats) -> Floats:
    """Of each class, for each nucleus."""
    scores = inputs @ weights[:, :-1].T + weights[:, -1]
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def classify(
    measured: pd.DataFrame, classifier: CellClassifier | None, network: str
) -> pd.DataFrame:
    """Each nucleus's `cell_class`, and its `class_probability`."""
    names: Sequence[str] = CELL_CLASSES
    if classifier is None:
        likely = measured[PROBABILITIES].to_numpy(float)
        # An outline on bare glass, which the network does not look at, is no tumour cell.
        likely = np.where(np.isnan(likely), [(1 + (x == STROMA)) / 4 for x in names], likely)
    elif classifier.network != network:
        raise InputError(
            "The cell classifier was taught with another network. Train it again from its marks, "
            "or remove it from the recipe."
        )
    else:
        names, weights = classifier.classes, np.array(classifier.weights)
        likely = probabilities(
            inputs_of(measured.reindex(columns=classifier.columns), classifier.columns), weights
        )
    found = pd.Categorical.from_codes(likely.argmax(axis=1), pd.Index(names, dtype="str"))
    return pd.DataFrame({CELL_CLASS: found, CLASS_PROBABILITY: likely.max(axis=1)}, measured.index)


def overrule(table: pd.DataFrame, marks: Sequence[Mark]) -> pd.DataFrame:
    """The table with the user's word on single cells, and `overruled`. Later marks win."""
    table = table.assign(overruled=False)
    for row, mark in zip(marked_rows(table, marks), marks, strict=True):
        if row < 0:
            continue
        at = table.index[row]
        if mark.cell_class is not None and CELL_CLASS in table:
            if mark.cell_class not in table[CELL_CLASS].cat.categories:
                table[CELL_CLASS] = table[CELL_CLASS].cat.add_categories(mark.cell_class)
            table.loc[at, [CELL_CLASS, CLASS_PROBABILITY, "overruled"]] = mark.cell_class, 1.0, True
        if mark.positive is not None and "positive" in table:
            grade = max(table.at[at, "intensity"], 1) * mark.positive
            table.loc[at, ["positive", "intensity", "overruled"]] = mark.positive, grade, True
    return table
