"""Snakes: from a rough outline or a click to the edge of a nucleus."""

import statistics
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from napari_nodepredict.arrays import Array, Outline
from napari_nodepredict.geometry.outlines import MAX_OUTLINE_PIXELS, as_outline, box_around
from napari_nodepredict.nuclei.snake.guided import Fit, fit_freely, lean_on_drawing
from napari_nodepredict.nuclei.snake.settings import SnakeSettings
from napari_nodepredict.nuclei.snake.sight import Eyes
from napari_nodepredict.nuclei.snake.unguided import around_click, fit_unguided
from napari_nodepredict.progress import Progress, silent
from napari_nodepredict.slides.colour import as_rgb
from napari_nodepredict.slides.slide import checked_pixel_size
from napari_nodepredict.tiling import Box, Plane

_CLICK_PIXELS = 3
_REMEMBERED = 40
"""How wide a hand draws is the median over this many of its last drawings."""


class Snake(NamedTuple):
    """A refined outline or, where no edge was found, the rough one."""

    outline: Outline
    found_edge: bool
    drawn_width: float | None = None
    """How many times as wide as the nucleus it was drawn, if the network could tell."""


def refine_outlines(
    rgb: Array,
    rough: Sequence[Array],
    *,
    mpp: float | None = None,
    settings: SnakeSettings | None = None,
) -> list[Outline]:
    """Move each rough outline onto the edge of the nucleus that it surrounds.

    Parameters
    ----------
    rgb
        A brightfield image, in which nuclei are darker than their surroundings.
    rough
        One (n, 2) array of (row, column) points per nucleus. It may wind either way and cross
        itself. Two points are a diameter, and one is a click inside the nucleus.
    mpp
        µm per pixel, by which the network sees nuclei at their true size. Without it the scale
        is taken from each outline, and a click is less sure.
    settings
        The snake's.

    Returns
    -------
    list of (n, 2) arrays
        In the order given. One that found no edge is unchanged; `fit_snakes` says which.

    Notes
    -----
    Pass an image's outlines together. Where an edge is faint the snake leans on the drawing, less
    the width by which it and those before it were drawn too wide.

    References
    ----------
    Wolberg, Street, Heisey and Mangasarian, Human Pathology 26:792-796, 1995.

    Examples
    --------
    >>> rows, columns = np.ogrid[:60, :60]
    >>> image = np.where(np.hypot(rows - 30, columns - 30) < 15, 70, 230).astype(np.uint8)
    >>> (outline,) = refine_outlines(image, [[(10, 12), (12, 50), (48, 47), (50, 13)]])
    >>> round(np.hypot(*(outline - 30).T).mean())
    15
    """
    mpp = None if mpp is None else min(checked_pixel_size(mpp))
    return [snake.outline for snake in fit_snakes(as_rgb(rgb), rough, mpp=mpp, settings=settings)]


def fit_snakes(
    plane: Plane,
    rough: Sequence[Array],
    *,
    mpp: float | None = None,
    settings: SnakeSettings | None = None,
    earlier_widths: Sequence[float] = (),
    progress: Progress = silent,
) -> list[Snake]:
    """`refine_outlines` on 8-bit RGB of any size, of which only the nuclei are read.

    `earlier_widths` are the `drawn_width` of snakes that the same hand has drawn before.
    """
    settings = settings or SnakeSettings()
    eyes = Eyes(plane, mpp) if settings.guided else None
    snakes, widths = [], deque(earlier_widths, _REMEMBERED)
    for done, points in enumerate(rough):
        progress(done / len(rough), "Fitting snakes")
        outline = as_outline(points)
        fit = _guided(eyes, outline, settings) if _is_in_reach(plane, outline) else None
        if fit and fit.drawn_width:
            widths.append(fit.drawn_width)
        # Only earlier drawings count, so that refining as one draws gives the same snakes.
        width = statistics.median(widths) if widths else None
        snakes.append(_finish(plane, outline, fit, width, mpp, settings))
    return snakes


def is_click(rough: Outline) -> bool:
    """Whether an outline is too small to be one, and so only points at a nucleus."""
    return bool(np.ptp(rough, axis=0).max() <= _CLICK_PIXELS)


def _is_in_reach(plane: Plane, rough: Outline) -> bool:
    span = box_around(rough)
    return max(span.shape) <= MAX_OUTLINE_PIXELS and span.clipped(Box.of(plane.shape)).area > 0


def _guided(eyes: Eyes | None, rough: Outline, settings: SnakeSettings) -> Fit | None:
    if eyes is None:
        return None
    if is_click(rough):
        guide = eyes.under_click(rough.mean(axis=0), settings.largest_clicked_um)
    else:
        guide = eyes.in_drawing(rough)
    return guide and fit_freely(guide, settings)


def _finish(
    plane: Plane,
    rough: Outline,
    fit: Fit | None,
    width: float | None,
    mpp: float | None,
    settings: SnakeSettings,
) -> Snake:
    """The last step, once it is known how wide this hand draws."""
    outline: Outline | None
    if fit:
        outline = lean_on_drawing(fit, width, settings) if width else fit.outline
    else:
        if is_click(rough):
            rough = around_click(plane, rough.mean(axis=0), mpp, settings)
        elif width:
            looseness = float(np.clip(100 - 100 / width, 0, 30))
            settings = settings.model_copy(update={"looseness_percent": looseness})
        outline = fit_unguided(plane, rough, settings) if _is_in_reach(plane, rough) else None
    if outline is None:
        return Snake(rough, False)
    inside = outline.clip(-0.5, np.subtract(plane.shape[:2], 0.5))
    return Snake(inside, True, fit.drawn_width if fit else None)
