"""A saved model on an outside cohort: nothing is fitted, calibrated or tuned."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from napari_nodepredict.errors import InputError, listed
from napari_nodepredict.outcome.calls import UNCERTAIN
from napari_nodepredict.outcome.cases.missing_codes import Codes
from napari_nodepredict.outcome.cases.selection import labelled_cases
from napari_nodepredict.outcome.evidence import Evidence, with_permutations
from napari_nodepredict.outcome.metrics import measure
from napari_nodepredict.outcome.trained import TrainedModel
from napari_nodepredict.outcome.validation.comparison import Contender
from napari_nodepredict.outcome.validation.nested import Validation, prediction_rows


def score_outside(
    model: TrainedModel,
    table: pd.DataFrame,
    target: str,
    *,
    patient: str | None = None,
    site: Sequence[str] = (),
    codes: Codes | None = None,
    permutations: int | None = None,
) -> Evidence:
    """Score the table's patients that the model was not trained on. The others are left out."""
    features, codes = model.features, model.codes | (codes or Codes())
    clinical = [name for name in model.columns if name not in features]
    usual = dict(zip(model.columns, model.training.ranges, strict=True))
    everyone = labelled_cases(
        table,
        target,
        features,
        clinical,
        patient=patient,
        site=site,
        codes=codes,
        usual=[usual[name] for name in (*features, *clinical)],
    )
    scored = model.predict(everyone.rows, codes)
    named = model.training.knows(pd.Series(everyone.patients))
    seen = scored["in_training"].to_numpy(bool) | named
    seen = np.isin(everyone.groups, everyone.groups[seen])
    classes = pd.Series(everyone.outcome[~seen]).groupby(everyone.strata[~seen]).nunique()
    if not (classes > 1).any():
        raise InputError(
            f"The model was trained on {seen.sum()} of these {len(seen)} cases "
            f"({listed(everyone.ids[seen].tolist(), 3)}), which leaves too few to test it on. "
            "Choose other patients, with ids of their own."
        )
    cases = everyone.without(seen, "the model was trained on this patient")
    if tuple(model.class_names) != cases.class_names:
        note = (
            f"The model's classes are {listed(model.class_names)}, and they are scored here as "
            f"{listed(cases.class_names)}. Check that these mean the same."
        )
        cases = replace(cases, notes=[*cases.notes, note])

    scores, calls = (scored[name].to_numpy()[~seen] for name in ("score", "call"))
    rows = prediction_rows(cases, np.ones(len(cases), dtype=bool), scores, model.calibration)
    # The model itself withholds its call from a case that is far from its training cases.
    rows["call"] = np.where(calls == model.call_names[1], UNCERTAIN, rows["call"])
    validation = Validation(rows, measure(rows, cross_validated=False))
    evidence = Evidence(cases, None, [Contender(model.settings, "as saved", validation, None)])
    return with_permutations(evidence, permutations)
