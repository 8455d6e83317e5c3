"""The usable cases of a table: predictors, outcome and patients, and what was left out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from napari_nodepredict.arrays import Array, Mask
from napari_nodepredict.columns import CASE, MEASURED_WITH
from napari_nodepredict.errors import InputError, listed
from napari_nodepredict.outcome.cases.outcomes import parse_outcome
from napari_nodepredict.outcome.cases.predictors import (
    as_text,
    encoded_names,
    measured_columns,
    named_columns,
    predictors_of,
    require_columns,
)
from napari_nodepredict.settings import differences
from napari_nodepredict.tables.rows import row_name

MIN_PATIENTS_PER_CLASS = 5
MAX_CASES = 50_000
MAX_SITES = 100

_CASE_COLUMNS = (CASE, "case_id", "id")
_PATIENT_COLUMNS = ("patient", "patient_id", "subject", "subject_id", "bcr_patient_barcode")
# Rows that agree in this many continuous predictors are copies, whatever their ids say.
_FINGERPRINT_COLUMNS = 4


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
    clinical: Sequence[str] = ()
    sites: Array | None = None
    """If given, validation leaves out one site at a time."""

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
    def patients_per_class(self) -> list[int]:
        return [len(np.unique(self.groups[self.outcome == value])) for value in (0, 1)]

    def with_predictors(self, names: Sequence[str]) -> Self:
        """The same cases, and so the same folds, with other columns of the table."""
        clinical = [name for name in self.clinical if name in names]
        return replace(self, predictors=predictors_of(self.rows, names), clinical=clinical)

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
            sites=None if self.sites is None else self.sites[kept],
        )


def select_cases(
    table: pd.DataFrame,
    target: str,
    *,
    features: Sequence[str] | None = None,
    clinical: Sequence[str] = (),
    patient: str | None = None,
    site: str | None = None,
) -> Cases:
    """Pick the cases and predictors of a table for training or validation.

    Parameters
    ----------
    table
        One row per case.
    target
        The column to predict.
    features
        Columns, or features such as `circularity` for all their statistics. By default, the
        measured features and nothing else.
    clinical
        More predictors, numeric or categorical.
    patient
        The column that ties a patient's cases together. By default `patient`, or else `case`.
    site
        The column whose values validation leaves out one at a time.
    """
    require_columns(table, [target])
    features = named_columns(table, features) if features else measured_columns(table, target)
    clinical = [name for name in named_columns(table, clinical) if name not in features]
    if not features and not clinical:
        raise InputError(
            "The table has no measured features, which are named like 'circularity_mean'. "
            "Name the columns to use as features."
        )
    if target in (*features, *clinical):
        raise InputError(f"'{target}' is the target, so it cannot be a predictor too.")

    names = encoded_names(table, features), encoded_names(table, clinical)
    cases = labelled_cases(table, target, *names, patient=patient, site=site)
    counts = cases.patients_per_class
    if min(counts) < MIN_PATIENTS_PER_CLASS:
        raise InputError(
            f"Too few patients: {counts[0]} {cases.class_names[0]} and {counts[1]} "
            f"{cases.class_names[1]}{_losses(cases.left_out)}. Each class needs at least "
            f"{MIN_PATIENTS_PER_CLASS}, and a useful answer needs several dozen."
        )
    return _without_constants(cases)


def labelled_cases(
    table: pd.DataFrame,
    target: str,
    features: Sequence[str],
    clinical: Sequence[str] = (),
    *,
    patient: str | None = None,
    site: str | None = None,
) -> Cases:
    """The rows that have an outcome and predictors, which are given by their encoded names."""
    if len(table) > MAX_CASES:
        raise InputError(
            f"The table has {len(table):,} rows, and the limit is {MAX_CASES:,} cases. "
            "Choose a table with one row per case, not per nucleus."
        )
    require_columns(table, filter(None, [target, patient, site]))
    table = table if table.index.is_unique else table.reset_index(drop=True)
    outcome = parse_outcome(table[target])
    values = np.asarray(outcome.values, dtype=float)
    predictors = predictors_of(table, [*features, *clinical])
    ids = _names(table, _CASE_COLUMNS, table.index.to_series().map(partial(row_name, table)))
    sites = as_text(table[site]) if site else None

    reasons = pd.Series("", index=table.index)
    if sites is not None:
        reasons[sites.isna()] = f"no {site}"
    reasons[predictors[list(features or clinical)].isna().all(axis=1)] = "no features"
    reasons[np.isnan(values)] = f"unknown {target}"
    used = (reasons == "").to_numpy()
    left_out = list(zip(ids[~used], reasons[~used], strict=True))
    if len(present := np.unique(values[used])) < 2:
        found = f"only {outcome.class_names[int(present[0])]}" if len(present) else "no"
        raise InputError(
            f"The table has {found} cases{_losses(left_out)}. Add cases of both classes."
        )
    if sites is not None and not 2 <= (count := sites[used].nunique()) <= MAX_SITES:
        raise InputError(
            f"Leaving out each site takes 2 to {MAX_SITES} of them, and '{site}' has {count}. "
            "Choose another column."
        )

    named = _names(table, [patient] if patient else _PATIENT_COLUMNS, ids)
    cases = Cases(
        predictors=predictors[used].reset_index(drop=True),
        outcome=values[used].astype(np.int64),
        ids=ids[used].to_numpy(object),
        patients=_patients(named[used], predictors[used]),
        target=target,
        class_names=(outcome.class_names[0], outcome.class_names[1]),
        mapping=outcome.mapping,
        measured_with=_measured_with(table[used], ids[used]),
        rows=table[used].reset_index(drop=True),
        left_out=left_out,
        clinical=list(clinical),
        sites=None if sites is None else sites[used].to_numpy(object),
    )
    return replace(cases, notes=_notes(cases))


def _fingerprints(predictors: pd.DataFrame) -> Array:
    """A number per row that copies share, if there are enough predictors to tell copies apart."""
    continuous = predictors.loc[:, predictors.nunique() > min(20, len(predictors) / 4)]
    telling = continuous.notna().sum(axis=1).to_numpy() >= _FINGERPRINT_COLUMNS
    if not telling.any():
        return np.arange(len(predictors))
    copies = pd.factorize(pd.util.hash_pandas_object(continuous, index=False))[0]
    return np.where(telling, copies, len(copies) + np.arange(len(copies)))


def _names(table: pd.DataFrame, columns: Sequence[str], fallback: pd.Series) -> pd.Series:
    column = next((name for name in columns if name in table), None)
    if column is None:
        return fallback
    text = table[column].astype("string").str.strip().fillna("").astype(object)
    return text.where(text != "", fallback)


def _patients(named: pd.Series, predictors: pd.DataFrame) -> Array:
    """One name for all rows that share a patient or their measurements."""
    count = len(named)
    keys = [named.str.casefold(), _fingerprints(predictors)]
    rows = pd.Series(np.arange(count))
    firsts = np.concatenate([rows.groupby(np.asarray(key)).transform("first") for key in keys])
    links = coo_array((np.ones(len(firsts)), (np.tile(rows, len(keys)), firsts)), (count, count))
    return named.groupby(connected_components(links)[1]).transform("first").to_numpy(object)


def _measured_with(rows: pd.DataFrame, ids: pd.Series) -> str:
    if MEASURED_WITH not in rows:
        return ""
    kinds = as_text(rows[MEASURED_WITH]).dropna().drop_duplicates()
    for row, kind in kinds.iloc[1:].items():
        if found := differences(kinds.iloc[0], kind):
            raise InputError(
                f"Case {ids[row]} was measured otherwise than case {ids[kinds.index[0]]}: "
                f"{'; '.join(found)}. Measure all cases with the same settings."
            )
    return kinds.iloc[0] if len(kinds) else ""


def _losses(left_out: Sequence[tuple[str, str]]) -> str:
    counts = pd.Series([reason for _, reason in left_out]).value_counts()
    text = ", ".join(f"{count} with {reason}" for reason, count in counts.items())
    return f" (left out: {text})" if text else ""


def _notes(cases: Cases) -> list[str]:
    notes = []
    sizes = pd.Series(cases.patients).value_counts()
    if repeated := list(sizes.index[sizes > 1]):
        notes.append(
            f"Some rows share a patient or all their measurements ({listed(repeated)}). "
            "Such rows count as one patient and are always held out together."
        )
    outcomes = pd.Series(cases.outcome).groupby(cases.patients).nunique()
    if mixed := list(outcomes.index[outcomes > 1]):
        notes.append(f"Some patients have cases of both classes ({listed(mixed)}). Check them.")
    if gaps := cases.predictors.isna().any(axis=1).sum():
        notes.append(
            f"Values are missing in {gaps} of the cases. Each model fills them in from its own "
            "training cases."
        )
    negative, positive = (cases.predictors[cases.outcome == value] for value in (0, 1))
    apart = (negative.max() < positive.min()) | (positive.max() < negative.min())
    if twins := list(apart.index[apart]):
        notes.append(
            f"The classes do not overlap at all in {listed(twins)}. Check that this is not "
            f"'{cases.target}' under another name."
        )
    return notes


def _without_constants(cases: Cases) -> Cases:
    varies = cases.predictors.nunique() > 1
    if not varies.any():
        raise InputError("Every predictor has the same value in all cases. Choose other columns.")
    if varies.all():
        return cases
    note = f"Constant or empty columns are not used: {listed(list(varies.index[~varies]))}."
    return replace(cases.with_predictors(list(varies.index[varies])), notes=[*cases.notes, note])
