"""The two architectural features: contact measures on the nests that closing the nuclei forms.

Masks hold one bit per pixel, column 64 w + b being bit b of word w. A whole region is then closed
quickly enough to follow every correction.
"""

import math

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros

from napari_nodepredict.arrays import Array, Floats
from napari_nodepredict.columns import ARCHITECTURE_FEATURES
from napari_nodepredict.compiled import kernel
from napari_nodepredict.features.nuclear.shape import depth_below_edge
from napari_nodepredict.features.settings import MeasureSettings
from napari_nodepredict.geometry.runs import Runs
from napari_nodepredict.progress import Progress, silent
from napari_nodepredict.tiling import map_on_threads

_ALL, _ONE, _LAST_BIT = np.uint64(2**64 - 1), np.uint64(1), np.uint64(63)
_BATCH = 2**14
_STRIP_ROWS = 256


def sample_architecture(
    runs: Runs, count: int, *, mpp: float, settings: MeasureSettings, progress: Progress = silent
) -> dict[str, Floats]:
    """Radial and line contact in µm at `count` random points of the closed mask.

    The points are the first of a seeded sequence over the whole image that hit the mask, so
    correcting one nucleus leaves nearly all of them where they were.
    """
    contacts: list[Floats] = [np.empty((0, 2))]
    if count and len(runs.labels):
        closed, margin = close_gaps(runs, settings.closing_width_um / mpp)
        points = _random_points(closed, margin, runs.shape, count, settings.seed)
        batches = [points[start : start + _BATCH] for start in range(0, count, _BATCH)]
        contacts += map_on_threads(
            lambda batch: _contacts(closed, batch), batches, progress, "Sampling the architecture"
        )
    return dict(zip(ARCHITECTURE_FEATURES, np.concatenate(contacts).T * mpp, strict=True))


def close_gaps(runs: Runs, width_px: float) -> tuple[Array, int]:
    """The bits of the mask closed with a disc, and the empty margin that they have all round."""
    radius = width_px / 2
    reach = int(radius)
    half_widths = np.sqrt(radius**2 - np.arange(reach + 1) ** 2).astype(np.int64)
    margin = reach + 1
    rows, columns = (side + 2 * margin for side in runs.shape)
    mask = np.zeros((rows, -(-columns // 64)), np.uint64)
    _paint(mask, runs.spans, margin)

    def close_strip(top: int) -> Array:
        start = max(top - 2 * reach, 0)
        strip = mask[start : top + _STRIP_ROWS + 2 * reach]
        closed = ~_dilated(~_dilated(strip, half_widths), half_widths)
        return closed[top - start :][:_STRIP_ROWS]

    return np.vstack(list(map_on_threads(close_strip, range(0, rows, _STRIP_ROWS)))), margin


def _dilated(mask: Array, half_widths: Array) -> Array:
    """Dilate with a disc: widen the mask step by step, and lay it over the rows that need it."""
    wide, grown = mask.copy(), np.zeros_like(mask)
    _dilate(wide.ravel(), mask.flatten(), grown.ravel(), mask.shape[1], half_widths)
    return grown


def _random_points(
    closed: Array, margin: int, shape: tuple[int, int], count: int, seed: int
) -> Floats:
    """(count, 3): row and column in the mask, and a direction in half turns."""
    random = np.random.default_rng(seed)
    bytes_ = closed.view(np.uint8)
    hits, found = [], 0
    while found < count:
        points = random.random((3, _BATCH))
        points[:2] = np.floor(points[:2] * np.array(shape)[:, None]) + margin
        row, column = points[:2].astype(np.int64)
        hits.append(points.compress(bytes_[row, column >> 3] >> (column & 7) & 1, axis=1))
        found += hits[-1].shape[1]
    return np.ascontiguousarray(np.hstack(hits)[:, :count].T)


def _contacts(closed: Array, points: Floats) -> Floats:
    found = np.empty((len(points), 2))
    _measure_contacts(closed, points, found)
    return found


@kernel
def _paint(mask: Array, spans: Array, margin: int) -> None:
    for run in range(len(spans)):
        start, last = spans[run, 1] + margin, spans[run, 2] + margin - 1
        for word in range(start >> 6, (last >> 6) + 1):
            low, high = max(start - 64 * word, 0), max(64 * word + 63 - last, 0)
            mask[spans[run, 0] + margin, word] |= _ALL << np.uint64(low) & _ALL >> np.uint64(high)


@kernel
def _dilate(wide: Array, spare: Array, grown: Array, words: int, half_widths: Array) -> None:
    # Rows are laid end to end. Their margins keep one from spilling into the next.
    size, widened = len(wide), 0
    for shift in range(len(half_widths) - 1, -1, -1):
        while widened < half_widths[shift]:
            spare[0] = wide[0] | wide[0] << _ONE | wide[0] >> _ONE
            for i in range(size - 1):
                word = wide[i + 1]
                spare[i + 1] = word | word << _ONE | word >> _ONE | wide[i] >> _LAST_BIT
            for i in range(size - 1):
                spare[i] |= wide[i + 1] << _LAST_BIT
            wide, spare, widened = spare, wide, widened + 1
        lower, source = grown[shift * words :], wide[shift * words :]
        for i in range(len(lower)):
            lower[i] |= wide[i]
        for i in range(len(lower)):
            grown[i] |= source[i]


@kernel
def _measure_contacts(closed: Array, points: Floats, found: Floats) -> None:
    for point in range(len(points)):
        y, x = int(points[point, 0]), int(points[point, 1])
        nearest, rows_away = _gap_in_row(closed, y, x) ** 2, 1
        while rows_away**2 < nearest:
            gap = min(_gap_in_row(closed, y - rows_away, x), _gap_in_row(closed, y + rows_away, x))
            nearest = min(nearest, gap**2 + rows_away**2)
            rows_away += 1
        found[point, 0] = depth_below_edge(float(nearest))

        # Each step crosses one whole row or column.
        down, across = math.sin(math.pi * points[point, 2]), math.cos(math.pi * points[point, 2])
        step = 1 / max(abs(down), abs(across))
        steps = 1
        for signed in (step, -step):
            at_y, at_x = y + 0.5, x + 0.5
            while True:
                at_y, at_x = at_y + signed * down, at_x + signed * across
                if not closed[int(at_y), int(at_x) >> 6] >> np.uint64(int(at_x) & 63) & _ONE:
                    break
                steps += 1
        found[point, 1] = steps * step


@kernel
def _gap_in_row(closed: Array, y: int, x: int) -> int:
    """How many columns it is from x to the nearest pixel of row y that is outside the mask."""
    word = x >> 6
    outside = ~closed[y, word] & _ALL << np.uint64(x & 63)
    while not outside:
        word += 1
        outside = ~closed[y, word]
    right = 64 * word + np.int64(trailing_zeros(outside))
    word = x >> 6
    outside = ~closed[y, word] & _ALL >> np.uint64(63 - (x & 63))
    while not outside:
        word -= 1
        outside = ~closed[y, word]
    left = 64 * word + 63 - np.int64(leading_zeros(outside))
    return int(min(right - x, x - left))
