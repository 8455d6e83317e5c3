"""Snakes: from a rough outline or a click to the edge of a nucleus."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely

from napari_nodepredict.arrays import Array, Outline
from napari_nodepredict.geometry.outlines import MAX_OUTLINE_PIXELS, as_outline, box_around
from napari_nodepredict.nuclei.snake.energy import fit_snake
from napari_nodepredict.nuclei.snake.settings import SnakeSettings
from napari_nodepredict.progress import Progress, silent
from napari_nodepredict.slides.colour import as_rgb
from napari_nodepredict.slides.slide import checked_pixel_size
from napari_nodepredict.tiling import Box, Plane

_CLICK_PIXELS = 3
_SMALLEST_CLICKED_UM = 3.5
_UNCALIBRATED_CLICK_PIXELS = (9, 120)
_CIRCLE = np.column_stack([f(np.arange(24) * np.pi / 12) for f in (np.cos, np.sin)])


class Snake(NamedTuple):
    """A refined outline or, where no edge was found, the rough one."""

    outline: Outline
    found_edge: bool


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
        µm per pixel. It only narrows the sizes that a click can find.
    settings
        The defaults suit outlines drawn a little outside the nucleus.

    Returns
    -------
    list of (n, 2) arrays
        In the order given. One that found no edge is unchanged; `fit_snakes` says which.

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
    progress: Progress = silent,
) -> list[Snake]:
    """`refine_outlines` on 8-bit RGB of any size, of which only the nuclei are read."""
    settings = settings or SnakeSettings()
    snakes = []
    for done, points in enumerate(rough):
        progress(done / len(rough), "Fitting snakes")
        outline = as_outline(points)
        if is_click(outline):
            outline = _around_click(plane, outline.mean(axis=0), mpp, settings)
        snakes.append(_fit(plane, outline, settings))
    return snakes


def is_click(rough: Outline) -> bool:
    """Whether an outline is too small to be one, and so only points at a nucleus."""
    return bool(np.ptp(rough, axis=0).max() <= _CLICK_PIXELS)


def loosened(outline: Outline, settings: SnakeSettings) -> Outline:
    """An exact outline, such as a label's, as wide as the settings expect a drawing to be."""
    centre = outline.mean(axis=0)
    return centre + (outline - centre) / (1 - settings.looseness_percent / 100)


def _fit(plane: Plane, rough: Outline, settings: SnakeSettings) -> Snake:
    image, span = Box.of(plane.shape), box_around(rough)
    if max(span.shape) > MAX_OUTLINE_PIXELS or not span.clipped(image).area:
        return Snake(rough, False)
    box = span.grown(max(span.shape) * 2 // 3).clipped(image)
    corner = np.array(box[:2], float)
    outline, contrast, clutter = fit_snake(
        np.array(plane[box.slices], order="C"),
        rough - corner,
        settings.reach_percent / 100,
        settings.stiffness,
        settings.trust_in_drawing,
        settings.looseness_percent / 100,
    )
    if not contrast > 6 + 3 * clutter:
        return Snake(rough, False)
    outline += corner
    if box.top == 0 or box.left == 0 or box.bottom == image.bottom or box.right == image.right:
        outline = outline.clip(-0.5, (image.bottom - 0.5, image.right - 0.5))
    return Snake(outline, True)


def _around_click(
    plane: Plane, click: Array, mpp: float | None, settings: SnakeSettings
) -> Outline:
    """A rough outline for the nucleus under a click: the clearest that circles of any size find."""
    narrowest, widest = (
        (_SMALLEST_CLICKED_UM / mpp, settings.largest_clicked_um / mpp)
        if mpp
        else _UNCALIBRATED_CLICK_PIXELS
    )
    widest = min(widest, MAX_OUTLINE_PIXELS / 2)
    best, clearest = click + _CIRCLE * np.sqrt(narrowest * widest) / 2, 0.0
    box = box_around(click[None]).grown(round(widest)).clipped(Box.of(plane.shape))
    if not box.area:
        return best
    rgb, corner = np.array(plane[box.slices], order="C"), np.array(box[:2], float)
    for width in np.geomspace(narrowest, widest, 9):
        outline = click - corner + _CIRCLE * width / 2
        for _ in range(2):  # A click is off centre, so the first fit only moves towards it.
            outline, contrast, clutter = fit_snake(rgb, outline, 0.7, 2.0, 0.2, 0.0)
        nucleus = shapely.Polygon(outline + corner)
        fits = narrowest <= 2 * np.sqrt(nucleus.area / np.pi) <= widest
        roundness = 4 * np.pi * nucleus.area / nucleus.length**2
        clarity = contrast / (12 + 6 * clutter) * roundness**2
        if clarity > clearest and fits and shapely.contains_xy(nucleus, *click):
            best, clearest = loosened(outline + corner, settings), clarity
    return best
