"""GeoJSON as QuPath reads and writes it."""

import json
import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import orjson
import shapely

from napari_nodepredict.arrays import Array, Floats
from napari_nodepredict.formats.annotations.record import (
    Annotation,
    means_exclusion,
    refuse_deeper,
    repaired,
    transformed,
)
from napari_nodepredict.geometry.pixel_polygons import trace_labels
from napari_nodepredict.slides.slide import Slide
from napari_nodepredict.storage import PathLike, atomic_path

if TYPE_CHECKING:
    import pandas as pd

EXCLUDED = "Ignore*"
_GRADES = ("Negative", "1+", "2+", "3+")
_BATCH = 5000


def to_qupath(slide: Slide | None) -> Floats:
    """The matrix from slide pixels to QuPath's (x, y), which start at the scanned area's corner."""
    top, left = slide.bounds_origin if slide else (0, 0)
    return np.array([[0, 1, 0.5 - left], [1, 0, 0.5 - top], [0, 0, 1]])


def read_geojson(path: Path) -> Iterator[Annotation]:
    """The objects of a collection, a bare list, or a single feature or geometry."""
    # This parser takes the bare NaN that older versions of QuPath write.
    yield from _objects(json.loads(path.read_bytes(), object_hook=_packed), 0)


def _packed(node: dict[str, Any]) -> dict[str, Any]:
    """Millions of small lists, kept to the end, would keep the garbage collector busy."""
    if node.get("type") == "Polygon" and "coordinates" in node:
        node["coordinates"] = [np.array(ring, float) for ring in node["coordinates"]]
    return node


def _objects(node: Any, depth: int) -> Iterator[Annotation]:
    refuse_deeper(depth)
    if isinstance(node, list) or "features" in node:
        for member in node if isinstance(node, list) else node["features"]:
            yield from _objects(member, depth + 1)
        return
    about = node.get("properties") or {}
    kind = str(about.get("objectType") or about.get("object_type") or node.get("id")).lower()
    geometry = node.get("nucleusGeometry") or node.get("geometry", node)
    classification = _class_name(about.get("classification"))
    if geometry and "root" not in kind:
        for part in _geometries(geometry, depth):
            yield Annotation(
                part,
                name=str(about.get("name") or ""),
                classification=classification,
                is_negative=means_exclusion(classification),
                is_detection=any(word in kind for word in ("detection", "cell", "tile")),
                measurements=_measurements(about.get("measurements") or {}),
            )
    for child in about.get("childObjects") or ():
        yield from _objects(child, depth + 1)


def _geometries(geometry: dict[str, Any], depth: int) -> Iterator[shapely.Geometry]:
    refuse_deeper(depth)
    if geometry["type"] == "GeometryCollection":
        for member in geometry["geometries"]:
            yield from _geometries(member, depth + 1)
    elif geometry["type"] == "Polygon" and len(geometry["coordinates"]) == 1:
        # Most objects are this simple, and `shape` takes several times as long.
        yield shapely.polygons(geometry["coordinates"][0].T[:2].T)
    else:
        yield shapely.geometry.shape(geometry)


def _class_name(classification: Any) -> str:
    if isinstance(classification, dict):
        return str(classification.get("name") or ": ".join(classification.get("names", ())))
    return str(classification or "")


def _measurements(stored: Any) -> dict[str, float]:
    if isinstance(stored, list):  # Before QuPath 0.4.
        stored = {entry["name"]: entry["value"] for entry in stored}
    return {name: value for name, value in stored.items() if isinstance(value, int | float)}


def write_labels_geojson(
    path: PathLike,
    labels: Array,
    to_slide_pixels: Floats | None = None,
    table: "pd.DataFrame | None" = None,
    slide: Slide | None = None,
    provenance: dict[str, Any] | None = None,
) -> None:
    """Write each label as a QuPath detection that covers exactly its pixels.

    Parameters
    ----------
    to_slide_pixels
        The 3 × 3 matrix from the labels to level 0, if they are not that grid itself.
    table
        Has a `label` column. Its numbers become measurements, and an IHC grade the class.
    slide
        Gives QuPath's origin, for scans whose scanned area does not start at the corner.
    provenance
        How the labels were made. It is stored in the collection's `nodepredict` member.
    """
    write_geojson(path, label_annotations(labels, to_slide_pixels, table), slide, provenance)


