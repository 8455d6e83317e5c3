"""From the network's maps to outlined nuclei, each with a confidence and class probabilities.

Every pixel of nucleus climbs the predicted depth to a peak. Peaks that only a shallow dip parts
are one nucleus, which keeps long and large nuclei whole whatever their size. Which nuclei there
are is settled on the network's own grid; a finer grid only refines their outlines.
"""

import math
from dataclasses import dataclass

import numpy as np

from napari_nodepredict.arrays import Array, Floats, Labels
from napari_nodepredict.compiled import kernel
from napari_nodepredict.nuclei.network.runtime import CELL, Maps

MIN_CONFIDENCE = 0.55
EDGE_LOGIT = 0.0
"""The outline runs where the logit of being nucleus has this value."""
SHALLOW_DIP = (0.4, 0.72)
"""Two peaks are one nucleus if the pass between them has this share of the lower one's height.

The first share holds if either is a mere fragment, the second if both could be nuclei."""
FRAGMENT_PIXELS = (20.0, 110.0)
MIN_PIXELS = 12
DECODING_MARGIN = 64
"""How much of the maps around a nucleus's centre decoding needs, for nuclei up to 40 µm long."""


@dataclass(frozen=True)
class Decoded:
    """Nuclei numbered from 1 without gaps. Row `i` of each table is for label `i + 1`."""

    labels: Labels
    confidence: Floats
    """From 0 to 1: the predicted depth at the nucleus's peak."""
    probabilities: Floats
    """A column for each of CLASSES. Rows sum to 1."""
    peaks: Array
    """A pixel of each nucleus on the maps' grid. The tile that holds it can own the nucleus."""


def decode(
    maps: Maps,
    *,
    zoom: float = 1.0,
    min_confidence: float = MIN_CONFIDENCE,
    origin: tuple[int, int] = (0, 0),
    shape: tuple[int, int] | None = None,
) -> Decoded:
    """Outline the nuclei on a grid that is `zoom` times as fine as the maps'.

    `origin` is where the maps start on the slide, in their own pixels. The labels start at
    `zoomed(origin, zoom)` on a grid anchored to the slide, so windows agree at any zoom. They
    reach as far as the maps do, unless `shape` says otherwise.
    """
    if not zoom >= 1:
        raise ValueError(f"The zoom must be 1 or more, not {zoom}.")
    inside, depth = maps.pixels[0], maps.pixels[1]
    labels, peaks = _climb(inside, depth, EDGE_LOGIT)
    heights = 1 / (1 + np.exp(-depth.ravel()[peaks].astype(np.float64)))
    owner, areas = _join(labels, depth, heights, SHALLOW_DIP, FRAGMENT_PIXELS)
    kept = np.flatnonzero((heights >= min_confidence) & (areas >= MIN_PIXELS))
    numbers = np.zeros(len(owner), np.int32)
    numbers[kept] = np.arange(1, len(kept) + 1)
    _renumber(labels.ravel(), numbers[owner])
    probabilities = class_probabilities(maps, labels)
    if zoom != 1 or shape not in (None, maps.shape):
        rows, columns = _places(maps.shape, zoom, origin, shape)
        labels = _refine(labels, inside, depth, EDGE_LOGIT, *rows, *columns)
    places = np.column_stack(np.divmod(peaks[kept], maps.shape[1]))
    return Decoded(labels, heights[kept].astype(np.float32), probabilities, places)


def zoomed(position: tuple[int, int], zoom: float) -> tuple[int, int]:
    """The first pixel of the fine grid whose centre is past a corner of the maps' grid."""
    return math.ceil(position[0] * zoom - 0.5), math.ceil(position[1] * zoom - 0.5)


def class_probabilities(
    maps: Maps, labels: Labels, *, zoom: float = 1.0, origin: tuple[int, int] = (0, 0)
) -> Floats:
    """The probability of each class for anybody's labels, laid out as `decode` gives them.

    Row `i` is for label `i + 1`, and NaN if no pixel has that label. Here `zoom` may be under 1.
    """
    odds = np.exp(maps.classes - maps.classes.max(axis=0))
    return _pooled(odds / odds.sum(axis=0), maps, labels, zoom, origin)


def pooled_features(
    maps: Maps, labels: Labels, *, zoom: float = 1.0, origin: tuple[int, int] = (0, 0)
) -> Floats:
    """The mean inner features of each label, in the rows of `class_probabilities`."""
    if maps.features is None:
        raise ValueError("These maps have no features: call forward with features=True.")
    return _pooled(maps.features, maps, labels, zoom, origin)


def _pooled(
    cells: Floats, maps: Maps, labels: Labels, zoom: float, origin: tuple[int, int]
) -> Floats:
    rows, columns = (
        np.clip(before + (past >= 0.5), 0, side - 1) // CELL
        for (before, past), side in zip(
            _places(maps.shape, zoom, origin, labels.shape), maps.shape, strict=True
        )
    )
    labels = np.ascontiguousarray(labels, np.int32)
    return _mean_by_label(cells, labels, int(labels.max(initial=0)), rows, columns)


def _places(
    size: tuple[int, int], zoom: float, origin: tuple[int, int], shape: tuple[int, ...] | None
) -> list[tuple[Array, Floats]]:
    """Per axis, the pixel of the maps before each fine pixel, and how far past it that lies."""
    first = zoomed(origin, zoom)
    end = zoomed((origin[0] + size[0], origin[1] + size[1]), zoom)
    places = []
    for axis in range(2):
        count = end[axis] - first[axis] if shape is None else shape[axis]
        # Worked out on the slide's grid, so that every window rounds alike.
        past, before = np.modf((first[axis] + np.arange(count) + 0.5) / zoom - 0.5)
        before, past = before - (past < 0), past + (past < 0)
        places.append((before.astype(np.int64) - origin[axis], past.astype(np.float32)))
    return places


