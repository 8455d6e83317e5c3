"""The cases that a model is trained or validated on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from napari_nodepredict.arrays import Array, Mask
from napari_nodepredict.errors import listed
from napari_nodepredict.outcome.cases.groupings import Grouping
from napari_nodepredict.outcome.cases.missing_codes import Codes
from napari_nodepredict.outcome.cases.predictors import (
    predictors_of,
)
from napari_nodepredict.outcome.cases.site_columns import Sites


@dataclass(frozen=True, eq=False)
class Cases:
    """Cases with a known outcome. All arrays have one entry per row of `predictors`."""

    predictors: pd.DataFrame
    """Floats, NaN where missing. A category's level is a column such as `grade=high`."""
    outcome: Array
    ids: Array
    patients: Array
    target: str
    class_names: tuple[str, str]
    """The names of outcome 0 and outcome 1."""
    mapping: Mapping[str, str]
    """How each value of the target column was read."""
    measured_with: str
    rows: pd.DataFrame
    """The cases' rows of the table, with all its columns."""
    left_out: Sequence[tuple[str, str]] = ()
    """Each unused case, and the reason."""
    notes: Sequence[str] = ()
    """What a user should know. They name no case, since models keep them."""
    clinical: Sequence[str] = ()
    sites: Sites | None = None
    """Validation holds them out, and compares cases only within them."""
    patient_columns: Sequence[Grouping] = ()
    codes: Codes = field(default_factory=Codes)

    def __len__(self) -> int:
        return len(self.outcome)

    @cached_property
    def groups(self) -> Array:
        """Each case's patient as a number from 0."""
        return pd.factorize(self.patients)[0]

    @property
    def features(self) -> list[str]:
        """The predictors that are not clinical."""
        return [name for name in self.predictors.columns if name not in self.clinical]

    @property
    def is_combined(self) -> bool:
        """Whether there are both features and clinical columns, which get a model each."""
        return bool(self.clinical and self.features)

    @property
    def strata(self) -> Array:
        """A number for each case's site, which is 0 for all if there are no sites."""
        return self.sites.codes if self.sites else np.zeros(len(self), int)

    @property
    def told_apart(self) -> str:
        """How patients were told apart, in a sentence."""
        if columns := " and ".join(each.label for each in self.patient_columns):
            return f"Patients were told apart by {columns}."
        if len(set(self.patients)) < len(self):
            return "Rows with one case id or the same measurements count as one patient."
        return "Each case counts as a patient, since no column ties cases together."

    @property
    def remarks(self) -> list[str]:
        """The notes, after those that name patients."""
        outcomes = pd.Series(self.outcome).groupby(self.patients).nunique()
        mixed = list(outcomes.index[outcomes > 1])
        note = f"Some patients have cases of both classes ({listed(mixed)}). Check them."
        return [*[note] * bool(mixed), *self.notes]

    @property
    def patients_per_class(self) -> list[int]:
        return [len(np.unique(self.groups[self.outcome == value])) for value in (0, 1)]

    def with_predictors(self, names: Sequence[str]) -> Self:
        """The same cases, and so the same folds, with other columns of the table."""
        clinical = [name for name in self.clinical if name in names]
        # Encoded again, a part of a column's categories would make the others missing.
        source = self.predictors if set(names) <= set(self.predictors) else self.rows
        return replace(self, predictors=predictors_of(source, names), clinical=clinical)

    def without(self, dropped: Mask, reason: str) -> Self:
        """These cases less some, which join those left out."""
        kept = ~dropped
        return replace(
            self,
            predictors=self.predictors[kept].reset_index(drop=True),
            outcome=self.outcome[kept],
            ids=self.ids[kept],
            patients=self.patients[kept],
            rows=self.rows[kept].reset_index(drop=True),
            left_out=[*self.left_out, *((case, reason) for case in self.ids[dropped])],
            sites=self.sites and self.sites.among(kept),
        )
