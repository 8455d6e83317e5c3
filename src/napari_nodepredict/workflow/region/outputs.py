"""The files that the analysis of a region leaves, each tied to its recipe, version and input."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import shapely
from PIL import Image, PngImagePlugin
from pydantic_core import to_json

from napari_nodepredict import __version__
from napari_nodepredict.arrays import Labels, Rgb
from napari_nodepredict.formats.annotations.geojson import write_labels_geojson
from napari_nodepredict.formats.labels.images import write_label_tiff
from napari_nodepredict.geometry.labels import edges
from napari_nodepredict.slides.slide import Slide
from napari_nodepredict.stain.settings import WRONG_STAIN
from napari_nodepredict.storage import PathLike, atomic_path, refuse_to_overwrite, write_json
from napari_nodepredict.tables.files import write_table
from napari_nodepredict.workflow.recipe import Recipe
from napari_nodepredict.workflow.region.analysis import RegionAnalysis

RECIPE, SUMMARY = "recipe.json", "summary.json"
TABLE, LABEL_TIFF, OVERLAY, GEOJSON = "nuclei.csv", "labels.tif", "overlay.png", "nuclei.geojson"
OUTLINE_COLOUR = (0, 230, 130)

_LONGEST_PICTURE_SIDE = 3000


def provenance(slide: Slide, recipe: Recipe) -> dict[str, Any]:
    """What a reader needs to repeat a result."""
    return {
        "notice": "For research use only.",
        "version": __version__,
        "input": {
            "name": slide.name,
            "path": slide.path and str(slide.path.resolve()),
            "bytes": slide.path and slide.path.stat().st_size,
            "shape": slide.shape,
            "pixel_size_um": slide.pixel_size,
        },
        "recipe": recipe.stamped(),
    }


def case_summary(row: Mapping[str, Any]) -> str:
    """A case's counts and scores in a sentence or two, with what they cover."""
    sentences = [f"{row['nuclei_found']:,} nuclei in the {row['covers']}."]
    if row.get("percent_positive") is not None:
        sentences.append(
            f"Of {row['scored_nuclei']} there, {row['percent_positive']:.1f}% are positive: "
            f"H-score {row['h_score']:.0f}, Allred {row['allred']}."
        )
    if row.get("looks_like_other_stain"):
        sentences.append(WRONG_STAIN)
    if row.get("lymphocyte_rich"):
        sentences.append("The region is rich in lymphocytes. Check that it shows tumour.")
    return " ".join(sentences)


def overlay(rgb: Rgb, labels: Labels) -> Rgb:
    """The image with each nucleus's outline drawn on it."""
    picture = rgb.copy()
    picture[edges(labels)] = OUTLINE_COLOUR
    return picture


def write_analysis(
    out: PathLike,
    analysis: RegionAnalysis,
    *,
    areas: Mapping[str, shapely.Geometry] | None = None,
    geojson: bool = False,
) -> None:
    """Write nuclei.csv, labels.tif, overlay.png, recipe.json and summary.json into a folder.

    The summary comes last, so a folder that has one is complete.

    Parameters
    ----------
    areas : mapping of name to geometry, optional
        Areas in slide pixels, each of which gets its own scores in the summary.
    geojson : bool
        Also write nuclei.geojson, for QuPath.
    """
    folder, region, labels = Path(out), analysis.region, analysis.region_labels
    refuse_to_overwrite([folder / LABEL_TIFF, folder / OVERLAY], [region.view.slide.path])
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
    analysis.recipe.save(folder / RECIPE)
    summary = {
        **analysis.case_row(),
        "problem": analysis.measurement.problem,
        "bounds_um": region.geometry_um.bounds,
        "areas": analysis.score_areas(areas or {}),
    }
    write_json(folder / SUMMARY, summary | origin)


def _write_overlay(path: Path, analysis: RegionAnalysis, origin: dict[str, Any]) -> None:
    step = math.ceil(max(analysis.region_labels.shape) / _LONGEST_PICTURE_SIDE)
    picture = overlay(analysis.rgb[::step, ::step], analysis.region_labels[::step, ::step])
    notes = PngImagePlugin.PngInfo()
    notes.add_text("Description", to_json(origin).decode())
    with atomic_path(path) as partial:
        Image.fromarray(picture).save(partial, pnginfo=notes, compress_level=1)
