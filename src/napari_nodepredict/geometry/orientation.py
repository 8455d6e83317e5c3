"""The one of an image's eight turns and mirrorings that does not depend on how it was saved."""

from typing import NamedTuple, Self

import numpy as np

from napari_nodepredict.arrays import Array


class Orientation(NamedTuple):
    """Mirror the rows and the columns, and then swap them. By default, nothing."""

    flips_rows: bool = False
    flips_columns: bool = False
    swaps: bool = False

    @classmethod
    def of(cls, weights: Array) -> Self:
        """The one that puts the centre of weight below the middle, and less far to its right."""
        down, across = (
            weights.sum(axis=1 - axis, dtype=float) @ np.linspace(-1, 1, weights.shape[axis])
            for axis in (0, 1)
        )
        return cls(bool(down < 0), bool(across < 0), bool(abs(down) < abs(across)))

    def apply(self, image: Array) -> Array:
        """For an array whose first two axes are rows and columns."""
        flipped = self._flipped(image)
        return np.ascontiguousarray(flipped.swapaxes(0, 1) if self.swaps else flipped)

    def undo(self, image: Array) -> Array:
        return self._flipped(image.swapaxes(0, 1) if self.swaps else image)

    def _flipped(self, image: Array) -> Array:
        return image[:: -1 if self.flips_rows else 1, :: -1 if self.flips_columns else 1]
