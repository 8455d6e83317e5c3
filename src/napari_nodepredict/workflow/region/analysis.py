"""The analysis of one region of a slide: choose it, segment it, measure it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import shapely

from napari_nodepredict.arrays import Array, Labels, Rgb
from napari_nodepredict.columns import MEASURED_WITH
from napari_nodepredict.features.region import RegionMeasurement, measure_region
from napari_nodepredict.features.scores import Scores, score_areas
from napari_nodepredict.geometry.labels import resample_labels
from napari_nodepredict.nuclei.segment import segment_box
from napari_nodepredict.progress import Progress, silent, stage
from napari_nodepredict.slides.slide import Slide
from napari_nodepredict.stain.adapt import adapt_stain
from napari_nodepredict.stain.settings import StainChoice, is_ihc
from napari_nodepredict.tissue.hotspot import find_hotspot, is_lymphocyte_rich
from napari_nodepredict.workflow.recipe import Recipe
from napari_nodepredict.workflow.region.areas import (
    DRAWN,
    HOTSPOT,
    Region,
    in_micrometres,
    region_on,
)


@dataclass(frozen=True, eq=False)
class RegionAnalysis:
    """A region's nuclei and all that was measured on them."""

    region: Region
    recipe: Recipe
    rgb: Rgb
    """The region's pixels, at the working resolution."""
    region_labels: Labels
    """The nuclei that were measured, on the grid of `rgb`."""
    measurement: RegionMeasurement

    @cached_property
    def labels(self) -> Labels:
        """The nuclei on the scan's own pixels: for `analyze_region`, in the shape of its input."""
        box = self.region.slide_box
        to_region = np.linalg.solve(self.region.to_slide_pixels, box.to_image)
        return resample_labels(self.region_labels, to_region, box.shape)

    @property
    def nuclei(self) -> pd.DataFrame:
        """A row per nucleus, in µm and slide coordinates."""
        return self.measurement.nuclei

    @property
    def summary(self) -> dict[str, float] | None:
        """The 44 moments, or None with too few nuclei: `measurement.problem` then says why."""
        return self.measurement.summary

    @property
    def is_lymphocyte_rich(self) -> bool:
        """Whether small nuclei dominate an H&E region, which then may not show tumour."""
        is_he = self.recipe.stain is not None and not is_ihc(self.recipe.stain)
        return is_he and is_lymphocyte_rich(self.nuclei["area_um2"].to_numpy(), self.recipe.hotspot)

    @property
    def looks_like_other_stain(self) -> bool:
        """Whether an H&E slide was analysed as IHC, or the reverse."""
        stain = self.recipe.stain
        return stain is not None and adapt_stain(stain, self.region.view.slide).looks_otherwise

    def score_areas(self, areas: Mapping[str, shapely.Geometry]) -> dict[str, Scores]:
        """Counts and IHC scores for each named area, given in slide pixels."""
        slide = self.region.view.slide
        areas_um = {name: in_micrometres(area, slide) for name, area in areas.items()}
        return score_areas(self.nuclei, areas_um, self.region.geometry_um, self.recipe.measure)

    def case_row(self) -> dict[str, Any]:
        """The region as a row of a case table: what it covers, its scores and its moments."""
        return {
            "covers": self.region.scope,
            "lymphocyte_rich": self.is_lymphocyte_rich,
            "looks_like_other_stain": self.looks_like_other_stain,
            **self.measurement.scores,
            **(self.summary or {}),
            MEASURED_WITH: self.recipe.measured_with(),
        }


def analyze_region(
    rgb: Array,
    *,
    mpp: float,
    stain: StainChoice | None = None,
    recipe: Recipe | None = None,
    progress: Progress = silent,
) -> RegionAnalysis:
    """Segment and measure all the nuclei of an image.

    Parameters
    ----------
    rgb : array
        A brightfield image. It is analysed at the recipe's working resolution.
    mpp : float
        Its pixel size in µm.
    stain : "he", "ihc" or StainModel
        Needed unless the recipe has one, which it then replaces.
    recipe : Recipe, optional
        All other settings.
    progress : callable, optional
        Called with the finished share and a message.

    Returns
    -------
    RegionAnalysis
        With `labels`, the `nuclei` table and the `summary` of 44 moments.
    """
    recipe = (recipe or Recipe()).with_stain(stain)
    return _analyze(region_on(Slide.from_arrays([rgb], mpp=mpp), None, recipe), recipe, progress)


def analyze_slide(
    slide: Slide,
    recipe: Recipe,
    *,
    region: shapely.Geometry | None = None,
    within: shapely.Geometry | None = None,
    progress: Progress = silent,
) -> RegionAnalysis:
    """Segment and measure the nuclei in a slide's hotspot, or in a given region.

    Parameters
    ----------
    slide : Slide
        From `open_slide`, with a pixel size.
    recipe : Recipe
        The stain and all settings.
    region : shapely geometry, optional
        Analyse this area, in (row, column) slide pixels, instead of the hotspot.
    within : shapely geometry, optional
        Seek the hotspot in this area only, and leave out the nuclei outside it.
    progress : callable, optional
        Called with the finished share and a message.
    """
    if region is not None:
        return _analyze(region_on(slide, region, recipe), recipe, progress)
    hotspot = hotspot_region(slide, recipe, within, stage(progress, 0, 0.3))
    return _analyze(hotspot, recipe, stage(progress, 0.3, 1))


def hotspot_region(
    slide: Slide, recipe: Recipe, within: shapely.Geometry | None, progress: Progress = silent
) -> Region:
    """The slide's most stained window, as far as it lies `within` an area."""
    stain = adapt_stain(recipe.chosen_stain(), slide)
    found = find_hotspot(slide, stain, recipe.hotspot, within=within, progress=progress)
    area = found.geometry if within is None else found.geometry.intersection(within)
    is_searched = found.survey is not None  # Else all of the area fits in the window.
    return region_on(slide, area, recipe, scope=HOTSPOT if is_searched else DRAWN)


def segment_region(region: Region, recipe: Recipe, progress: Progress = silent) -> Labels:
    """The nuclei of a region, on its grid."""
    stain = adapt_stain(recipe.chosen_stain(), region.view.slide)
    return region.keep_inside(
        segment_box(region.view, region.box, stain, recipe.watershed, progress)
    )


def analyze_labels(
    region: Region, labels: Labels, recipe: Recipe, progress: Progress = silent
) -> RegionAnalysis:
    """Measure given nuclei, such as corrected ones, that lie on a region's grid."""
    rgb = region.view.read(region.box)
    measurement = measure_region(
        rgb,
        labels,
        mpp=region.view.mpp,
        origin_um=region.origin_um,
        stain=adapt_stain(recipe.chosen_stain(), region.view.slide),
        settings=recipe.measure,
        ihc=recipe.ihc,
        progress=progress,
    )
    return RegionAnalysis(region, recipe, rgb, labels, measurement)


def _analyze(region: Region, recipe: Recipe, progress: Progress) -> RegionAnalysis:
    labels = segment_region(region, recipe, stage(progress, 0, 0.7))
    return analyze_labels(region, labels, recipe, stage(progress, 0.7, 1))
