"""Counts and IHC scores, for a whole region and for each area drawn on it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import shapely

from napari_nodepredict.features.ihc.grading import ihc_scores
from napari_nodepredict.features.settings import MeasureSettings
from napari_nodepredict.geometry.raster import enclosed_area

Scores = dict[str, Any]


def score_nuclei(table: pd.DataFrame, settings: MeasureSettings) -> Scores:
    """Counts, which nuclei were scored, and with IHC the scores of the kept nuclei."""
    kept = table["kept"].to_numpy()
    scores: Scores = {
        "nuclei_found": len(table),
        "nuclei_kept": int(kept.sum()),
        "nuclei_included": int(table["included"].sum()),
        "scored_nuclei": f"nuclei with {settings.filters}" if settings.filters else "all nuclei",
    }
    return scores | ihc_scores(table[["intensity"]][kept]) if "intensity" in table else scores


def score_areas(
    table: pd.DataFrame,
    areas_um: Mapping[str, shapely.Geometry],
    analysed_um: shapely.Geometry,
    settings: MeasureSettings,
) -> dict[str, Scores]:
    """The scores of the nuclei whose centroids lie in each named area.

    Parameters
    ----------
    table : DataFrame
        The `nuclei` of a `RegionMeasurement`.
    areas_um : mapping of name to geometry
        In slide µm, with shapely's x as the row.
    analysed_um : geometry
        Where nuclei were looked for. An area may reach beyond it, so each gets `analysed_mm2` and
        `analysed_percent`: the part of it that the scores speak for.
    settings : MeasureSettings
        Those that the table was made with.
    """
    y, x = table["y_um"].to_numpy(), table["x_um"].to_numpy()
    needed = table[table.columns.intersection(["kept", "included", "intensity"])]
    scores = {}
    for name, drawn in areas_um.items():
        area = enclosed_area(drawn)
        top, left, bottom, right = area.bounds
        near = np.flatnonzero((y >= top) & (y <= bottom) & (x >= left) & (x <= right))
        shapely.prepare(area)
        # The nudge gives a centroid on the border of two areas to exactly one of them.
        inside = near[shapely.contains_xy(area, y[near] + 1e-6, x[near] + 1e-7)]
        analysed = area.intersection(analysed_um).area
        scores[name] = {
            "analysed_mm2": analysed / 1e6,
            "analysed_percent": 100 * analysed / area.area if analysed else 0.0,
            **score_nuclei(needed.iloc[inside], settings),
        }
    return scores
