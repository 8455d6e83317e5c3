"""How much of each cell is stained: estimated at low power, and confirmed where it matters.

Averaging dilutes small nuclei, so their pixels cannot simply be counted at low power. Blocks that
are read at full resolution teach what each low-power shade is worth on this slide, and what is
left over corrects the estimate around them.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from napari_nodepredict.arrays import Array, Floats, Mask
from napari_nodepredict.nuclei.segment import segment_box
from napari_nodepredict.nuclei.settings import WatershedSettings
from napari_nodepredict.progress import Progress
from napari_nodepredict.regions.scan import CELL, FINE_UM, STAINED_SHADES, Scan
from napari_nodepredict.regions.settings import HotspotSettings
from napari_nodepredict.slides.slide import Slide
from napari_nodepredict.stain.adapt import SlideStain
from napari_nodepredict.stain.settings import POSITIVE
from napari_nodepredict.tiling import Box, map_on_threads

BLOCK = 8
"""A block's side in cells: 256 pixels, as scanners' tiles mostly have."""

_LYMPHOCYTE_WEIGHT = 0.1  # Not 0, so that a slide with only small nuclei still has a hotspot.
_REACH_BLOCKS = 4.0
_FIRST_BLOCKS, _FIRST_PER_WINDOW, _FIRST_AT_MOST = 48, 5, 0.1


class Density:
    """The stained share of each `usable` cell: positive pixels, or on H&E the larger nuclei."""

    def __init__(
        self, slide: Slide, stain: SlideStain, settings: HotspotSettings, scan: Scan, usable: Mask
    ) -> None:
        self._view, self._stain, self._settings = slide.at(FINE_UM), stain, settings
        self._shades, self.cell_um, self.usable = scan.shades, scan.cell_um, usable
        self.filled = block_sums(usable.astype(np.uint8)) / BLOCK**2
        """The usable share of each block."""
        self.is_confirmed = np.zeros(self.filled.shape, bool)
        self.nuclear_um2 = np.zeros((*self.filled.shape, 2))
        """On H&E, the area of lymphocytes and of larger nuclei in each confirmed block."""
        self._exact = np.zeros(usable.shape, np.float32)

    def confirm_a_spread(self, progress: Progress) -> None:
        """Read blocks from all over the tissue, and those that look most stained."""
        blocks = np.flatnonzero(self.filled)
        window = (self._settings.window_mm * 1000 / self.cell_um / BLOCK) ** 2
        share = min(_FIRST_PER_WINDOW / window, _FIRST_AT_MOST)
        count = min(len(blocks), max(_FIRST_BLOCKS, round(share * len(blocks))))
        # One from each stretch of the tissue, so that no part is missed and no pattern is followed.
        places = (np.arange(count) + np.random.default_rng(0).random(count)) / max(count, 1)
        seeming = block_sums(self._weighted(STAINED_SHADES)).ravel()[blocks]
        strongest = np.argsort(seeming, kind="stable")[-_FIRST_BLOCKS // 4 :]
        self.confirm(blocks[np.union1d((places * len(blocks)).astype(int), strongest)], progress)

    def confirm(self, blocks: Sequence[int] | Array, progress: Progress) -> None:
        """Read these blocks, given by flat index, at full resolution."""
        list(map_on_threads(self._measure, list(blocks), progress, "Checking at full resolution"))

    def estimate(self) -> tuple[Floats, float]:
        """The share of each cell, and how far off a block that was not read typically is."""
        known = self.in_cells(self.is_confirmed) & self.usable
        shades, exact = self._shades[known] / 255, self._exact[known]
        # A shade that was hardly seen keeps its face value.
        scatter = shades.T @ shades + 0.01 * np.eye(len(STAINED_SHADES))
        shift = np.linalg.solve(scatter, shades.T @ (exact - shades @ STAINED_SHADES))
        shares = self._weighted(STAINED_SHADES + shift)
        missed = block_sums(np.where(known, self._exact - shares, 0)) / BLOCK**2
        read = self.filled * self.is_confirmed
        # Far from any confirmed block the correction fades, as if half a block there had none.
        fading = 0.5 / (2 * np.pi * _REACH_BLOCKS**2)
        correction = _spread(missed) / (_spread(read) + fading)
        shares += self.in_cells(correction.astype(np.float32)) * self.usable
        shares[known] = exact
        return shares, float(np.sqrt((missed**2).sum() / max((read**2).sum(), 1e-9)))

    def in_cells(self, per_block: Array) -> Array:
        """A map of blocks as a map of cells."""
        rows, columns = self.usable.shape
        return per_block.repeat(BLOCK, axis=1)[:, :columns].repeat(BLOCK, axis=0)[:rows]

    def _weighted(self, worth: Array) -> Floats:
        weights = (worth / 255).astype(np.float32)
        return np.einsum("ijk,k->ij", self._shades, weights) * self.usable

    def _measure(self, index: int) -> None:
        row, column = divmod(int(index), self.filled.shape[1])
        cells = Box(*(BLOCK * edge for edge in (row, column, row + 1, column + 1)))
        cells = cells.clipped(Box.of(self.usable.shape))
        box = Box(*(CELL * edge for edge in cells))
        if self._stain.is_ihc:
            stained = self._stain.classify(self._view.read(box)) == POSITIVE
        else:
            labels = segment_box(self._view, box, self._stain, WatershedSettings())
            areas = np.bincount(labels.ravel()) * self._view.mpp**2
            areas[0] = 0
            is_large = areas > self._settings.lymphocyte_area_um2
            self.nuclear_um2[row, column] = areas[~is_large].sum(), areas[is_large].sum()
            stained = np.where(is_large, 1, _LYMPHOCYTE_WEIGHT * (areas > 0))[labels]
        shrunk = cv2.resize(
            stained.astype(np.float32), cells.shape[::-1], interpolation=cv2.INTER_AREA
        )
        self._exact[cells.slices], self.is_confirmed[row, column] = shrunk, True


def block_sums(cells: Array) -> Floats:
    """The sum over each block of a map of cells."""
    rows, columns = (-side % BLOCK for side in cells.shape)
    whole = np.pad(cells.astype(np.float32, copy=False), ((0, rows), (0, columns)))
    shrunk = cv2.resize(whole, None, fx=1 / BLOCK, fy=1 / BLOCK, interpolation=cv2.INTER_AREA)
    return shrunk * BLOCK**2


def _spread(blocks: Floats) -> Floats:
    return cv2.GaussianBlur(blocks, (0, 0), _REACH_BLOCKS, borderType=cv2.BORDER_CONSTANT)
