"""A saved model on an outside cohort: nothing is fitted, calibrated or tuned."""

from dataclasses import replace

import numpy as np
import pandas as pd

from napari_nodepredict.columns import split_column
from napari_nodepredict.errors import InputError, listed
from napari_nodepredict.outcome.calls import UNCERTAIN
from napari_nodepredict.outcome.cases.selection import labelled_cases
from napari_nodepredict.outcome.evidence import Evidence, with_permutations
from napari_nodepredict.outcome.metrics import measure
from napari_nodepredict.outcome.trained import TrainedModel
from napari_nodepredict.outcome.validation.comparison import Contender
from napari_nodepredict.outcome.validation.nested import Validation, prediction_rows

_PERMUTATIONS = 999


def score_outside(
    model: TrainedModel,
    table: pd.DataFrame,
    target: str,
    *,
    patient: str | None = None,
    permutations: int | None = None,
) -> Evidence:
    """Score the table's patients that the model was not trained on. The others are left out."""
    features = list(filter(split_column, model.columns)) or model.columns
    clinical = [name for name in model.columns if name not in features]
    everyone = labelled_cases(table, target, features, clinical, patient=patient)
    scored = model.predict(everyone.rows)
    named = pd.Series(everyone.patients).str.casefold()
    seen = (scored["in_training"] | named.isin(model.training.names)).to_numpy(bool)
    seen = np.isin(everyone.groups, everyone.groups[seen])
    if seen.any() and len(np.unique(everyone.outcome[~seen])) < 2:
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
    validation = Validation(rows, measure(rows, cross_validated=False), model.calibration)
    evidence = Evidence(cases, None, [Contender(model.settings, "as saved", validation, None)])
    permutations = _PERMUTATIONS if permutations is None else permutations
    return with_permutations(evidence, permutations) if permutations else evidence
