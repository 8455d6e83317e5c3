"""One tile of a whole slide: the nuclei that are its own, each whole and measured."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
import shapely

from napari_nodepredict.arrays import Array, Floats, Mask
from napari_nodepredict.features.ihc.grading import grade
from napari_nodepredict.features.measure import measure_runs
from napari_nodepredict.features.nuclear.architecture import sample_architecture
from napari_nodepredict.features.selection import (
    in_architecture,
    mark_included,
    nuclear_distributions,
)
from napari_nodepredict.geometry.runs import Runs, find_runs
from napari_nodepredict.nuclei.segment import MAX_NUCLEUS_UM, segment_box
from napari_nodepredict.progress import Progress
from napari_nodepredict.slides.slide import Slide
from napari_nodepredict.stain.adapt import adapt_stain
from napari_nodepredict.tiling import Box, tiles
from napari_nodepredict.tissue.mask import find_artefacts, find_tissue
from napari_nodepredict.tissue.scan import cells_inside, scan_slide
from napari_nodepredict.workflow.recipe import Recipe
from napari_nodepredict.workflow.region.areas import in_micrometres

TILE = 2048


@dataclass(frozen=True)
class TileResult:
    """A tile's nuclei, numbered from 1."""

    nuclei: pd.DataFrame
    spans: Array
    """Their runs of pixels on the view, as (row, first column, end column, label)."""
    distributions: dict[str, Floats]


class Tiler:
    """Finds the tiles that hold tissue, and analyses any of them on any thread."""

    def __init__(
        self, slide: Slide, recipe: Recipe, within: shapely.Geometry | None, progress: Progress
    ) -> None:
        self.view, self._recipe = slide.at(recipe.resolution_um), recipe
        self._stain = adapt_stain(recipe.chosen_stain(), slide)
        self._margin = math.ceil(MAX_NUCLEUS_UM / self.view.mpp) + 1
        self._within_wkb = None if within is None else in_micrometres(within, slide).wkb
        self.corner_um = np.subtract(self.view.origin_um, self.view.mpp / 2)
        scan = scan_slide(slide, self._stain, progress)
        self._cell_um, self._artefacts = scan.cell_um, find_artefacts(scan)
        covered = find_tissue(scan)
        if within is not None:
            covered &= cells_inside(within, slide, scan)
        cell_mm2 = (scan.cell_um / 1000) ** 2
        self.tissue_mm2 = float((covered & ~self._artefacts).sum() * cell_mm2)
        self.artefact_mm2 = float((covered & self._artefacts).sum() * cell_mm2)
        self.tiles = [
            tile for tile in tiles(Box.of(self.view.shape), TILE) if self._meets(tile, covered)
        ]

    def analyze(self, tile: Box) -> TileResult:
        """Segment a tile with a margin, and measure the nuclei that no earlier tile touches."""
        view, recipe = self.view, self._recipe
        outer = tile.grown(self._margin).clipped(Box.of(view.shape))
        runs = find_runs(segment_box(view, outer, self._stain, recipe.watershed))
        runs = runs.select(_first_seen_in(tile.relative_to(outer), runs))
        y_um, x_um = np.add(view.origin_um, np.multiply(outer[:2], view.mpp))
        nuclei = measure_runs(view.read(outer), runs, view.mpp, (y_um, x_um), self._stain)
        if self._within_wkb is not None:
            # A copy for this thread, since shapely prepares a geometry in place.
            area = shapely.from_wkb(self._within_wkb)
            inside = shapely.contains_xy(area, nuclei["y_um"].to_numpy(), nuclei["x_um"].to_numpy())
            nuclei, runs = nuclei[inside], runs.select(inside)
        if self._stain.is_ihc:
            nuclei = grade(nuclei, recipe.ihc)
        nuclei = self._without_artefacts(mark_included(nuclei, recipe.measure))
        nuclei["label"] = np.arange(1, len(nuclei) + 1)

        distributions = nuclear_distributions(nuclei) | sample_architecture(
            runs.select(in_architecture(nuclei)),
            int(nuclei["included"].sum()),
            mpp=view.mpp,
            settings=recipe.measure,
        )
        owners = np.repeat(nuclei["label"].to_numpy(), np.diff(runs.first))
        spans = np.column_stack(
            [runs.spans + np.array([outer.top, outer.left, outer.left]), owners]
        )
        return TileResult(nuclei, spans, distributions)

    def _meets(self, tile: Box, cells: Mask) -> bool:
        reach = np.array(tile.grown(self._margin)) * self.view.mpp / self._cell_um
        top, left, bottom, right = reach.astype(int).clip(0)
        return bool(cells[top : bottom + 1, left : right + 1].any())

    def _without_artefacts(self, nuclei: pd.DataFrame) -> pd.DataFrame:
        places = (nuclei[["y_um", "x_um"]].to_numpy() - self.corner_um) // self._cell_um
        cells = np.minimum(places.astype(int), np.subtract(self._artefacts.shape, 1))
        covered = self._artefacts[tuple(cells.T)]
        return nuclei.assign(
            kept=nuclei["kept"] & ~covered,
            included=nuclei["included"] & ~covered,
            on_artefact=covered,
        )


def _first_seen_in(tile: Box, runs: Runs) -> Mask:
    """The nuclei with a pixel in `tile`, and none in a tile that comes before it."""
    row, start, end = runs.spans.T
    is_beside = (row >= tile.top) & (row < tile.bottom)
    is_earlier = (row < tile.top) | (is_beside & (start < tile.left))
    is_inside = is_beside & (start < tile.right) & (end > tile.left)
    earlier, inside = (np.logical_or.reduceat(x, runs.first[:-1]) for x in (is_earlier, is_inside))
    return inside & ~earlier
