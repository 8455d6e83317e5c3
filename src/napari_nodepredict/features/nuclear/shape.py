"""The size and shape of each nucleus, in pixels."""

import math

import numpy as np

from napari_nodepredict.arrays import Array
from napari_nodepredict.compiled import kernel
from napari_nodepredict.geometry.runs import Runs

GEOMETRY = np.dtype(
    [
        (name, np.float64)
        for name in ("area", "row", "column", "major", "minor", "perimeter", "radial", "line")
    ]
)
"""`major` and `minor` are the variances along the axes of the fitted ellipse."""

# Chords are followed in eight lattice directions, each weighted by the angles nearest to it.
# Axes and diagonals also give the perimeter. The last leaves what the distance transform needs.
STEPS = np.array([(0, 1), (1, 1), (1, -1), (1, 2), (2, 1), (2, -1), (1, -2), (1, 0)])
_AXIS = math.atan(0.5) / math.pi
_DIAGONAL = 0.25 - _AXIS
CHORD_WEIGHTS = np.array([_AXIS, _DIAGONAL, _DIAGONAL, 0.125, 0.125, 0.125, 0.125, _AXIS])
_CROFTON_WEIGHTS = np.array([1, 1, 1, 0, 0, 0, 0, 1]) * math.pi / 4
_PAD = 2


def measure_geometry(runs: Runs) -> Array:
    """One GEOMETRY record per nucleus."""
    sides = (runs.boxes[:, 2:] - runs.boxes[:, :2]).astype(np.int64) + 2 * _PAD
    # Only a nucleus's own pixels are ever written, so scattered pieces cost no more than one.
    patch = np.zeros(sides.prod(axis=1).max(initial=0), np.int32)
    pixels = np.empty(runs.areas.max(initial=0), np.uint32)
    envelope = np.empty((3, sides[:, 1].max(initial=0)))
    found = np.zeros(len(sides), GEOMETRY)
    _measure(runs.first, runs.spans, runs.boxes, patch, pixels, envelope, found)
    return found


@kernel
def depth_below_edge(squared_distance: float) -> float:
    """How deep a pixel's centre lies, given the nearest centre of a pixel outside.

    That centre is half a pixel past the edge for a pixel on the rim. From deeper down there are
    more to choose from, and the nearest lies closer to the edge. A constant half pixel would
    read small discs a tenth too shallow.
    """
    distance = math.sqrt(squared_distance)
    return distance - 0.5 / math.sqrt(distance)


@kernel
def _measure(
    first: Array,
    spans: Array,
    boxes: Array,
    patch: Array,
    pixels: Array,
    envelope: Array,
    found: Array,
) -> None:
    for nucleus in range(len(boxes)):
        top, left = boxes[nucleus, 0] - _PAD, boxes[nucleus, 1] - _PAD
        width = boxes[nucleus, 3] + _PAD - left
        area = 0
        sum_y = sum_x = sum_yy = sum_xx = sum_xy = 0.0
        for run in range(first[nucleus], first[nucleus + 1]):
            y, x, length = spans[run, 0] - top, spans[run, 1] - left, spans[run, 2] - spans[run, 1]
            for offset in range(length):
                pixels[area + offset] = y * width + x + offset
            area += length
            middle, weight = x + (length - 1) / 2, float(length)
            sum_y += weight * y
            sum_x += weight * middle
            sum_yy += weight * y * y
            sum_xy += weight * y * middle
            sum_xx += weight * (middle * middle + (weight * weight - 1) / 12)

        # Each pixel is a unit square, not a point, so that a line one pixel wide has a width.
        mean_y, mean_x = sum_y / area, sum_x / area
        down, across = sum_yy / area - mean_y**2 + 1 / 12, sum_xx / area - mean_x**2 + 1 / 12
        spread = math.hypot((down - across) / 2, sum_xy / area - mean_y * mean_x)
        record = found[nucleus]
        record.area, record.row, record.column = area, top + mean_y, left + mean_x
        record.major, record.minor = (down + across) / 2 + spread, (down + across) / 2 - spread

        for direction in range(len(STEPS)):
            step_y, step_x = STEPS[direction, 0], STEPS[direction, 1]
            back = step_y * width + step_x
            chords = reach = 0
            for pixel in range(area):
                before = patch[np.uint32(pixels[pixel] - back)]
                patch[pixels[pixel]] = before + 1
                chords += before == 0
                reach += before
            step = math.sqrt(step_y**2 + step_x**2)
            # Counting whole steps adds 1/6 to a chord's squared length (Sheppard's correction).
            squares = 2 * reach + area - chords / 6
            record.line += CHORD_WEIGHTS[direction] * step * squares / area
            record.perimeter += _CROFTON_WEIGHTS[direction] * chords / step

        for pixel in range(area - 1, -1, -1):
            below = patch[np.uint32(pixels[pixel] + width)]
            patch[pixels[pixel]] = min(patch[pixels[pixel]], below + 1)
        for run in range(first[nucleus], first[nucleus + 1]):
            start = (spans[run, 0] - top) * width + spans[run, 1] - left
            record.radial += _total_depth(patch, start, spans[run, 2] - spans[run, 1], envelope)
        record.radial /= area
        for pixel in range(area):
            patch[pixels[pixel]] = 0


@kernel
def _total_depth(vertical: Array, start: int, length: int, envelope: Array) -> float:
    """Sum the depths along one run, from each pixel's vertical distance to the outside.

    This is the second pass of Felzenszwalb and Huttenlocher's exact distance transform: the lower
    envelope of one parabola per pixel. Its rows are position, height and where each takes over.
    """
    last = 0
    envelope[0, 0], envelope[1, 0], envelope[2, 0] = -1.0, 1.0, -np.inf
    for x in range(length + 1):
        height = float(vertical[start + x]) ** 2 + x * x
        while height - envelope[1, last] <= envelope[2, last] * 2 * (x - envelope[0, last]):
            last -= 1
        crossing = (height - envelope[1, last]) / (2 * (x - envelope[0, last]))
        last += 1
        envelope[0, last], envelope[1, last], envelope[2, last] = x, height, crossing
    total = 0.0
    for x in range(length - 1, -1, -1):
        while envelope[2, last] > x:
            last -= 1
        total += depth_below_edge(envelope[1, last] + x * (x - 2 * envelope[0, last]))
    return total
