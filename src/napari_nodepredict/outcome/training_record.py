"""What a model remembers of its training cases: enough to recognise them, and their range."""

import hashlib
from typing import Self

import numpy as np
import pandas as pd
from pydantic import model_validator

from napari_nodepredict.arrays import Mask
from napari_nodepredict.columns import CASE
from napari_nodepredict.outcome.cases.predictors import as_text
from napari_nodepredict.outcome.cases.selection import Cases
from napari_nodepredict.outcome.estimators.state import State

_SLIDE, _COVERS = "slide", "covers"


class TrainingRecord(State):
    """The first three lists have an entry per case, and the last two one per column."""

    cases: list[str]
    outcomes: list[int]
    held_out_scores: list[float]
    name_columns: list[str]
    names: list[str]
    """The ids and slide files in `name_columns`. Row numbers are no names."""
    covers: list[str]
    """What the cases' features came from, such as a hotspot."""
    fingerprints: list[str]
    """Digests of the predictors, where they vary enough to tell cases apart."""
    lowest: list[float]
    highest: list[float]

    @classmethod
    def of(cls, cases: Cases, predictions: pd.DataFrame) -> Self:
        """Record cases, with their rows in the first repeat of a validation."""
        rows, predictors = predictions[predictions["repeat"] == 1], cases.predictors
        is_telling = (predictors.nunique() > min(20, len(cases) / 2)).sum() >= 3
        given = [c for c, cells in cases.rows.items() if _holds_ids(cells, cases)]
        name_columns = list(dict.fromkeys([CASE, "patient", _SLIDE, *given]))
        return cls(
            cases=list(rows["case"]),
            outcomes=rows["outcome"].tolist(),
            held_out_scores=rows["score"].tolist(),
            name_columns=name_columns,
            names=sorted(
                {name for names in _names(cases.rows, name_columns) for name in names.dropna()}
            ),
            covers=sorted(set(_covers(cases.rows)) - {""}),
            fingerprints=sorted(set(_fingerprints(predictors))) if is_telling else [],
            lowest=predictors.min().tolist(),
            highest=predictors.max().tolist(),
        )

    @model_validator(mode="after")
    def _one_entry_per_case(self) -> Self:
        if not len(self.cases) == len(self.outcomes) == len(self.held_out_scores):
            raise ValueError("its lists differ in length")
        return self

    def holds(self, table: pd.DataFrame, predictors: pd.DataFrame) -> Mask:
        """Whether each row has the id, patient, slide file or values of a training case."""
        copies = pd.Series(_fingerprints(predictors)).isin(self.fingerprints)
        named = (names.isin(self.names) for names in _names(table, self.name_columns))
        return np.any([copies, *named], axis=0)

    def other_covers(self, table: pd.DataFrame) -> list[str]:
        """What each row covers, if no training case did, or else an empty string."""
        return ["" if x in self.covers or not self.covers else x for x in _covers(table)]

    def far_outside(self, predictors: pd.DataFrame) -> pd.DataFrame:
        """Which values lie beyond the training range by more than its width."""
        lowest, highest = np.array([self.lowest, self.highest])
        return (predictors < 2 * lowest - highest) | (predictors > 2 * highest - lowest)


def _holds_ids(cells: pd.Series, cases: Cases) -> bool:
    text = as_text(cells)
    return any(np.mean(text == ids) > 0.5 for ids in (cases.ids, cases.patients))


def _covers(table: pd.DataFrame) -> list[str]:
    return list(as_text(table[_COVERS]).fillna("")) if _COVERS in table else [""] * len(table)


def _names(table: pd.DataFrame, columns: list[str]) -> list[pd.Series]:
    names = {c: as_text(table[c]).astype("string").str.casefold() for c in columns if c in table}
    if _SLIDE in names:
        names[_SLIDE] = names[_SLIDE].str.replace(r"^.*[/\\]", "", regex=True)
    return list(names.values())


def _fingerprints(predictors: pd.DataFrame) -> list[str]:
    """Six digits, so that a spreadsheet's rounding does not hide a case."""
    rows = (",".join(f"{value:.6g}" for value in row) for row in predictors.to_numpy().tolist())
    return [hashlib.sha256(row.encode()).hexdigest()[:16] for row in rows]
