"""A batch of nuclei, with what several features' formulas share. Each part is worked out once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from napari_nodepredict.arrays import Array, Floats, Mask, Rgb
from napari_nodepredict.features.nuclear.colour import gather_colours, measure_colour
from napari_nodepredict.features.nuclear.shape import measure_geometry
from napari_nodepredict.geometry.runs import Runs
from napari_nodepredict.stain.adapt import SlideStain
from napari_nodepredict.stain.settings import POSITIVE, StainModel


@dataclass(frozen=True, eq=False)
class Batch:
    """Lengths here are in pixels."""

    rgb: Rgb
    runs: Runs
    mpp: float
    stain: SlideStain | None

    @cached_property
    def pixels(self) -> Array:
        """(pixels, 3): the colours of one nucleus after another."""
        return gather_colours(self.rgb, self.runs.spans)

    @cached_property
    def colour(self) -> Array:
        return measure_colour(self.pixels, self.runs.areas)

    @cached_property
    def shape(self) -> Array:
        return measure_geometry(self.runs)

    @property
    def circle_perimeter(self) -> Floats:
        return np.sqrt(4 * np.pi * self.shape["area"])

    @property
    def perimeter(self) -> Floats:
        """No outline is shorter than a circle's. Estimates from a handful of pixels can be."""
        return np.maximum(self.shape["perimeter"], self.circle_perimeter)

    @property
    def dab(self) -> Floats | None:
        return self.mean(self.stain.dab(self.pixels)) if self.stain and self.stain.is_ihc else None

    @property
    def positive_percent(self) -> Floats | None:
        """The share of the pixels that a trained classifier calls positive."""
        if not (self.stain and self.stain.is_ihc and isinstance(self.stain.choice, StainModel)):
            return None
        return 100 * self.mean(self.stain.classify(self.pixels) == POSITIVE)

    def mean(self, values: Array) -> Floats:
        """Each nucleus's mean of values that follow `pixels`."""
        areas = self.runs.areas
        return np.add.reduceat(values, areas.cumsum() - areas, dtype=float) / areas

    def each(self, measure: Callable[[Mask, Rgb], float]) -> Floats:
        """The ordinary, slower route: a function of a nucleus's mask and colours in its box."""
        found = np.empty(len(self.runs.labels))
        for i, (top, left, bottom, right) in enumerate(self.runs.boxes):
            mask = np.zeros((bottom - top, right - left), bool)
            for row, start, end in self.runs.spans[self.runs.first[i] : self.runs.first[i + 1]]:
                mask[row - top, start - left : end - left] = True
            found[i] = measure(mask, self.rgb[top:bottom, left:right])
        return found
