"""ImageJ's and Fiji's ROI files and ROI sets."""

from collections.abc import Iterator
from functools import reduce
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import shapely
from roifile import ROI_TYPE, ImagejRoi

from napari_nodepredict.errors import InputError
from napari_nodepredict.formats.annotations.record import Annotation, drawn, ellipse
from napari_nodepredict.geometry.raster import enclosed_area

MAX_ROI_SET_BYTES = 256 * 2**20

_LINES = (ROI_TYPE.LINE, ROI_TYPE.FREELINE, ROI_TYPE.POLYLINE, ROI_TYPE.ANGLE)


def read_rois(path: Path) -> Iterator[Annotation]:
    """The ROI of a .roi file, or those of the ROI Manager's .zip."""
    if path.suffix.lower() == ".roi":
        yield _annotation(path.read_bytes(), path.stem)
        return
    with ZipFile(path) as archive:
        entries = [
            entry
            for entry in archive.infolist()
            if entry.filename.endswith(".roi") and not entry.filename.startswith("__MACOSX")
        ]
        if not entries:
            raise InputError(f"{path.name} holds no ImageJ ROIs. Unpack it, and choose a file.")
        if sum(entry.file_size for entry in entries) > MAX_ROI_SET_BYTES:
            raise InputError(
                f"{path.name} unpacks to over {MAX_ROI_SET_BYTES // 2**20} MB, the limit for a "
                "ROI set. Export a label image instead."
            )
        for entry in entries:
            yield _annotation(archive.read(entry), Path(entry.filename).stem)


def _annotation(content: bytes, name: str) -> Annotation:
    roi = ImagejRoi.frombytes(content)
    return Annotation(_geometry(roi), roi.name or name, f"Group {roi.group}" if roi.group else "")


def _geometry(roi: ImagejRoi) -> shapely.Geometry:
    if roi.composite:
        rings = (drawn(ring, closed=True) for ring in roi.coordinates(multi=True))
        return reduce(shapely.symmetric_difference, map(enclosed_area, rings))
    if roi.roitype in (ROI_TYPE.RECT, ROI_TYPE.OVAL):
        corners: tuple[tuple[float, float], ...] = (roi.left, roi.top), (roi.right, roi.bottom)
        if roi.subpixelrect:
            corners = (roi.xd, roi.yd), (roi.xd + roi.widthd, roi.yd + roi.heightd)
        is_oval = roi.roitype == ROI_TYPE.OVAL
        return ellipse(*corners) if is_oval else shapely.box(*corners[0], *corners[1])
    points = np.asarray(roi.coordinates(), float)
    # ImageJ counts areas from the pixels' corners, but points and lines from their centres.
    if roi.roitype == ROI_TYPE.POINT:
        return shapely.multipoints(points + 0.5)
    return (
        drawn(points + 0.5, closed=False) if roi.roitype in _LINES else drawn(points, closed=True)
    )
