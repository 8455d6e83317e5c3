"""Annotations from other programs, placed in a slide's pixels."""

import struct
import zlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import shapely

from napari_nodepredict.errors import InputError
from napari_nodepredict.formats.annotations.geojson import read_geojson, to_qupath
from napari_nodepredict.formats.annotations.imagej import read_rois
from napari_nodepredict.formats.annotations.napari_csv import read_napari_csv
from napari_nodepredict.formats.annotations.record import Annotation, repaired, transformed
from napari_nodepredict.formats.annotations.xml_formats import read_xml
from napari_nodepredict.formats.labels.images import LABEL_SUFFIXES, read_label_image
from napari_nodepredict.geometry.pixel_polygons import trace_labels
from napari_nodepredict.progress import Progress, silent
from napari_nodepredict.slides.slide import Slide
from napari_nodepredict.storage import PathLike, refuse_larger

__all__ = [
    "ANNOTATION_SUFFIXES",
    "Annotation",
    "cut_out_negatives",
    "read_annotations",
    "region_of",
]

MAX_ANNOTATION_BYTES = 2**30
MAX_COORDINATE = 10**7

# Each yields (x, y) with pixel corners on integers, as QuPath, ImageScope, ASAP and ImageJ do.
_READERS: dict[str, Callable[[Path], Iterable[Annotation]]] = {
    ".geojson": read_geojson,
    ".json": read_geojson,
    ".xml": read_xml,
    ".zip": read_rois,
    ".roi": read_rois,
    ".csv": read_napari_csv,
}
ANNOTATION_SUFFIXES = tuple(_READERS)

_PARSING_ERRORS = (
    *(ValueError, TypeError, LookupError, AttributeError, SyntaxError, RuntimeError, EOFError),
    *(OverflowError, struct.error, zlib.error, BadZipFile, shapely.errors.ShapelyError),
)


def read_annotations(
    path: PathLike, slide: Slide | None = None, progress: Progress = silent
) -> list[Annotation]:
    """Read QuPath GeoJSON, ImageScope or ASAP XML, ImageJ ROIs, napari's CSV or a label image.

    Give the `slide` that they were drawn on: QuPath counts from its scanned area, and a label
    image may be coarser than it. Outlines that cross themselves are repaired.
    """
    file = Path(path)
    if file.suffix.lower() in LABEL_SUFFIXES:
        image = read_label_image(file)
        labels, outlines = trace_labels(image.labels)
        placed = transformed(outlines, image.to_slide_pixels(slide))
        return [
            Annotation(outline, is_detection=True, measurements={"label": label})
            for label, outline in zip(labels.tolist(), placed, strict=True)
        ]
    if (reader := _READERS.get(file.suffix.lower())) is None:
        known = ", ".join(ANNOTATION_SUFFIXES + LABEL_SUFFIXES)
        raise InputError(f"{file.name} is no annotation file. Export one of: {known}.")
    refuse_larger(file, MAX_ANNOTATION_BYTES, "Export the objects of one region at a time.")
    found = _parsed(file, reader, progress)
    geometries = np.array([annotation.geometry for annotation in found], object)
    if not np.all(np.abs(shapely.get_coordinates(geometries)) <= MAX_COORDINATE):
        raise InputError(
            f"{file.name} has coordinates that are missing or beyond {MAX_COORDINATE:,}. "
            "Export it in the slide's pixels."
        )
    from_file = np.linalg.inv(to_qupath(slide if reader is read_geojson else None))
    geometries = repaired(transformed(geometries, from_file))
    kept = np.flatnonzero(~shapely.is_empty(geometries))
    return [Annotation(geometries[i], *found[i][1:]) for i in kept]


def _parsed(
    file: Path, reader: Callable[[Path], Iterable[Annotation]], progress: Progress
) -> list[Annotation]:
    found: list[Annotation] = []
    try:
        with np.errstate(invalid="ignore"):
            for annotation in reader(file):
                if len(found) % 2000 == 0:  # The total is unknown, so the bar only nears its end.
                    progress(len(found) / (len(found) + 50_000), "Reading annotations")
                found.append(annotation)
    except InputError:
        raise
    except _PARSING_ERRORS as error:
        raise InputError(
            f"{file.name} is damaged, cut short or holds no annotations ({error!r:.150}). "
            "Export it again from the program that made it."
        ) from error
    return found


def cut_out_negatives(annotations: Sequence[Annotation]) -> list[Annotation]:
    """The same annotations, with holes in the drawn regions where negative ones lie."""
    negative = shapely.union_all([a.geometry for a in annotations if a.is_negative])
    shapely.prepare(negative)
    return [
        a._replace(geometry=a.geometry.difference(negative))
        if not (a.is_negative or a.is_detection)
        and a.geometry.area
        and negative.intersects(a.geometry)
        else a
        for a in annotations
    ]


def region_of(annotations: Sequence[Annotation], slide: Slide | None = None) -> shapely.Geometry:
    """The area that annotations mark: the drawn regions, less those that are negative.

    Detections count only where nothing is drawn, as in a mask. If there are only negative
    regions, the area is the rest of `slide`.
    """
    areas = [a for a in annotations if a.geometry.area and not a.is_negative]
    regions = [a.geometry for a in areas if not a.is_detection] or [a.geometry for a in areas]
    negatives = [a.geometry for a in annotations if a.is_negative]
    if slide and negatives and not regions:
        regions = [shapely.box(-0.5, -0.5, *np.subtract(slide.shape, 0.5))]
    region = shapely.union_all(regions).difference(shapely.union_all(negatives))
    if not region.area:
        raise InputError(
            "The annotations enclose no area: they are all points, lines or negative regions. "
            "Outline the area to analyse."
        )
    return region
