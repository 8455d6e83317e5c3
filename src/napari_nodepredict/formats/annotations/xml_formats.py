"""The XML of Aperio ImageScope and of ASAP."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
import shapely
from defusedxml import DefusedXmlException, ElementTree

from napari_nodepredict.errors import InputError
from napari_nodepredict.formats.annotations.record import (
    Annotation,
    drawn,
    ellipse,
    means_exclusion,
    refuse_deeper,
)

_RECTANGLE, _ELLIPSE, _ARROW, _RULER, _COUNTER = "12345"


def read_xml(path: Path) -> Iterator[Annotation]:
    """The objects of either program's file. Each is dropped from memory once it is read."""
    parents: list[Element] = []
    try:
        with path.open("rb") as file:
            for event, element in ElementTree.iterparse(file, ("start", "end")):
                if event == "start":
                    parents.append(element)
                    refuse_deeper(len(parents))
                    if parents[0].tag not in ("Annotations", "ASAP_Annotations"):
                        raise InputError(
                            f"{path.name} is neither ImageScope's nor ASAP's XML. "
                            "Export the annotations from one of them, or as GeoJSON."
                        )
                    continue
                parents.pop()
                if element.tag == "Region":
                    yield _imagescope_region(element, layer=parents[1])
                    element.clear()
                elif element.tag == "Annotation" and parents[0].tag == "ASAP_Annotations":
                    yield _asap_annotation(element)
                    element.clear()
    except DefusedXmlException as error:
        raise InputError(
            f"{path.name} declares XML entities, which are never expanded. "
            "Save it again from ImageScope or ASAP."
        ) from error


def _imagescope_region(region: Element, layer: Element) -> Annotation:
    points, kind = _points(region.iter("Vertex")), region.get("Type")
    if kind == _ELLIPSE and points:
        geometry = ellipse(np.min(points, axis=0), np.max(points, axis=0))
    elif kind == _RECTANGLE and len(points) == 2:
        geometry = shapely.box(*points[0], *points[1])
    elif kind == _COUNTER:
        geometry = shapely.MultiPoint(points)
    else:
        geometry = drawn(points, closed=kind not in (_ARROW, _RULER))
    classification = layer.get("Name", "")
    is_negative = region.get("NegativeROA") == "1" or means_exclusion(classification)
    return Annotation(geometry, region.get("Text", ""), classification, is_negative)


def _asap_annotation(element: Element) -> Annotation:
    vertices = sorted(element.iter("Coordinate"), key=lambda vertex: int(vertex.get("Order", 0)))
    points, kind = _points(vertices), element.get("Type")
    if kind in ("Dot", "PointSet"):
        geometry = shapely.MultiPoint(points)
    else:
        geometry = drawn(points, closed=kind != "Measurement")
    group = element.get("PartOfGroup", "None")
    classification = "" if group == "None" else group
    return Annotation(geometry, element.get("Name", ""), classification, means_exclusion(group))


def _points(vertices: Iterable[Element]) -> list[list[float]]:
    # Both programs write decimal commas where Windows is set to use them.
    return [[float(vertex.attrib[axis].replace(",", ".")) for axis in "XY"] for vertex in vertices]
