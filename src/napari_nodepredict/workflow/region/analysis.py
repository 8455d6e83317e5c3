"""The analysis of one region of a slide: choose it, segment it, measure it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely

from napari_nodepredict.arrays import Array, Labels, Rgb
from napari_nodepredict.classes.marks import Mark
from napari_nodepredict.features.nuclear.architecture import Nests
from napari_nodepredict.features.selection import in_architecture
from napari_nodepredict.features.summary import summarise
from napari_nodepredict.geometry.labels import resample_labels
from napari_nodepredict.geometry.runs import Runs
from napari_nodepredict.nuclei.segmenter import Nuclei
from napari_nodepredict.progress import Progress, silent, stage
from napari_nodepredict.slides.slide import Slide
from napari_nodepredict.stain.adapt import adapt_stain
from napari_nodepredict.stain.settings import StainChoice, checked_stain
from napari_nodepredict.tiling import Box
from napari_nodepredict.tissue.groups import SPECIMEN, tissue_groups
from napari_nodepredict.tissue.hotspot import Hotspot, find_hotspot
from napari_nodepredict.workflow.areas import DRAWN, HOTSPOT, Region, region_on
from napari_nodepredict.workflow.recipe import Recipe
from napari_nodepredict.workflow.results import Analysis, refusal_of
from napari_nodepredict.workflow.tabulating import source_of, tabulate


@dataclass(frozen=True, eq=False)
class RegionAnalysis(Analysis):
    """A region's nuclei and all that was measured on them."""

    rgb: Rgb
    """The region's pixels, at the working resolution."""
    region_labels: Labels
    """The nuclei that were measured, on the grid of `rgb`."""
    runs: Runs
    nuclei: pd.DataFrame
    """A row per nucleus, in µm and slide coordinates."""
    measured: pd.DataFrame
    """What a cell classifier learns from."""
    is_ours: bool
    """Whether the recipe's segmenter found the nuclei."""

    @cached_property
    def labels(self) -> Labels:
        """The nuclei on the scan's own pixels: for `analyze_region`, in the shape of its input."""
        box = self.region.slide_box
        to_region = np.linalg.solve(self.region.to_slide_pixels, box.to_image)
        return resample_labels(self.region_labels, to_region, box.shape)

    @property
    def columns(self) -> pd.DataFrame:
        return self.nuclei

    @property
    def recipe_stamp(self) -> str:
        other_mpp = None if self.is_ours else self.region.view.mpp
        return self.recipe.measured_with(other_labels_mpp=other_mpp)

    def labels_in(self, box: Box) -> Array:
        return np.asarray(self.region_labels[box.relative_to(self.region.box).slices])

    def nests(self) -> Nests:
        """For pooling with other fields."""
        return _nests(self.region, self.runs, self.nuclei, self.recipe)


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
    recipe = recipe.with_stain(stain) if recipe else Recipe(stain=stain and checked_stain(stain))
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


class Search(NamedTuple):
    """A hotspot, the specimen to which its search was kept, and what its window covers."""

    hotspot: Hotspot
    specimen: shapely.Geometry | None
    scope: str


def search_hotspot(
    slide: Slide, recipe: Recipe, within: shapely.Geometry | None, progress: Progress = silent
) -> Search:
    """Find the most stained window `within` an area, or else of the slide's specimen."""
    stain = adapt_stain(recipe.chosen_stain(), slide)
    groups = {} if within is not None else tissue_groups(slide, stain, stage(progress, 0, 0.4))
    found = find_hotspot(
        *(slide, stain, recipe.hotspot),
        within=groups.get(SPECIMEN, within),
        network=recipe.tumour_network(),
        progress=stage(progress, 0.4, 1),
    )
    is_searched = found.survey is not None  # Else all of the area fits in the window.
    scope = HOTSPOT if is_searched else DRAWN
    if groups:
        scope = f"{HOTSPOT} of the {SPECIMEN}" if is_searched else SPECIMEN
    return Search(found, groups.get(SPECIMEN), scope)


def hotspot_region(
    slide: Slide, recipe: Recipe, within: shapely.Geometry | None, progress: Progress = silent
) -> Region:
    """The most stained window of a slide's specimen, as far as it lies `within` an area."""
    found, specimen, scope = search_hotspot(slide, recipe, within, progress)
    within = within if specimen is None else specimen
    area = found.geometry if within is None else found.geometry.intersection(within)
    return region_on(slide, area, recipe, scope=scope)


def segment_region(region: Region, recipe: Recipe, progress: Progress = silent) -> Nuclei:
    """The nuclei of a region, on its grid."""
    stain = adapt_stain(recipe.chosen_stain(), region.view.slide)
    segment = recipe.chosen_segmenter().segment
    nuclei = region.keep_inside(segment(region.view, region.box, stain, progress, region.is_near))
    _ = nuclei.labels  # They are painted now, so that the viewer's own thread does not have to.
    return nuclei


def analyze_nuclei(
    region: Region,
    nuclei: Nuclei,
    recipe: Recipe,
    progress: Progress = silent,
    *,
    is_ours: bool = True,
    marks: Sequence[Mark] = (),
    earlier: RegionAnalysis | None = None,
) -> RegionAnalysis:
    """Measure nuclei that lie on a region's grid, whoever found or corrected them.

    The pixels and the unchanged nuclei of an `earlier` analysis are used again where they hold.
    """
    view, box = region.view, region.box
    source = source_of(view, box, recipe)
    if earlier and source != source_of(earlier.region.view, earlier.region.box, earlier.recipe):
        earlier = None
    rgb = earlier.rgb if earlier else np.ascontiguousarray(view.read(box))
    runs = nuclei.runs
    tables = tabulate(
        *(view, box, rgb, runs, recipe),
        described=nuclei.table,
        earlier=(earlier.runs, earlier.measured) if earlier else None,
        marks=marks,
        progress=stage(progress, 0, 0.8),
    )
    nests = _nests(region, runs, tables.nuclei, recipe)
    measurement = summarise(
        tables.nuclei,
        [nests],
        recipe.measure,
        stage(progress, 0.8, 1),
        refusal=refusal_of(view.slide, recipe),
    )
    return RegionAnalysis(region, recipe, measurement, rgb, nuclei.labels, runs, *tables, is_ours)


def _nests(region: Region, runs: Runs, nuclei: pd.DataFrame, recipe: Recipe) -> Nests:
    nests = Nests(region.box, region.view.mpp, recipe.measure.closing_width_um)
    nests.add(runs.select(in_architecture(nuclei)).spans, region.box)
    return nests


def _analyze(region: Region, recipe: Recipe, progress: Progress) -> RegionAnalysis:
    nuclei = segment_region(region, recipe, stage(progress, 0, 0.7))
    return analyze_nuclei(region, nuclei, recipe, stage(progress, 0.7, 1))
