"""The hottest spot: the round group of scored cells with the highest percent positive."""

from typing import Any

import cv2
import numpy as np
import pandas as pd

from napari_nodepredict.features.ihc.grading import INTERVAL, wilson_interval

HOTTEST_CELLS = 500

_CELL_UM = 16
_CANDIDATES = 48
_KEYS = ("percent_positive", *INTERVAL, "positive_count", "cells", "y_um", "x_um", "radius_um")


def hottest_spot(nuclei: pd.DataFrame | None) -> dict[str, Any]:
    """Its scores and place, named `hottest_…`. They are None with too few kept nuclei."""
    names = [f"hottest_{key}" for key in _KEYS]
    if nuclei is None or nuclei["kept"].sum() < HOTTEST_CELLS:
        return dict.fromkeys(names)
    kept = nuclei[nuclei["kept"]]
    places, is_positive = kept[["y_um", "x_um"]].to_numpy(), kept["intensity"].to_numpy() > 0
    y, x = np.ascontiguousarray(places.T)
    spots = []
    for centre in _candidates(places, is_positive):
        squares = (y - centre[0]) ** 2 + (x - centre[1]) ** 2
        reach = np.partition(squares, HOTTEST_CELLS - 1)[HOTTEST_CELLS - 1] + 1e-6
        inside = is_positive[squares <= reach]
        spots.append((inside.mean(), -reach, int(inside.sum()), len(inside), *centre.tolist()))
    share, reach, positive, count, *centre = max(spots)
    found = 100 * float(share), *wilson_interval(positive, count), positive, count, *centre
    return dict(zip(names, (*found, float(-reach) ** 0.5), strict=True))


def _candidates(places: np.ndarray, is_positive: np.ndarray) -> np.ndarray:
    """The middles of the most positive squares that are just large enough."""
    cells = (places // _CELL_UM).astype(int)
    corner = cells.min(axis=0)
    shape = tuple(np.ptp(cells, axis=0) + 1)
    flat = np.ravel_multi_index(tuple((cells - corner).T), shape)
    counts = np.dstack(
        [np.bincount(flat, x, np.prod(shape)).reshape(shape) for x in (None, is_positive)]
    ).astype(np.float32)
    occupied = np.unique(flat)
    shares, side = np.full(len(occupied), -1.0), 5
    while (shares < 0).any():
        sums = cv2.boxFilter(
            counts, -1, (side, side), normalize=False, borderType=cv2.BORDER_CONSTANT
        )
        total, positive = sums.reshape(-1, 2)[occupied].T
        shares = np.where((shares < 0) & (total >= HOTTEST_CELLS), positive / total.clip(1), shares)
        side = int(side * 1.2 + 1) | 1
    best = occupied[np.argsort(-shares, kind="stable")[:_CANDIDATES]]
    return (np.column_stack(np.unravel_index(best, shape)) + corner + 0.5) * _CELL_UM
