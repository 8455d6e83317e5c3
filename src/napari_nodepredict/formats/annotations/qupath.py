"""GeoJSON in all the forms that QuPath writes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import shapely

from napari_nodepredict.formats.annotations.record import (
    Annotation,
    drawn,
    means_exclusion,
    refuse_deeper,
)

_GEOMETRIES = ("Point", "LineString", "Polygon", "MultiPoint", "MultiLineString", "MultiPolygon")
_CASE_KEYS = ("Case ID", "Unique ID")


def geojson_objects(node: Any, depth: int = 0) -> Iterator[Annotation]:
    """The objects of a collection, a bare list, or a single feature or geometry."""
    refuse_deeper(depth)
    members = node.get("features") if isinstance(node, dict) else node
    for member in members if isinstance(members, list) else ():
        yield from geojson_objects(member, depth + 1)
    if not isinstance(node, dict) or members is not None:
        return
    about = node.get("properties") or {}
    kinds = (about.get(key) for key in ("objectType", "object_type", "type"))
    kind = str(next(filter(None, kinds), node.get("id"))).lower().removeprefix("path")
    kind = kind.removesuffix("object").replace("_", "")
    geometry = node.get("nucleusGeometry") or node.get("geometry", node)
    if geometry and kind != "root":
        classification, notes = _class_name(about.get("classification")), about.get("metadata")
        plane, is_core = geometry.get("plane") or {}, kind == "tmacore"
        for part in _geometries(geometry, depth):
            yield Annotation(
                part,
                name=str(about.get("name") or ""),
                classification=classification,
                is_negative=means_exclusion(classification) or about.get("isMissing") is True,
                is_detection=kind in ("detection", "cell", "tile"),
                measurements=_measurements(about.get("measurements") or {}),
                is_core=is_core,
                case=_case(notes) if is_core and isinstance(notes, dict) else "",
                plane=(plane.get("t", 0), plane.get("z", 0)),
            )
    for child in about.get("childObjects") or about.get("children") or ():
        yield from geojson_objects(child, depth + 1)


def _geometries(geometry: dict[str, Any], depth: int) -> Iterator[shapely.Geometry]:
    refuse_deeper(depth)
    kind = geometry.get("type")
    if kind == "GeometryCollection":
        for member in geometry["geometries"]:
            yield from _geometries(member, depth + 1)
    elif kind in _GEOMETRIES and (coordinates := geometry["coordinates"]):
        if kind == "Polygon":
            yield _polygon(coordinates)
        elif kind == "MultiPolygon":
            parts = [_polygon(rings) for rings in coordinates if rings]
            yield shapely.MultiPolygon([x for x in parts if isinstance(x, shapely.Polygon)])
        elif kind == "LineString":
            yield drawn(_xy(coordinates), closed=False)
        elif kind == "MultiLineString":
            yield shapely.MultiLineString([_xy(line) for line in coordinates if len(line) > 1])
        else:
            yield shapely.force_2d(shapely.geometry.shape(geometry))


def _polygon(rings: list[Any]) -> shapely.Geometry:
    holes = [_xy(ring) for ring in rings[1:] if len(ring) > 2]
    shell = _xy(rings[0])
    return shapely.Polygon(shell, holes) if holes and len(shell) > 2 else drawn(shell, closed=True)


def _xy(points: Any) -> Any:
    return np.asarray(points, float)[:, :2] if len(points) else ()


def _class_name(classification: Any) -> str:
    if not isinstance(classification, dict):
        return str(classification or "")
    # Before version 0.4, a derived class held its parent.
    parent = _class_name(classification.get("parentClass"))
    names = classification.get("names") or [parent, classification.get("name")]
    return ": ".join(str(name) for name in names if name)


def _case(metadata: dict[str, Any]) -> str:
    return next((str(metadata[key]).strip() for key in _CASE_KEYS if metadata.get(key)), "")


def _measurements(stored: Any) -> dict[str, float]:
    if isinstance(stored, list):  # Before QuPath 0.4.
        stored = {entry["name"]: entry["value"] for entry in stored}
    return {name: float(x) for name, x in stored.items() if isinstance(x, int | float)}
