"""The usable cases of a table: predictors, outcome and patients, and what was left out."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from napari_nodepredict.arrays import Floats
from napari_nodepredict.columns import CASE, MEASURED_WITH
from napari_nodepredict.errors import InputError, listed
from napari_nodepredict.outcome.cases.choices import NONE
from napari_nodepredict.outcome.cases.missing_codes import Codes
from napari_nodepredict.outcome.cases.outcomes import parse_outcome
from napari_nodepredict.outcome.cases.patient_columns import find_patients
from napari_nodepredict.outcome.cases.predictors import (
    as_text,
    encoded_names,
    measured_columns,
    named_columns,
    predictors_of,
    require_columns,
    source_columns,
)
from napari_nodepredict.outcome.cases.record import Cases
from napari_nodepredict.outcome.cases.site_columns import find_sites
from napari_nodepredict.settings import differences
from napari_nodepredict.tables.rows import row_name

MIN_PATIENTS_PER_CLASS = 5
MAX_CASES = 50_000

_CASE_COLUMNS = (CASE, "case_id", "id")


def select_cases(
    table: pd.DataFrame,
    target: str,
    *,
    features: Sequence[str] | None = None,
    clinical: Sequence[str] = (),
    patient: str | None = None,
    site: str | Sequence[str] | None = None,
    missing: Sequence[str | float] = (),
    real: Sequence[str | float] = (),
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
        Numeric or categorical columns for a clinical model, to which the features then add.
    patient
        The column that ties a patient's cases together, or "none". By default, any that does.
    site
        The column of hospitals, scanners or batches to hold out, or "none". By default, any that
        is named so. Of several, the first is held out and cases are compared within all.
    missing, real
        Whether a number such as 999 means "not known": `999`, or `"tumour_size_mm=999"`.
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
    codes = Codes(missing=missing, real=real)
    cases = labelled_cases(table, target, *names, patient=patient, site=site, codes=codes)
    counts = cases.patients_per_class
    if min(counts) < MIN_PATIENTS_PER_CLASS:
        how = f" {cases.told_apart}" * (sum(counts) < len(cases))
        raise InputError(
            f"Too few patients: {counts[0]} {cases.class_names[0]} and {counts[1]} "
            f"{cases.class_names[1]}{_losses(cases.left_out)}. Each class needs at least "
            f"{MIN_PATIENTS_PER_CLASS}, and a useful answer needs several dozen.{how}"
        )
    return _without_constants(cases)


def labelled_cases(
    table: pd.DataFrame,
    target: str,
    features: Sequence[str],
    clinical: Sequence[str] = (),
    *,
    patient: str | None = None,
    site: str | Sequence[str] | None = None,
    codes: Codes,
    usual: Sequence[Floats] | None = None,
) -> Cases:
    """The rows that have an outcome and predictors, which are given by their encoded names.

    `usual` has each predictor's lowest and highest value, if a model knows them.
    """
    if len(table) > MAX_CASES:
        raise InputError(
            f"The table has {len(table):,} rows, and the limit is {MAX_CASES:,} cases. "
            "Choose a table with one row per case, not per nucleus."
        )
    sites = [site] if isinstance(site, str) else list(site or ())
    require_columns(table, [name for name in (target, patient, *sites) if name and name != NONE])
    table = table if table.index.is_unique else table.reset_index(drop=True)
    table = codes.blanked(table, [target, *source_columns([*features, *clinical])])
    outcome = parse_outcome(table[target])
    values = np.asarray(outcome.values, dtype=float)
    predictors = predictors_of(table, [*features, *clinical])
    ids = case_ids(table)

    reasons = pd.Series("", index=table.index)
    reasons[predictors[list(features or clinical)].isna().all(axis=1)] = "no features"
    reasons[np.isnan(values)] = f"unknown {target}"
    used = (reasons == "").to_numpy()
    left_out = list(zip(ids[~used], reasons[~used], strict=True))
    if len(present := np.unique(values[used])) < 2:
        found = f"only {outcome.class_names[int(present[0])]}" if len(present) else "no"
        raise InputError(
            f"The table has {found} cases{_losses(left_out)}. Add cases of both classes."
        )
    rows, ids, predictors = table[used], ids[used], predictors[used]
    codes.refuse_unexplained(predictors, table, usual)
    known = values[used].astype(np.int64)
    patients = find_patients(
        rows, ids, predictors, known, patient=patient, skipped=[target, *sites]
    )
    cases = Cases(
        predictors=predictors.reset_index(drop=True),
        outcome=known,
        ids=ids.to_numpy(object),
        patients=patients.names,
        target=target,
        class_names=(outcome.class_names[0], outcome.class_names[1]),
        mapping=outcome.mapping,
        measured_with=_measured_with(rows, ids),
        rows=rows.reset_index(drop=True),
        left_out=left_out,
        clinical=list(clinical),
        sites=find_sites(rows, predictors, known, patients.names, given=sites, skipped=[target]),
        patient_columns=patients.groupings,
        codes=codes,
    )
    return replace(cases, notes=_notes(cases))


def case_ids(table: pd.DataFrame) -> pd.Series:
    """Each row's case, or else its number."""
    numbers = table.index.to_series().map(partial(row_name, table))
    if (column := next((name for name in _CASE_COLUMNS if name in table), None)) is None:
        return numbers
    text = table[column].astype("string").str.strip().fillna("").astype(object)
    return text.where(text != "", numbers)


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
    if cases.class_names[1] not in ("positive", "malignant", "yes"):
        notes.append(f"'{cases.class_names[1]}' counts as positive, in the figures and the calls.")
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