def label_annotations(
    labels: Array, to_slide_pixels: Floats | None = None, table: "pd.DataFrame | None" = None
) -> list[Annotation]:
    """Each label as a detection, with its row of `table`."""
    import pandas as pd

    found, outlines = trace_labels(labels)
    if to_slide_pixels is not None:
        outlines = transformed(outlines, to_slide_pixels)
    rows = pd.DataFrame({"label": found})
    if table is not None:
        # Flags would turn into objects where a label has no row.
        table = table.astype(dict.fromkeys(table.select_dtypes(bool), float))
        rows = rows.merge(table, on="label", how="left")
    return table_annotations(outlines, rows, is_detection=True)


def table_annotations(
    geometries: Sequence[shapely.Geometry] | Array, table: "pd.DataFrame", *, is_detection: bool
) -> list[Annotation]:
    """One annotation per row, with the row's name, class and numbers."""
    numbers = table.select_dtypes(["number", "bool"])
    columns, values = list(map(str, numbers)), numbers.to_numpy(float, na_value=np.nan).tolist()
    texts = table.reindex(columns=["name", "classification"]).astype(object).fillna("").astype(str)
    if "intensity" in numbers and "positive" in numbers:
        grades = numbers["intensity"].map(dict(enumerate(_GRADES))).fillna("")
        texts["classification"] = (texts["classification"] + ": " + grades).str.strip(": ")
    return [
        Annotation(
            shape,
            name,
            kind,
            means_exclusion(kind),
            is_detection,
            dict(zip(columns, row, strict=True)),
        )
        for shape, (name, kind), row in zip(
            geometries, texts.to_numpy().tolist(), values, strict=True
        )
    ]


def write_geojson(
    path: PathLike,
    annotations: Sequence[Annotation],
    slide: Slide | None = None,
    provenance: dict[str, Any] | None = None,
) -> None:
    """Write a FeatureCollection in QuPath's coordinates. Missing measurements are left out."""
    with atomic_path(path) as partial, partial.open("wb") as file:
        file.write(b'{"type":"FeatureCollection","features":[\n')
        for start in range(0, len(annotations), _BATCH):
            batch = annotations[start : start + _BATCH]
            shapes = transformed(np.array([a.geometry for a in batch], object), to_qupath(slide))
            lines = map(_feature, batch, _mappings(shapes))
            file.write(b",\n" * bool(start) + b",\n".join(lines))
        file.write(
            b'\n],"nodepredict":%b}\n' % orjson.dumps(provenance) if provenance else b"\n]}\n"
        )


def _mappings(geometries: Array) -> list[dict[str, Any]]:
    """The geometries as GeoJSON. Those with one ring, as most have, are cut from one array."""
    rounded = shapely.transform(geometries, lambda points: points.round(4))
    geometries = shapely.orient_polygons(repaired(rounded))
    is_plain = (shapely.get_type_id(geometries) == shapely.GeometryType.POLYGON) & (
        shapely.get_num_interior_rings(geometries) == 0
    )
    points = shapely.get_coordinates(geometries)
    limits = pairwise([0, *shapely.get_num_coordinates(geometries).cumsum().tolist()])
    return [
        {"type": "Polygon", "coordinates": [points[start:stop]]}
        if plain
        else shape.__geo_interface__
        for shape, plain, (start, stop) in zip(geometries, is_plain, limits, strict=True)
    ]


def _feature(annotation: Annotation, geometry: dict[str, Any]) -> bytes:
    about: dict[str, Any] = {"objectType": "detection" if annotation.is_detection else "annotation"}
    if annotation.name:
        about["name"] = annotation.name
    if classification := EXCLUDED if annotation.is_negative else annotation.classification:
        about["classification"] = {"name": classification}
    if finite := {name: x for name, x in annotation.measurements.items() if math.isfinite(x)}:
        about["measurements"] = finite
    feature = {"type": "Feature", "geometry": geometry, "properties": about}
    return orjson.dumps(feature, option=orjson.OPT_SERIALIZE_NUMPY)
