"""Lookup tables over all colours, at six bits a channel so that they stay in the CPU's cache."""

from functools import cache

import numpy as np

from napari_nodepredict.arrays import Array, Rgb
from napari_nodepredict.compiled import kernel


@cache
def table_colours() -> Array:
    """The RGB colour at the middle of each table entry, as (64³, 3) floats from 0 to 255."""
    levels = np.arange(64, dtype=np.float32) * 4 + 1.5
    return np.stack(np.meshgrid(levels, levels, levels, indexing="ij"), axis=-1).reshape(-1, 3)


def look_up(table: Array, rgb: Rgb) -> Array:
    """The entry of a uint8 table for each colour of an array whose last axis is RGB."""
    channels = np.ascontiguousarray(rgb, dtype=np.uint8).reshape(-1)
    channels.flags.writeable = False  # One compiled signature, whether or not `rgb` is writeable.
    found = np.empty(rgb.shape[:-1], np.uint8)
    _look_up(table, channels, found.reshape(-1))
    return found


@kernel
def _look_up(table: Array, channels: Array, found: Array) -> None:
    for i in range(found.size):
        at = np.uint64(3 * i)
        red, green, blue = channels[at], channels[at + np.uint64(1)], channels[at + np.uint64(2)]
        found[i] = table[np.uint64((red >> 2) << 12 | (green >> 2) << 6 | blue >> 2)]
