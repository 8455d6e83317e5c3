"""What a model remembers of its training cases: enough to recognise them, and their range."""

import hashlib
from pathlib import PureWindowsPath
from typing import Self

import numpy as np
import pandas as pd
from pydantic import model_validator

from napari_nodepredict.arrays import Mask
from napari_nodepredict.columns import CASE
from napari_nodepredict.models.cases import Cases
from napari_nodepredict.models.predictors import as_text
from napari_nodepredict.models.state import State

_NAME_COLUMNS = (CASE, "case_id", "id", "patient", "patient_id")
_SLIDE = "slide"


class TrainingRecord(State):
    """The first four lists have an entry per case, and the last two one per column."""

    cases: list[str]
    patients: list[str]
    outcomes: list[int]
    held_out_scores: list[float]
    names: list[str]
    """The ids and slide files that the table gave. Row numbers are no names."""
    fingerprints: list[str]
    """Digests of the predictors, where they vary enough to tell cases apart."""
    lowest: list[float]
    highest: list[float]

    @classmethod
    def of(cls, cases: Cases, predictions: pd.DataFrame) -> Self:
        """Record cases, with their rows in the first repeat of a validation."""
        rows, predictors = predictions[predictions["repeat"] == 1], cases.predictors
        is_telling = (predictors.nunique() > min(20, len(cases) / 2)).sum() >= 3
        return cls(
            cases=list(rows["case"]),
            patients=list(rows["patient"]),
            outcomes=rows["outcome"].tolist(),
            held_out_scores=rows["score"].tolist(),
            names=sorted({name for names in _names(cases.rows) for name in names.dropna()}),
            fingerprints=sorted(set(_fingerprints(predictors))) if is_telling else [],
            lowest=predictors.min().tolist(),
            highest=predictors.max().tolist(),
        )

    @model_validator(mode="after")
    def _one_entry_per_case(self) -> Self:
        if len(set(map(len, (self.cases, self.patients, self.outcomes, self.held_out_scores)))) > 1:
            raise ValueError("its lists differ in length")
        return self

    def holds(self, table: pd.DataFrame, predictors: pd.DataFrame) -> Mask:
        """Whether each row has the id, patient, slide file or values of a training case."""
        copies = pd.Series(_fingerprints(predictors)).isin(self.fingerprints)
        return np.any([copies, *(names.isin(self.names) for names in _names(table))], axis=0)

    def far_outside(self, predictors: pd.DataFrame) -> pd.DataFrame:
        """Which values lie beyond the training range by more than its width."""
        lowest, highest = np.array([self.lowest, self.highest])
        return (predictors < 2 * lowest - highest) | (predictors > 2 * highest - lowest)


def _names(table: pd.DataFrame) -> list[pd.Series]:
    columns = [as_text(table[name]) for name in _NAME_COLUMNS if name in table]
    if _SLIDE in table:
        paths = as_text(table[_SLIDE])
        columns.append(paths.map(lambda path: PureWindowsPath(path).name, na_action="ignore"))
    return [column.astype("string").str.casefold() for column in columns]


def _fingerprints(predictors: pd.DataFrame) -> list[str]:
    """Six digits, so that a spreadsheet's rounding does not hide a case."""
    rows = (",".join(f"{value:.6g}" for value in row) for row in predictors.to_numpy().tolist())
    return [hashlib.sha256(row.encode()).hexdigest()[:16] for row in rows]