@kernel
def _climb(inside: Floats, depth: Floats, edge: float) -> tuple[Labels, Array]:
    """Label the pixels of nucleus by the peak that their steepest way up ends on."""
    rows, columns = depth.shape
    labels = np.zeros(rows * columns, np.int32)
    peaks = []
    for y in range(rows):
        for x in range(columns):
            if not inside[y, x] > edge:
                continue
            here = y * columns + x
            top, highest = here, depth[y, x]
            for v in range(max(y - 1, 0), min(y + 2, rows)):
                for u in range(max(x - 1, 0), min(x + 2, columns)):
                    if depth[v, u] > highest and inside[v, u] > edge:
                        top, highest = v * columns + u, depth[v, u]
            if top == here:
                peaks.append(here)
                labels[here] = len(peaks)
            else:
                labels[here] = -1 - top
    for start in range(len(labels)):
        label = labels[start]
        if label < 0:
            while label < 0:
                label = labels[-1 - label]
            here = start
            while labels[here] < 0:
                labels[here], here = label, -1 - labels[here]
    return labels.reshape(rows, columns), np.array(peaks, np.int64)


@kernel
def _join(
    labels: Labels,
    depth: Floats,
    heights: Floats,
    shallow: tuple[float, float],
    fragment: tuple[float, float],
) -> tuple[Array, Array]:
    """The peak that each peak belongs to, counted from 0, and the pixels that each then owns."""
    rows, columns = labels.shape
    pairs, passes, areas = [], [], np.zeros(len(heights), np.int64)
    for y in range(rows):
        for x in range(columns):
            a = labels[y, x]
            if a == 0:
                continue
            areas[a - 1] += 1
            for v, u in ((y, min(x + 1, columns - 1)), (min(y + 1, rows - 1), x)):
                b = labels[v, u]
                if b != 0 and b != a:
                    height = 1 / (1 + math.exp(-min(depth[y, x], depth[v, u])))
                    if height >= shallow[0] * min(heights[a - 1], heights[b - 1]):
                        pairs.append((a - 1, b - 1))
                        passes.append(height)
    owner = np.arange(len(heights))
    for index in np.argsort(-np.array(passes, np.float64), kind="mergesort"):
        low, high = _root(owner, pairs[index][0]), _root(owner, pairs[index][1])
        if heights[low] > heights[high]:
            low, high = high, low
        size = math.log(min(areas[low], areas[high]) / fragment[0])
        size = min(max(size / math.log(fragment[1] / fragment[0]), 0.0), 1.0)
        share = shallow[0] + size * (shallow[1] - shallow[0])
        if low != high and passes[index] >= share * heights[low]:
            owner[low], areas[low], areas[high] = high, 0, areas[high] + areas[low]
    for peak in range(len(owner)):
        owner[peak] = _root(owner, peak)
    return owner, areas


@kernel
def _root(owner: Array, peak: int) -> int:
    while owner[peak] != peak:
        owner[peak] = owner[owner[peak]]
        peak = owner[peak]
    return peak


@kernel
def _renumber(labels: Array, numbers: Array) -> None:
    for index, label in enumerate(labels):
        if label:
            labels[index] = numbers[label - 1]


@kernel
def _refine(
    labels: Labels,
    inside: Floats,
    depth: Floats,
    edge: float,
    above: Array,
    down: Floats,
    before: Array,
    across: Floats,
) -> Labels:
    """Interpolate the outlines. Where two nuclei touch, the one that is deeper there wins."""
    rows, columns = labels.shape
    fine = np.zeros((len(above), len(before)), np.int32)
    for i in range(len(above)):
        y, v = min(max(above[i], 0), rows - 1), min(max(above[i] + 1, 0), rows - 1)
        for j in range(len(before)):
            x, u = min(max(before[j], 0), columns - 1), min(max(before[j] + 1, 0), columns - 1)
            near = labels[y, x], labels[y, u], labels[v, x], labels[v, u]
            label = max(near)
            if label == 0:
                continue
            s, t = np.float64(down[i]), np.float64(across[j])
            shares = (1 - s) * (1 - t), (1 - s) * t, s * (1 - t), s * t
            corners = (y, x), (y, u), (v, x), (v, u)
            logit, shared = 0.0, False
            for k in range(4):
                logit += shares[k] * inside[corners[k]]
                shared |= near[k] != label and inside[corners[k]] > edge
            if not logit > edge:
                continue
            if shared:
                most = 0.0
                for candidate in near:
                    claim = 0.0
                    for k in range(4):
                        if near[k] == candidate and inside[corners[k]] > edge:
                            claim += shares[k] / (1 + math.exp(-depth[corners[k]]))
                    if claim > most:
                        label, most = candidate, claim
            fine[i, j] = label
    return fine


@kernel
def _mean_by_label(
    cells: Floats, labels: Labels, count: int, rows: Array, columns: Array
) -> Floats:
    sums, areas = np.zeros((count, len(cells))), np.zeros((count, 1))
    for y in range(labels.shape[0]):
        x = 0
        while x < labels.shape[1]:
            label, start = labels[y, x], x
            x += 1
            if label <= 0:
                continue
            while x < labels.shape[1] and labels[y, x] == label and columns[x] == columns[start]:
                x += 1
            areas[label - 1, 0] += x - start
            for channel in range(len(cells)):
                sums[label - 1, channel] += (x - start) * cells[channel, rows[y], columns[start]]
    return (sums / areas).astype(np.float32)
