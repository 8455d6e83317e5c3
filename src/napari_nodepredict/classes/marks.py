"""What a user says of single cells. Marks are points on the slide, so they outlast labels."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from napari_nodepredict.arrays import Array
from napari_nodepredict.settings import Settings

_SLACK_UM = 1.0


class Mark(Settings):
    """The class or the positivity of the cell at a point, in slide µm."""

    y_um: float
    x_um: float
    cell_class: str | None = None
    positive: bool | None = None


def marked_rows(nuclei: pd.DataFrame, marks: Sequence[Mark]) -> Array:
    """For each mark, the position of its nucleus in the table, or -1 if none lies there."""
    if not (len(nuclei) and marks):
        return np.full(len(marks), -1)
    from scipy.spatial import KDTree

    tree = KDTree(nuclei[["y_um", "x_um"]].to_numpy(), balanced_tree=False, compact_nodes=False)
    distances, rows = tree.query(
        [(x.y_um, x.x_um) for x in marks], range(1, min(len(nuclei), 4) + 1)
    )
    # In radii, so that the rim of a large nucleus is not given to a small one beside it.
    radii = distances / (nuclei["max_caliper_um"].to_numpy()[rows] / 2 + _SLACK_UM)
    best = np.arange(len(marks)), radii.argmin(axis=1)
    return np.where(radii[best] <= 1, rows[best], -1)
