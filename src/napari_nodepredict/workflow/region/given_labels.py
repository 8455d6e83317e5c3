"""The analysis of labels as the user has them: corrected, painted, or from another program."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import shapely

from napari_nodepredict.arrays import Array, Floats, Outline
from napari_nodepredict.columns import MEASURED_WITH
from napari_nodepredict.errors import InputError
from napari_nodepredict.features.cytology.measure import measure_label_outlines
from napari_nodepredict.features.region import measure_region
from napari_nodepredict.geometry.outlines import box_around, untangled
from napari_nodepredict.geometry.raster import rasterize_labels
from napari_nodepredict.geometry.runs import find_runs
from napari_nodepredict.progress import Progress, silent
from napari_nodepredict.slides.slide import Slide
from napari_nodepredict.stain.adapt import adapt_stain
from napari_nodepredict.tiling import Box, refuse_large_region
from napari_nodepredict.workflow.recipe import Recipe
from napari_nodepredict.workflow.region.analysis import RegionAnalysis
from napari_nodepredict.workflow.region.areas import Region, place_labels

LABELLED = "labelled area"


@dataclass(frozen=True, eq=False)
class Measured(RegionAnalysis):
    """An analysis that knows whether our watershed found its nuclei."""

    is_ours: bool

    def case_row(self) -> dict[str, Any]:
        other_mpp = None if self.is_ours else self.region.view.mpp
        measured_with = self.recipe.measured_with(other_labels_mpp=other_mpp)
        return super().case_row() | {MEASURED_WITH: measured_with}

    def cytology(self, progress: Progress = silent) -> pd.DataFrame:
        """The ten cytology features of the same nuclei, in slide coordinates."""
        labels, known = self.region_labels, np.append(np.uint8(0), self.nuclei["label"])
        is_sparse = known[-1] > np.iinfo(np.int32).max
        numbered: Array = np.searchsorted(known, labels) if is_sparse else np.asarray(labels)
        table = measure_label_outlines(
            self.rgb, numbered, mpp=self.region.view.mpp, progress=progress
        )
        table[["y_um", "x_um"]] += np.array(self.region.origin_um)
        return table.assign(label=known[table["label"]]) if is_sparse else table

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
    if region.geometry.area < 0.99 * labels.size * abs(np.linalg.det(to_slide_pixels)):
        _refuse_strays(labels, placed, slide)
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


def measure_given_outlines(
    slide: Slide, outlines: Sequence[Outline], recipe: Recipe, progress: Progress = silent
) -> Measured:
    """Measure outlines in slide pixels as labels 1, 2, …. Where they overlap, the later wins."""
    box = box_around(np.vstack(outlines)).grown(2).clipped(Box.of(slide.shape))
    if not box.area:
        raise InputError(f"The shapes lie off '{slide.name}'. Choose the image they were drawn on.")
    refuse_large_region(box)
    polygons = [shapely.Polygon(untangled(x) if len(x) > 2 else None) for x in outlines]
    labels = rasterize_labels(polygons, box)
    return measure_given_labels(
        slide, labels, box.to_image, recipe, scope="outlined nuclei", progress=progress
    )


def _refuse_strays(labels: Array, placed: Array, slide: Slide) -> None:
    """Many nuclei off the image mean a wrong scale, and all the others would be measured wrong."""
    given, left = (len(find_runs(np.asarray(each)).labels) for each in (labels, placed))
    if left < 0.9 * given:
        raise InputError(
            f"{given - left:,} of the {given:,} nuclei lie off '{slide.name}'. "
            "Give the labels the scale and position of their image."
        )


def _grid(region: Region) -> tuple[object, ...]:
    return region.view.slide, region.view.mpp, region.box


def _are_alike(old: Measured, new: Measured) -> bool:
    before, after = (
        (x.recipe, x.is_ours, x.region.scope, x.region.geometry, id(x.region_labels))
        for x in (old, new)
    )
    return before == after and old.nuclei.equals(new.nuclei)
