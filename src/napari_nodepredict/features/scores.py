"""Counts and IHC scores, for a whole region and for each area drawn on it."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
import shapely

from napari_nodepredict.features.ihc.grading import scores_from_counts
from napari_nodepredict.features.settings import MeasureSettings
from napari_nodepredict.geometry.raster import enclosed_area, holds

Scores = dict[str, Any]

SCORED_COLUMNS = ("kept", "included", "intensity")


class Columns(Protocol):
    """A table of nuclei, which may stay on disk and be read a column at a time."""

    def __getitem__(self, name: str, /) -> Any: ...

    def __contains__(self, name: str, /) -> bool: ...


def score_nuclei(table: Columns, settings: MeasureSettings) -> Scores:
    """Counts, which nuclei were scored, and with IHC the scores of the kept nuclei."""
    kept = np.asarray(table["kept"])
    scores: Scores = {
        "nuclei_found": len(kept),
        "nuclei_kept": int(kept.sum()),
        "nuclei_included": int(table["included"].sum()),
        "scored_nuclei": f"nuclei with {settings.filters}" if settings.filters else "all nuclei",
    }
    if "intensity" in table:
        scores |= scores_from_counts(np.bincount(np.asarray(table["intensity"])[kept], minlength=4))
    return scores


def score_areas(
    table: Columns,
    areas_um: Mapping[str, shapely.Geometry],
    analysed_um: shapely.Geometry,
    settings: MeasureSettings,
) -> dict[str, Scores]:
    """The scores of the nuclei whose centroids lie in each named area.

    Parameters
    ----------
    areas_um : mapping of name to geometry
        In slide µm, with shapely's x as the row.
    analysed_um : geometry
        Where nuclei were looked for. An area may reach beyond it, so each gets `analysed_mm2` and
        `analysed_percent`: the part of it that the scores speak for.
    settings : MeasureSettings
        Those that the table was made with.
    """
    y, x = np.asarray(table["y_um"]), np.asarray(table["x_um"])
    needed = {name: np.asarray(table[name]) for name in SCORED_COLUMNS if name in table}
    scores = {}
    for name, drawn in areas_um.items():
        area = enclosed_area(drawn)
        inside = holds(area, y, x)
        analysed = area.intersection(analysed_um).area
        scores[name] = {
            "analysed_mm2": analysed / 1e6,
            "analysed_percent": 100 * analysed / area.area if analysed else 0.0,
            **score_nuclei({column: values[inside] for column, values in needed.items()}, settings),
        }
    return scores
