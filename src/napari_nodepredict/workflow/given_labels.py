"""The analysis of labels as the user has them: corrected, painted, or from another program."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import shapely

from napari_nodepredict.arrays import Array, Floats
from napari_nodepredict.columns import MEASURED_WITH
from napari_nodepredict.features.region import measure_region
from napari_nodepredict.progress import Progress, silent
from napari_nodepredict.slides.slide import Slide
from napari_nodepredict.stain.adapt import adapt_stain
from napari_nodepredict.workflow.areas import Region, place_labels
from napari_nodepredict.workflow.recipe import Recipe
from napari_nodepredict.workflow.region import RegionAnalysis

LABELLED = "labelled area"


@dataclass(frozen=True, eq=False)
class Measured(RegionAnalysis):
    """An analysis that knows whether our watershed found its nuclei."""

    is_ours: bool

    def case_row(self) -> dict[str, Any]:
        other_mpp = None if self.is_ours else self.region.view.mpp
        measured_with = self.recipe.measured_with(other_labels_mpp=other_mpp)
        return super().case_row() | {MEASURED_WITH: measured_with}

    def score_table(self, areas: Mapping[str, shapely.Geometry]) -> pd.DataFrame:
        """A row of scores for the whole region, then for each named area in slide pixels."""
        whole = {"analysed_mm2": self.region.geometry_um.area / 1e6, "analysed_percent": 100.0}
        rows = [(self.region.scope, whole | self.measurement.scores)]
        rows += self.score_areas(areas).items()
        return pd.DataFrame([{"covers": name, **scores} for name, scores in rows])


def measure_given_labels(
    slide: Slide,
    labels: Array,
    to_slide_pixels: Floats,
    recipe: Recipe,
    *,
    is_ours: bool = False,
    scope: str | None = None,
    geometry: shapely.Geometry | None = None,
    earlier: Measured | None = None,
    progress: Progress = silent,
) -> Measured:
    """Measure labels that lie anywhere on a slide, at their own resolution.

    Parameters
    ----------
    to_slide_pixels : (3, 3) array
        The matrix from the labels' pixels to the slide's.
    recipe : Recipe
        Without a stain, there are no IHC columns.
    is_ours : bool
        Whether our watershed made the labels, with this recipe.
    scope, geometry : optional
        What was segmented, in words and in slide pixels. By default, all that the labels span.
    earlier : Measured, optional
        An earlier result, whose pixels and unchanged nuclei are used again where they still hold.
        If nothing has changed, it is itself the result.
    """
    region, placed = place_labels(slide, labels, to_slide_pixels, LABELLED)
    region = replace(region, scope=scope or region.scope, geometry=geometry or region.geometry)
    if earlier and _grid(earlier.region) != _grid(region):
        earlier = None
    rgb = earlier.rgb if earlier else np.ascontiguousarray(region.view.read(region.box))
    measurement = measure_region(
        rgb,
        placed,
        mpp=region.view.mpp,
        origin_um=region.origin_um,
        stain=adapt_stain(recipe.stain, slide) if recipe.stain else None,
        settings=recipe.measure,
        ihc=recipe.ihc,
        earlier=earlier.measurement if earlier and earlier.recipe.stain == recipe.stain else None,
        progress=progress,
    )
    measured = Measured(region, recipe, rgb, placed, measurement, is_ours)
    return earlier if earlier and _are_alike(earlier, measured) else measured


def _grid(region: Region) -> tuple[object, ...]:
    return region.view.slide, region.view.mpp, region.box


def _are_alike(old: Measured, new: Measured) -> bool:
    before, after = (
        (x.recipe, x.is_ours, x.region.scope, x.region.geometry, id(x.region_labels))
        for x in (old, new)
    )
    return before == after and old.nuclei.equals(new.nuclei)
