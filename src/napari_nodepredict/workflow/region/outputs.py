"""The files that the analysis of a region leaves, each tied to its recipe, version and input."""

import math
from pathlib import Path
from typing import Any

from PIL import Image, PngImagePlugin
from pydantic_core import to_json

from napari_nodepredict.arrays import Labels, Rgb
from napari_nodepredict.formats.annotations.geojson import write_labels_geojson
from napari_nodepredict.formats.labels.images import write_label_tiff
from napari_nodepredict.geometry.labels import edges
from napari_nodepredict.overwriting import Outputs
from napari_nodepredict.storage import PathLike, atomic_path
from napari_nodepredict.tables.files import write_table
from napari_nodepredict.workflow.region.analysis import RegionAnalysis
from napari_nodepredict.workflow.results import ANALYSIS, SUMMARY, Areas, provenance, summary_files

TABLE, LABEL_TIFF, OVERLAY, GEOJSON = "nuclei.csv", "labels.tif", "overlay.png", "nuclei.geojson"
OUTLINE_COLOUR = (0, 230, 130)

_LONGEST_PICTURE_SIDE = 3000


def overlay(rgb: Rgb, labels: Labels) -> Rgb:
    """The image with each nucleus's outline drawn on it."""
    picture = rgb.copy()
    picture[edges(labels)] = OUTLINE_COLOUR
    return picture


def write_analysis(
    out: PathLike,
    analysis: RegionAnalysis,
    *,
    areas: Areas | None = None,
    geojson: bool = False,
    overwrite: bool = False,
) -> None:
    """Write nuclei.csv, labels.tif, overlay.png, recipe.json and summary.json into a folder.

    The summary comes last, so a folder that has one is complete.

    Parameters
    ----------
    areas : mapping of name to geometry, optional
        Areas in slide pixels, each of which gets its own scores in the summary.
    geojson : bool
        Also write nuclei.geojson, for QuPath.
    overwrite : bool
        Replace files there that are not an earlier analysis's, or have been edited.
    """
    folder = Path(out)
    files = [folder / name for name in region_files(geojson)]
    files += summary_files(folder, analysis.recipe)
    with Outputs(ANALYSIS, files, [analysis.region.view.slide.path], overwrite=overwrite):
        _write_files(folder, analysis, areas, geojson)


def region_files(geojson: bool) -> list[str]:
    """What `write_analysis` writes before the summary."""
    return [TABLE, LABEL_TIFF, OVERLAY] + [GEOJSON] * geojson


def _write_files(
    folder: Path, analysis: RegionAnalysis, areas: Areas | None, geojson: bool
) -> None:
    region, labels = analysis.region, analysis.region_labels
    origin = provenance(region.view.slide, analysis.recipe)
    (folder / SUMMARY).unlink(missing_ok=True)
    write_table(folder / TABLE, analysis.nuclei)
    write_label_tiff(
        folder / LABEL_TIFF, labels, region.view.mpp, region.origin_um, provenance=origin
    )
    _write_overlay(folder / OVERLAY, analysis, origin)
    if geojson:
        placed = labels, region.to_slide_pixels, analysis.nuclei, region.view.slide
        write_labels_geojson(folder / GEOJSON, *placed, provenance=origin)
    analysis.write_summary(folder, areas)


def _write_overlay(path: Path, analysis: RegionAnalysis, origin: dict[str, Any]) -> None:
    step = math.ceil(max(analysis.region_labels.shape) / _LONGEST_PICTURE_SIDE)
    picture = overlay(analysis.rgb[::step, ::step], analysis.region_labels[::step, ::step])
    notes = PngImagePlugin.PngInfo()
    notes.add_text("Description", to_json(origin).decode())
    with atomic_path(path) as partial:
        Image.fromarray(picture).save(partial, pnginfo=notes, compress_level=1)
