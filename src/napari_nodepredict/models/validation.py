"""Nested validation: all that a model learns, it learns without the patients that it is scored on."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from napari_nodepredict.arrays import Floats, Mask
from napari_nodepredict.models.calls import Calibration, calibrate
from napari_nodepredict.models.cases import Cases
from napari_nodepredict.models.folds import Split, split_cases
from napari_nodepredict.models.metrics import Metrics, measure
from napari_nodepredict.models.registry import make_model
from napari_nodepredict.models.settings import ModelSettings
from napari_nodepredict.models.validation_settings import ValidationSettings
from napari_nodepredict.progress import Progress, silent, stage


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
    model, settings = model or ModelSettings(), settings or ValidationSettings()
    splits = split_cases(cases, settings)
    trainings = {mask.tobytes(): mask for split in splits for mask in _trainings(split)}
    scores = dict(
        zip(trainings, score_all(cases, model, list(trainings.values()), progress), strict=True)
    )
    folds = [_predict_fold(cases, split, scores, settings) for split in splits]
    predictions = pd.concat(folds).sort_index(kind="stable").sort_values("repeat", kind="stable")
    predictions = predictions.reset_index(drop=True)
    held_out = (predictions[name].to_numpy() for name in ("score", "outcome", "patient"))
    return Validation(
        predictions,
        measure(predictions, cross_validated=True),
        calibrate(*held_out, settings.certainty_percent),
    )


def fit_model(cases: Cases, model: ModelSettings, train: Mask, progress: Progress = silent) -> Any:
    """A new estimator, fitted to the cases in `train`."""
    estimator = make_model(model)
    offered = {"groups": cases.groups[train], "progress": progress}
    wanted = offered.keys() & inspect.signature(estimator.fit).parameters.keys()
    extras = {name: offered[name] for name in wanted}
    return estimator.fit(cases.predictors[train], cases.outcome[train], **extras)


def score_all(
    cases: Cases, model: ModelSettings, trainings: Sequence[Mask], progress: Progress = silent
) -> list[Floats]:
    """For each set of training cases, the scores of the others. Training cases get NaN."""
    scored = []
    for done, train in enumerate(trainings):
        step = stage(progress, done / len(trainings), (done + 1) / len(trainings))
        step(0, f"Fitting model {done + 1} of {len(trainings)}")
        scores = np.full(len(cases), np.nan)
        fitted = fit_model(cases, model, train, step)
        scores[~train] = fitted.predict_proba(cases.predictors[~train])[:, 1]
        scored.append(scores)
    return scored


def _trainings(split: Split) -> list[Mask]:
    return [split.train, *(train for train, _ in split.inner_splits())]


def _predict_fold(
    cases: Cases, split: Split, scores: dict[bytes, Floats], settings: ValidationSettings
) -> pd.DataFrame:
    inner = np.full(len(cases), np.nan)
    for train, held_out in split.inner_splits():
        inner[held_out] = scores[train.tobytes()][held_out]
    train, test = split.train, split.test
    calibration = calibrate(
        inner[train], cases.outcome[train], cases.groups[train], settings.certainty_percent
    )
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
