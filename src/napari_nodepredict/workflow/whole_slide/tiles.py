"""One tile of a whole slide: the nuclei that are its own, each whole and measured."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
import pandas as pd

from napari_nodepredict.arrays import Array, Mask, Rgb
from napari_nodepredict.geometry.runs import Runs
from napari_nodepredict.nuclei.segmenter import MAX_NUCLEUS_UM
from napari_nodepredict.progress import Progress, silent
from napari_nodepredict.stain.adapt import adapt_stain
from napari_nodepredict.tiling import Box, tiles
from napari_nodepredict.tissue.mask import map_tissue
from napari_nodepredict.tissue.morphology import grown
from napari_nodepredict.tissue.scan import cells_inside
from napari_nodepredict.workflow.areas import Region
from napari_nodepredict.workflow.recipe import Recipe
from napari_nodepredict.workflow.tabulating import tabulate

TILE = 2048
_READ_SIDE = 512


@dataclass(frozen=True)
class TileResult:
    """A tile's nuclei, numbered from 1."""

    nuclei: pd.DataFrame
    spans: Array
    """Their runs of pixels on the view, as (row, first column, end column, label)."""


class Tiler:
    """Finds the tiles of a region that hold tissue, and analyses any of them on any thread."""

    def __init__(self, region: Region, recipe: Recipe, progress: Progress) -> None:
        self.region, self.view, self.recipe = region, region.view, recipe
        slide = self.view.slide
        self._stain = adapt_stain(recipe.chosen_stain(), slide)
        self._margin = math.ceil(MAX_NUCLEUS_UM / self.view.mpp) + 1
        found = map_tissue(slide, self._stain, progress)
        self.scan, self._cell = found.scan, found.scan.cell_um / self.view.mpp
        # Nuclei further from the tissue than a cell are dust, and are not sought.
        self._near_tissue = grown(found.tissue, 1)
        reach = region.geometry.buffer(found.scan.cell_um / min(slide.require_pixel_size()), 1)
        self._covered = self._near_tissue & cells_inside(reach, slide, found.scan)
        self.tiles = [tile for tile in tiles(region.box, TILE) if self._has_tissue(tile)]

    def analyze(self, tile: Box) -> TileResult:
        """Segment a tile with a margin, and measure the nuclei that no earlier tile touches."""
        view, recipe, outer = self.view, self.recipe, self._around_tissue(tile)
        found = recipe.chosen_segmenter().segment(
            view, outer, self._stain, silent, self._has_tissue
        )
        runs = found.runs.select(self.region.holds(found.runs.centres + outer[:2]))
        rgb = self._pixels_around(runs, outer)
        nuclei = tabulate(view, outer, rgb, runs, recipe, described=found.table).nuclei
        cells = ((runs.centres + outer[:2] + 0.5) / self._cell).astype(int)
        is_own = self._near_tissue[tuple(cells.clip(0, np.subtract(self._covered.shape, 1)).T)]
        is_own &= _first_seen_in(tile.relative_to(outer), runs)
        nuclei, runs = nuclei[is_own].reset_index(drop=True), runs.select(is_own)
        nuclei["label"] = np.arange(1, len(nuclei) + 1)
        owners = np.repeat(nuclei["label"].to_numpy(), np.diff(runs.first))
        spans = runs.spans + np.array([outer.top, outer.left, outer.left])
        return TileResult(nuclei, np.column_stack([spans, owners]).astype(np.int32))

    def _pixels_around(self, runs: Runs, box: Box) -> Rgb:
        """A box's pixels as far as measuring these nuclei may look. The rest is not decoded."""
        rgb, boxes = np.zeros((*box.shape, 3), np.uint8), runs.boxes + box[:2] * 2
        for part in tiles(box, _READ_SIDE):
            near = part.grown(self._margin)
            if ((boxes[:, :2] < near[2:]) & (boxes[:, 2:] > near[:2])).all(axis=1).any():
                rgb[part.relative_to(box).slices] = self.view.read(part)
        return rgb

    def _has_tissue(self, box: Box) -> bool:
        return bool(self._around_tissue(box).area)

    def _around_tissue(self, tile: Box) -> Box:
        """The part of a tile and its margin that holds the tissue's nuclei whole."""
        outer = tile.grown(self._margin).clipped(Box.of(self.view.shape))
        top, left, bottom, right = (int(edge / self._cell) for edge in outer)
        x, y, width, height = cv2.boundingRect(
            self._covered[top : bottom + 1, left : right + 1].astype(np.uint8)
        )
        edges = top + y, left + x, top + y + height, left + x + width
        tissue = Box(*(round(edge * self._cell) for edge in edges))
        return tissue.grown(self._margin if width else 0).clipped(outer)


def _first_seen_in(tile: Box, runs: Runs) -> Mask:
    """The nuclei with a pixel in `tile`, and none in a tile that comes before it."""
    row, start, end = runs.spans.T
    is_beside = (row >= tile.top) & (row < tile.bottom)
    is_earlier = (row < tile.top) | (is_beside & (start < tile.left))
    is_inside = is_beside & (start < tile.right) & (end > tile.left)
    earlier, inside = (np.logical_or.reduceat(x, runs.first[:-1]) for x in (is_earlier, is_inside))
    return inside & ~earlier
