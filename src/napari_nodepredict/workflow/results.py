"""What the analyses of a region and of a whole slide share: a case's row, and its summary file."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from napari_nodepredict import __version__
from napari_nodepredict.columns import MEASURED_WITH
from napari_nodepredict.features.scores import Columns, Scores, score_areas
from napari_nodepredict.features.summary import Measurement
from napari_nodepredict.slides.slide import Slide
from napari_nodepredict.stain.adapt import adapt_stain
from napari_nodepredict.stain.settings import WRONG_STAIN
from napari_nodepredict.storage import write_json
from napari_nodepredict.tissue.hotspot import is_lymphocyte_rich
from napari_nodepredict.tissue.mask import map_tissue
from napari_nodepredict.workflow.areas import Region, in_micrometres
from napari_nodepredict.workflow.recipe import Recipe

RECIPE, SUMMARY = "recipe.json", "summary.json"
ANALYSIS = "analysis"
"""The kind of a region's and a whole slide's outputs."""

Areas = Mapping[str, shapely.Geometry]
"""By name, in (row, column) slide pixels."""


@dataclass(frozen=True, eq=False)
class Analysis(ABC):
    """All that was measured in an area of a slide."""

    region: Region
    recipe: Recipe
    measurement: Measurement

    @property
    @abstractmethod
    def columns(self) -> Columns:
        """The table of nuclei, wherever it is kept."""

    @property
    @abstractmethod
    def measured_with(self) -> str:
        """The stamp by which a model tells whether these features compare with its own."""

    @property
    def summary(self) -> dict[str, float] | None:
        """The moments, or None with too few nuclei: `measurement.problem` then says why."""
        return self.measurement.summary

    def score_areas(self, areas: Areas) -> dict[str, Scores]:
        """Counts and IHC scores for each named area."""
        slide = self.region.view.slide
        areas_um = {name: in_micrometres(area, slide) for name, area in areas.items()}
        return score_areas(self.columns, areas_um, self.region.geometry_um, self.recipe.measure)

    def case_row(self) -> dict[str, Any]:
        """The analysis as a row of a case table: what it covers, its scores and its moments."""
        slide, about = self.region.view.slide, dict[str, Any]()
        if self.recipe.stain:
            stain = adapt_stain(self.recipe.stain, slide)
            sizes = np.asarray(self.columns["area_um2"])
            is_rich = not stain.is_ihc and is_lymphocyte_rich(sizes, self.recipe.hotspot)
            about = {"lymphocyte_rich": is_rich, "looks_like_other_stain": stain.looks_otherwise}
            about |= map_tissue(slide, stain).areas_mm2(slide, self.region.geometry)
        return {
            "covers": self.region.scope,
            **about,
            **self.measurement.scores,
            **self.measurement.descriptives,
            **(self.summary or {}),
            MEASURED_WITH: self.measured_with,
        }

    def write_summary(self, folder: Path, areas: Areas | None = None) -> None:
        """Write recipe.json, then summary.json, which marks a folder as complete."""
        details = {
            "problem": self.measurement.problem,
            "bounds_um": self.region.geometry_um.bounds,
            "areas": self.score_areas(areas) if areas else {},
        }
        self.recipe.save(folder / RECIPE)
        origin = provenance(self.region.view.slide, self.recipe)
        write_json(folder / SUMMARY, self.case_row() | details | origin)


def summary_files(folder: Path, recipe: Recipe) -> list[Path]:
    """The files that `Analysis.write_summary` would write."""
    return [folder / SUMMARY] + [folder / RECIPE] * (not recipe.is_stored_at(folder / RECIPE))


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
