"""A whole slide's results, read back from their folder and scored under other settings."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import shapely

from napari_nodepredict.errors import InputError
from napari_nodepredict.features.ihc.grading import grade
from napari_nodepredict.features.register import REMARKS
from napari_nodepredict.features.scores import score_nuclei
from napari_nodepredict.features.selection import mark_included
from napari_nodepredict.features.summary import MIN_NUCLEI, Measurement
from napari_nodepredict.slides.slide import Slide
from napari_nodepredict.stain.adapt import adapt_stain
from napari_nodepredict.tiling import Box
from napari_nodepredict.workflow.areas import Region
from napari_nodepredict.workflow.recipe import Recipe
from napari_nodepredict.workflow.results import provenance, refusal_of
from napari_nodepredict.workflow.whole_slide.analysis import NUCLEI, WholeSlideAnalysis

_READ = {"label", "area_um2", "dab_od", "dab_around_od", "positive_pixels_percent", *REMARKS}


@dataclass(frozen=True, eq=False)
class RescoredSlide(WholeSlideAnalysis):
    """It has the scores, but not the moments, whose nests would need every nucleus's pixels."""

    nuclei: pd.DataFrame
    """The columns that scores are made from."""

    @property
    def columns(self) -> pd.DataFrame:
        return self.nuclei


def stored_analysis(folder: Path, slide: Slide) -> tuple[Region, Recipe]:
    """What of this slide was analysed into a folder, and how."""
    try:
        notes = pq.read_schema(folder / NUCLEI).metadata
        origin, covered = json.loads(notes[b"nodepredict"]), json.loads(notes[b"region"])
    except (OSError, LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"{folder} holds no whole slide's results, or those of an earlier release. Choose "
            "another folder, or analyse the slide again."
        ) from error
    recipe = Recipe.restored(origin["recipe"], "Its recipe")
    then, now = origin["input"], provenance(slide, recipe)["input"]
    sizes = {then["bytes"], now["bytes"]} - {None}
    if tuple(then["shape"]) != slide.shape or len(sizes) > 1:
        raise InputError(f"These results are of '{then['name']}'. Open that slide first.")
    if not np.allclose(then["pixel_size_um"], slide.require_pixel_size()):
        raise InputError(
            f"These results were made at {then['pixel_size_um'][0]:g} µm per pixel. Type that "
            "pixel size, or analyse the slide again."
        )
    view = slide.at(recipe.resolution_um)
    area = shapely.from_wkb(covered["area"])
    return Region(view, Box.of(view.shape), area, covered["scope"]), recipe


def rescore_whole_slide(folder: Path, slide: Slide, settings: Recipe) -> RescoredSlide:
    """Score the stored nuclei by the thresholds, filters and choice of cells in `settings`."""
    region, stored = stored_analysis(folder, slide)
    recipe = stored.model_copy(update={"ihc": settings.ihc, "measure": settings.measure})
    wanted = _READ | {limit.feature for limit in recipe.measure.limits}
    held = pq.read_schema(folder / NUCLEI).names
    table = pd.read_parquet(folder / NUCLEI, columns=[name for name in held if name in wanted])
    if "dab_od" in table:
        table = grade(table, recipe.ihc, adapt_stain(recipe.chosen_stain(), slide).strongest_dab)
    table = mark_included(table, recipe.measure)
    scores = score_nuclei(table, recipe.measure, refusal_of(slide, recipe))
    areas, sizes = table.loc[table["included"], "area_um2"], {}
    if len(areas) >= MIN_NUCLEI and not scores["no_score"]:
        sizes = {"area_um2_median": float(areas.median()), "area_um2_sd": float(areas.std())}
    return RescoredSlide(region, recipe, Measurement(scores, {}, None, sizes), folder, table)
