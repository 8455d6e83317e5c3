"""One object of an annotation file, and the geometry that all the formats build it from."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import ArrayLike

from napari_nodepredict.arrays import Array, Floats
from napari_nodepredict.errors import InputError
from napari_nodepredict.geometry.ellipses import ellipse_outline

MAX_NESTING = 32


class Annotation(NamedTuple):
    """A region, outline, line or point.

    Attributes
    ----------
    geometry
        Valid, and in slide pixels as (row, column). That of a cell is its nucleus.
    is_negative
        Whether it marks an area to leave out.
    is_detection
        Whether a program found it, as with cells, and nobody drew it.
    """

    geometry: shapely.Geometry
    name: str = ""
    classification: str = ""
    is_negative: bool = False
    is_detection: bool = False
    measurements: Mapping[str, float] = {}


def means_exclusion(classification: str) -> bool:
    """Whether a class is QuPath's Ignore*, or named like it. Negative is a class of cells."""
    return classification.lower().rstrip("*") in ("ignore", "exclude", "excluded", "exclusion")


def drawn(points: ArrayLike, *, closed: bool) -> shapely.Geometry:
    """A polygon or a line. Too few points for one give the next simpler thing."""
    vertices = np.reshape(np.asarray(points, float), (-1, 2))
    if len(vertices) < 2:
        return shapely.multipoints(vertices)
    return (shapely.polygons if closed and len(vertices) > 2 else shapely.linestrings)(vertices)


def ellipse(corner: ArrayLike, opposite: ArrayLike) -> shapely.Polygon:
    """The ellipse in an upright box."""
    box = shapely.box(*np.ravel([corner, opposite]))
    return shapely.Polygon(ellipse_outline(shapely.get_coordinates(box)[:4]))


def transformed(geometries: Array | shapely.Geometry, matrix: Floats) -> Array:
    """Geometries under a 3 × 3 matrix."""
    return shapely.transform(geometries, lambda points: points @ matrix[:2, :2].T + matrix[:2, 2])


def repaired(geometries: Array) -> Array:
    """Valid geometries that cover the same area, changed in place."""
    broken = np.arange(len(geometries))
    for _ in range(2):  # An outline that doubles back on itself takes a second pass.
        broken = broken[~shapely.is_valid(geometries[broken])]
        geometries[broken] = shapely.make_valid(geometries[broken], method="structure")
    return geometries


def refuse_deeper(depth: int) -> None:
    if depth > MAX_NESTING:
        raise InputError(
            f"The annotations are nested over {MAX_NESTING} levels deep. Export a flat list."
        )
