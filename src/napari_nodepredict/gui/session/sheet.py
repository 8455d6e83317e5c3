"""What the Feature table shows of a layer, in one form for histology and cytology."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from napari_nodepredict import lazy
from napari_nodepredict.arrays import Floats
from napari_nodepredict.columns import (
    CASE,
    CELL_CLASS,
    COLOUR_FEATURES,
    CYTOLOGY_COLUMNS,
    CYTOLOGY_FEATURES,
    DESCRIPTIVE_STATISTICS,
    MEASURED_WITH,
    TUMOUR,
)
from napari_nodepredict.errors import InputError
from napari_nodepredict.features.register import FEATURES
from napari_nodepredict.features.settings import Limit
from napari_nodepredict.settings import describe, unit_of
from napari_nodepredict.slides.slide import Slide
from napari_nodepredict.workflow.recipe import Recipe

_TITLES = {
    "intensity": "DAB grade",
    "se": "SE",
    "sd": "SD",
    "cv": "CV",
    "cell_class": "Class",
    "kept": "Scored",
    "included": "In summary",
}


@dataclass(frozen=True, eq=False)
class Sheet:
    nuclei: pd.DataFrame
    features: tuple[str, ...]
    """The columns to colour and filter by."""
    distributions: dict[str, Floats]
    summary: dict[str, Any] | None
    problem: str | None
    case_row: dict[str, Any]
    slide: Slide
    recipe: Recipe

    @property
    def is_cytology(self) -> bool:
        return self.features == CYTOLOGY_FEATURES

    def counts(self) -> str:
        """How many nuclei there are, and why some are not in the summary."""
        nuclei = self.nuclei
        left = ~nuclei["included"].to_numpy()
        parts = [f"{len(nuclei) - left.sum():,} of {len(nuclei):,} nuclei are in the summary"]
        reasons = {"filtered out": ~nuclei["kept"], "cut by the edge": nuclei["on_edge"]}
        if CELL_CLASS in nuclei and self.recipe.measure.is_of_tumour:
            reasons = {"not tumour": nuclei[CELL_CLASS] != TUMOUR} | reasons
        if "positive" in nuclei:
            reasons["negative"] = ~nuclei["positive"]
        if "found_edge" in nuclei:
            reasons |= {"found no edge": ~nuclei["found_edge"], "repeated": nuclei["repeated"]}
        for reason, applies in reasons.items():
            if count := (left & applies.to_numpy()).sum():
                parts.append(f"{count:,} {reason}")
            left &= ~applies.to_numpy()
        if left.any():
            parts.append(f"{left.sum():,} too thin or too large")
        return self.problem or f"{parts[0]}{'; ' * (len(parts) > 1)}{', '.join(parts[1:])}."

    def shown_table(self) -> pd.DataFrame:
        """The nuclei under plain titles, with the columns that users look at first in front."""
        front = ["label", CELL_CLASS] if CELL_CLASS in self.nuclei else ["label"]
        front += sorted(self.features, key=lambda name: name in COLOUR_FEATURES)
        order = [*front, *self.nuclei.columns.drop(front)]
        return self.nuclei[order].rename(columns=title_of)

    def summary_table(self, *, descriptive: bool = False) -> pd.DataFrame:
        """A row per feature, and a column per statistic: the paper's, or median, SD and CV."""
        named = (f"{name}_{x}" for name in self.features for x in DESCRIPTIVE_STATISTICS)
        others = {name: self.case_row[name] for name in named if name in self.case_row}
        rows: dict[str, dict[str, Any]] = {}
        for column, value in (others if descriptive else self.summary or {}).items():
            feature, _, statistic = column.rpartition("_")
            rows.setdefault(feature, {"feature": title_of(feature)})[statistic] = value
        return pd.DataFrame(list(rows.values()))


def histology_sheet(measured: "lazy.RegionAnalysis") -> Sheet:
    found = measured.measurement
    return Sheet(
        measured.nuclei,
        tuple(feature for feature in FEATURES if feature in measured.nuclei),
        found.distributions,
        found.summary,
        found.problem,
        measured.case_row(),
        measured.region.view.slide,
        measured.recipe,
    )


def cytology_sheet(
    table: pd.DataFrame, limits: list[Limit], slide: Slide, recipe: Recipe, measured_with: str
) -> Sheet:
    kept = lazy.within_limits(table, limits)
    usable = lazy.usable_nuclei(table.assign(included=kept & table.get("included", True)))
    nuclei = table.assign(kept=kept, included=table.index.isin(usable.index))
    distributions = {feature: usable[feature].to_numpy() for feature in CYTOLOGY_FEATURES}
    if limits:
        measured_with += " | " + describe({"filters": ", ".join(map(str, limits))})
    try:
        row, problem = lazy.cytology_row("", nuclei, measured_with), None
        del row[CASE]
        summary = {column: row[column] for column in CYTOLOGY_COLUMNS}
    except InputError as error:
        row, summary, problem = {MEASURED_WITH: measured_with}, None, str(error)
    return Sheet(nuclei, CYTOLOGY_FEATURES, distributions, summary, problem, row, slide, recipe)


def title_of(column: str) -> str:
    """A column's name in plain words, with its unit."""
    unit = unit_of(column)
    words = column.removeprefix("cyto_").split("_")[: -1 if unit else None]
    title = " ".join(words)
    title = title if len(title) == 1 else title.capitalize()
    title = FEATURES[column].title if column in FEATURES else title
    return _TITLES.get(column, f"{title} ({unit})" if unit else title)
