"""The files that the analysis of a region leaves, each tied to its recipe, version and input."""

import math
import operator
from functools import partial
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from PIL import PngImagePlugin
from pydantic_core import to_json

from napari_nodepredict.features.scores import Scores
from napari_nodepredict.formats.annotations.geojson import write_labels_geojson
from napari_nodepredict.formats.labels.images import write_label_tiff
from napari_nodepredict.overwriting import Outputs
from napari_nodepredict.progress import Progress, silent
from napari_nodepredict.stain.adapt import adapt_stain
from napari_nodepredict.storage import PathLike, atomic_path, write_json
from napari_nodepredict.tables.files import write_table
from napari_nodepredict.tiling import map_on_threads
from napari_nodepredict.tissue.groups import SPECIMEN, tissue_groups
from napari_nodepredict.workflow.case_report.page import write_case_report
from napari_nodepredict.workflow.case_report.pictures import colours_of, outlined
from napari_nodepredict.workflow.recipe import Recipe
from napari_nodepredict.workflow.region.analysis import RegionAnalysis, analyze_slide
from napari_nodepredict.workflow.results import POOLED, Analysis, Areas, provenance, with_pooled

ANALYSIS = "analysis"
"""The kind of a region's and a whole slide's outputs."""
RECIPE, SUMMARY, REPORT = "recipe.json", "summary.json", "report.html"
TABLE, LABEL_TIFF, OVERLAY, GEOJSON = "nuclei.csv", "labels.tif", "overlay.png", "nuclei.geojson"

_LONGEST_PICTURE_SIDE, _PNG_HEADER_BYTES = 3000, 33


def write_analysis(
    out: PathLike,
    analysis: RegionAnalysis,
    *,
    areas: Areas | None = None,
    geojson: bool = False,
    overwrite: bool = False,
) -> None:
    """Write nuclei.csv, labels.tif, overlay.png, report.html, recipe.json and summary.json.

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
    placed = labels, region.view.mpp, region.origin_um
    writers = [
        partial(_write_overlay, folder / OVERLAY, analysis, origin),
        partial(write_table, folder / TABLE, analysis.nuclei),
        partial(write_label_tiff, folder / LABEL_TIFF, *placed, provenance=origin),
    ]
    if geojson:
        outlines = labels, region.to_slide_pixels, analysis.nuclei, region.view.slide
        writers.append(
            partial(write_labels_geojson, folder / GEOJSON, *outlines, provenance=origin)
        )
    list(map_on_threads(operator.call, writers))
    write_summary(folder, analysis, areas)


def summary_files(folder: Path, recipe: Recipe) -> list[Path]:
    """The files that `write_summary` would write."""
    names = [SUMMARY, REPORT] + [RECIPE] * (not recipe.is_stored_at(folder / RECIPE))
    return [folder / name for name in names]


def write_summary(folder: Path, analysis: Analysis, areas: Areas | None) -> None:
    """Write the report, the recipe, and last the summary, which marks a folder as complete.

    Without drawn `areas`, the tumour's get a row each.
    """
    others = other_groups(analysis)
    scores = analysis.score_areas(with_pooled(areas or analysis.tumour_areas))
    details = {
        "problem": analysis.measurement.problem,
        "bounds_um": analysis.region.geometry_um.bounds,
        "areas_pooled": scores.pop(POOLED, None),
        "areas": scores,
        "separate_tissue": others,
    }
    write_case_report(folder / REPORT, analysis, areas, others)
    analysis.recipe.save(folder / RECIPE)
    origin = provenance(analysis.region.view.slide, analysis.recipe)
    write_json(folder / SUMMARY, analysis.case_row() | details | origin)


def other_groups(analysis: Analysis, progress: Progress = silent) -> dict[str, Scores]:
    """The scores of each group of tissue that was set aside for the specimen, such as a control."""
    slide, recipe = analysis.region.view.slide, analysis.recipe
    if SPECIMEN not in analysis.region.scope:
        return {}
    groups = tissue_groups(slide, adapt_stain(recipe.chosen_stain(), slide))
    return {
        name: analyze_slide(slide, recipe, within=area, progress=progress).measurement.scores
        for name, area in groups.items()
        if name != SPECIMEN
    }


def _write_overlay(path: Path, analysis: RegionAnalysis, origin: dict[str, Any]) -> None:
    step = math.ceil(max(analysis.region_labels.shape) / _LONGEST_PICTURE_SIDE)
    rgb, labels = analysis.rgb[::step, ::step], analysis.region_labels[::step, ::step]
    picture = outlined(rgb, labels, colours_of(analysis), analysis.region.view.mpp * step)
    # Twice as quick as Pillow, for a file that is a little larger.
    strategy, row_filter = imagecodecs.PNG.STRATEGY.HUFFMAN_ONLY, imagecodecs.PNG.FILTER.SUB
    png = imagecodecs.png_encode(
        np.ascontiguousarray(picture), 1, strategy=strategy, filter=row_filter
    )
    with atomic_path(path) as unfinished, unfinished.open("wb") as file:
        file.write(png[:_PNG_HEADER_BYTES])
        PngImagePlugin.putchunk(file, b"iTXt", b"Description\0\0\0\0\0" + to_json(origin))
        file.write(png[_PNG_HEADER_BYTES:])
