"""From cases to a trained model: its fit, its validation and its call thresholds."""

from typing import Any

import numpy as np

from napari_nodepredict.outcome.calls import (
    calibrate,
    certainty_for,
)
from napari_nodepredict.outcome.cases.record import Cases
from napari_nodepredict.outcome.combination import CLINICAL_MODEL, learn_weights
from napari_nodepredict.outcome.estimators.classifier import Classifier
from napari_nodepredict.outcome.estimators.settings import ModelSettings
from napari_nodepredict.outcome.trained import ClinicalPart, TrainedModel
from napari_nodepredict.outcome.training_record import TrainingRecord
from napari_nodepredict.outcome.validation.nested import Validation, validate
from napari_nodepredict.outcome.validation.scoring import fit_cases, harmonisation_of
from napari_nodepredict.outcome.validation.settings import ValidationSettings
from napari_nodepredict.progress import Progress, announced, silent, stage


def train_model(
    cases: Cases,
    settings: ModelSettings | None = None,
    progress: Progress = silent,
    *,
    validation: ValidationSettings | None = None,
) -> TrainedModel:
    """Validate a classifier by nested cross-validation, then fit it to all the cases.

    Parameters
    ----------
    cases
        From `select_cases`.
    settings
        The classifier. By default, the ensemble.
    progress
        Called often. It cancels by raising.
    validation
        The folds, whose held-out scores also set the call thresholds.
    """
    settings, validation = settings or ModelSettings(), validation or ValidationSettings()
    estimator = fit_cases(cases, settings, announced(stage(progress, 0, 0.1), "Fitting all cases"))
    checked = validate(cases, settings, validation, stage(progress, 0.1, 1))
    return calibrated_model(cases, settings, validation, estimator, checked)


def calibrated_model(
    cases: Cases,
    settings: ModelSettings,
    validation: ValidationSettings,
    estimator: Classifier[Any],
    checked: Validation,
) -> TrainedModel:
    """The model of an estimator that is fitted to all cases, with its validation's thresholds."""
    scores, clinical = checked.predictions["score"].to_numpy(), None
    outcome, patients, sites = (
        np.resize(each, len(scores)) for each in (cases.outcome, cases.groups, cases.strata)
    )
    if checked.image and checked.clinical:
        parts = [each.predictions["score"].to_numpy() for each in (checked.image, checked.clinical)]
        weights = learn_weights(parts[0], parts[1], outcome, patients, sites)
        state = fit_cases(cases.with_predictors(cases.clinical), CLINICAL_MODEL).export_state()
        clinical = ClinicalPart(columns=list(cases.clinical), state=state, weights=weights)
        scores = weights.score(*parts)
    certainty = certainty_for(cases.class_names, validation.certainty_percent)
    return TrainedModel(
        target=cases.target,
        class_names=cases.class_names,
        columns=list(cases.predictors.columns),
        measured_with=cases.measured_with,
        settings=settings,
        validation=validation,
        metrics=checked.metrics,
        calibration=calibrate(scores, outcome, patients, certainty, sites),
        notes=list(dict.fromkeys([*cases.notes, *estimator.remarks()])),
        training=TrainingRecord.of(cases, checked.predictions),
        state=estimator.export_state(),
        clinical=clinical,
        harmonisation=harmonisation_of(cases, settings),
        codes=cases.codes,
    )
