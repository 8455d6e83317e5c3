"""Nested validation: a model learns nothing from the patients that it is scored on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from napari_nodepredict.arrays import Array, Floats, Mask
from napari_nodepredict.outcome.calls import Calibration, calibrate, certainty_for
from napari_nodepredict.outcome.cases.selection import Cases
from napari_nodepredict.outcome.estimators.classifier import Classifier
from napari_nodepredict.outcome.estimators.registry import estimate_fit_seconds, fit_models
from napari_nodepredict.outcome.estimators.settings import ModelSettings
from napari_nodepredict.outcome.metrics import Metrics, measure
from napari_nodepredict.outcome.validation.folds import Split, split_cases
from napari_nodepredict.outcome.validation.settings import ValidationSettings
from napari_nodepredict.progress import Progress, silent, stage

_FIT_OVERHEAD_S = 0.002


@dataclass(frozen=True, eq=False)
class Validation:
    """Held-out predictions and how good they are."""

    predictions: pd.DataFrame
    """A row per case and repeat: `case`, `patient`, `repeat`, `fold`, `outcome`, `score`,
    `probability`, `call`, and the thresholds `negative_below` and `positive_above` of its fold."""
    metrics: Metrics
    calibration: Calibration
    """Learned from all the held-out scores, for a model that is then trained on every case."""


def validate(
    cases: Cases,
    model: ModelSettings | None = None,
    settings: ValidationSettings | None = None,
    progress: Progress = silent,
) -> Validation:
    """Score each case with a model, a calibration and thresholds that never saw its patient.

    Parameters
    ----------
    cases
        From `select_cases`.
    model
        What to fit in each fold. By default, the ensemble.
    settings
        How to split the patients. By default, into five folds.
    progress
        Called often. It cancels by raising.
    """
    models = [model or ModelSettings()]
    return validate_models(cases, models, settings or ValidationSettings(), progress)[0]


def validate_models(
    cases: Cases,
    models: Sequence[ModelSettings],
    settings: ValidationSettings,
    progress: Progress = silent,
) -> list[Validation]:
    """Validate several models on the same folds, sharing what work they can."""
    splits = split_cases(cases, settings)
    trainings = _trainings(splits)
    scores = _score(cases, models, list(trainings.values()), progress)
    return [
        _summarise(cases, splits, dict(zip(trainings, scored, strict=True)), settings)
        for scored in scores
    ]


def held_out_scores(
    cases: Cases, model: ModelSettings, settings: ValidationSettings, progress: Progress = silent
) -> tuple[Array, Floats]:
    """The outcomes and scores that `validate` gives, without the fits that only calls need."""
    splits = split_cases(cases, settings)
    [scores] = _score(cases, [model], [split.train for split in splits], progress)
    tested = np.array([split.test for split in splits])
    return cases.outcome[np.nonzero(tested)[1]], scores[tested]


def fit_cases(cases: Cases, model: ModelSettings, progress: Progress = silent) -> Classifier[Any]:
    """The model fitted to every case. Its scores for these cases say nothing of its accuracy."""
    return fit_models([model], cases.predictors, cases.outcome, cases.groups, progress)[0]


def estimate_seconds(
    cases: Cases, model: ModelSettings, settings: ValidationSettings, *, calls: bool = True
) -> float:
    """Roughly how long `validate` takes or, without `calls`, `held_out_scores`."""
    splits = split_cases(cases, settings)
    trainings = _trainings(splits).values() if calls else [split.train for split in splits]
    columns = list(cases.predictors.columns)
    return sum(_FIT_OVERHEAD_S + estimate_fit_seconds(model, t.sum(), columns) for t in trainings)


def _trainings(splits: Sequence[Split]) -> dict[bytes, Mask]:
    """Each different set of training cases, outer or inner."""
    return {
        train.tobytes(): train
        for split in splits
        for train in (split.train, *(inner for inner, _ in split.inner_splits()))
    }


def _score(
    cases: Cases, models: Sequence[ModelSettings], trainings: Sequence[Mask], progress: Progress
) -> Floats:
    """(models, trainings, cases): the score of each case that was not trained on, or NaN."""
    scores = np.full((len(models), len(trainings), len(cases)), np.nan)
    for done, train in enumerate(trainings):
        step = announced(
            stage(progress, done / len(trainings), (done + 1) / len(trainings)),
            f"Fit {done + 1} of {len(trainings)}",
        )
        training = cases.predictors[train], cases.outcome[train], cases.groups[train]
        for scored, fitted in zip(scores, fit_models(models, *training, step), strict=True):
            scored[done, ~train] = fitted.predict_proba(cases.predictors[~train])[:, 1]
    return scores


def announced(progress: Progress, message: str) -> Progress:
    """A callback that reports `message` in place of its callers' own."""
    return lambda fraction, _: progress(fraction, message)


def _summarise(
    cases: Cases, splits: Sequence[Split], scores: dict[bytes, Floats], settings: ValidationSettings
) -> Validation:
    certainty = certainty_for(cases.class_names, settings.certainty_percent)
    folds = pd.concat(_predict_fold(cases, split, scores, certainty) for split in splits)
    predictions = folds.sort_index().sort_values("repeat", kind="stable", ignore_index=True)
    score, outcome, patient = (predictions[n].to_numpy() for n in ("score", "outcome", "patient"))
    calibration = calibrate(score, outcome, patient, certainty)
    return Validation(predictions, measure(predictions, cross_validated=True), calibration)


def _predict_fold(
    cases: Cases, split: Split, scores: dict[bytes, Floats], certainty: float
) -> pd.DataFrame:
    inner = np.full(len(cases), np.nan)
    for train, held_out in split.inner_splits():
        inner[held_out] = scores[train.tobytes()][held_out]
    train, test = split.train, split.test
    calibration = calibrate(inner[train], cases.outcome[train], cases.groups[train], certainty)
    rows = prediction_rows(cases, test, scores[train.tobytes()][test], calibration)
    return rows.assign(repeat=split.repeat + 1, fold=split.fold + 1)


def prediction_rows(
    cases: Cases, among: Mask, scores: Floats, calibration: Calibration
) -> pd.DataFrame:
    """The table of `Validation.predictions` for the cases that one model scored."""
    rows = {
        "case": cases.ids[among],
        "patient": cases.patients[among],
        "repeat": 1,
        "fold": 1,
        "outcome": cases.outcome[among],
        "score": scores,
        "probability": calibration.probability(scores),
        "call": calibration.calls(scores),
        "negative_below": np.float64(calibration.negative_below),
        "positive_above": np.float64(calibration.positive_above),
    }
    return pd.DataFrame(rows, index=np.flatnonzero(among))
