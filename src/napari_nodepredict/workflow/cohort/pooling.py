"""Several fields or cores of one case, pooled nucleus by nucleus."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd
import shapely
from shapely.affinity import translate

from napari_nodepredict.columns import MEASURED_WITH
from napari_nodepredict.features.nuclear.architecture import Nests
from napari_nodepredict.features.scores import BESIDE_UM, lymphocyte_densities, scored_columns
from napari_nodepredict.features.summary import Measurement, summarise
from napari_nodepredict.workflow.areas import HOTSPOT, in_micrometres
from napari_nodepredict.workflow.recipe import Recipe
from napari_nodepredict.workflow.region.analysis import RegionAnalysis
from napari_nodepredict.workflow.results import refusal_of


@dataclass(frozen=True, eq=False)
class Field:
    """What pooling needs of an analysis, without its pixels."""

    row: dict[str, Any]
    measurement: Measurement
    nuclei: pd.DataFrame
    nests: Nests
    analysed_um: shapely.Geometry
    tumour_um: shapely.Geometry
    refusal: str | None

    @classmethod
    def of(cls, analysis: RegionAnalysis, row: dict[str, Any]) -> Self:
        slide = analysis.region.view.slide
        tumour = in_micrometres(shapely.union_all([*analysis.tumour_areas.values()]), slide)
        return cls(
            *(row, analysis.measurement, analysis.nuclei, analysis.nests()),
            *(analysis.region.geometry_um, tumour, refusal_of(slide, analysis.recipe)),
        )


def pool(fields: Sequence[Field], recipe: Recipe) -> tuple[dict[str, Any], Measurement]:
    """The row and the measurement of all their nuclei together."""
    nuclei = pd.concat([x.nuclei for x in fields if len(x.nuclei)] or [fields[0].nuclei])
    nests, rows = [field.nests for field in fields], [field.row for field in fields]
    found = summarise(
        nuclei.reset_index(drop=True), nests, recipe.measure, refusal=fields[0].refusal
    )
    own = {*fields[0].measurement.descriptives, *(fields[0].measurement.summary or ())}
    row = {name: _combined(name, rows) for name in rows[0] if name not in own}
    hottest = max(rows, key=lambda x: x.get("hottest_percent_positive") or -1)
    row |= {x: None if found.scores["no_score"] else hottest[x] for x in row if "hottest_" in x}
    row |= found.scores | _lymphocytes(fields) | found.descriptives | (found.summary or {})
    has_hotspot = any(HOTSPOT in x["covers"] for x in rows)
    return row | {"covers": "pooled hotspots" if has_hotspot else "pooled regions"}, found


def _combined(name: str, rows: Sequence[dict[str, Any]]) -> Any:
    values = [row[name] for row in rows if row.get(name) is not None]
    if name == MEASURED_WITH:
        return max(values, key=len)  # That of a coarse scan says so.
    if name.endswith("_mm2"):
        return sum(values)
    return max(values, default=None)  # Whether any is flagged, and the coarsest scan.


def _lymphocytes(fields: Sequence[Field]) -> dict[str, Any]:
    """The densities of the fields laid in a row, too far apart to be beside each other."""
    tables, tumours, analysed, shift = [], [], [], 0.0
    for field in fields:
        table = scored_columns(field.nuclei)
        tables.append(table.assign(y_um=table["y_um"] + shift))
        tumours.append(translate(field.tumour_um, shift))
        analysed.append(translate(field.analysed_um, shift))
        shift += field.analysed_um.bounds[2] + 2 * BESIDE_UM
    nuclei = pd.concat([x for x in tables if len(x)] or tables[:1], ignore_index=True)
    return lymphocyte_densities(nuclei, shapely.union_all(tumours), shapely.union_all(analysed))
