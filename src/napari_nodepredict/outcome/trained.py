"""A trained model with its validation, its call thresholds and its file."""

from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from pydantic import JsonValue, model_validator

from napari_nodepredict.arrays import Mask
from napari_nodepredict.columns import MEASURED_WITH, split_column
from napari_nodepredict.errors import InputError, listed
from napari_nodepredict.outcome.calls import UNCERTAIN, Calibration, call_names
from napari_nodepredict.outcome.cases.predictors import as_text, predictors_of
from napari_nodepredict.outcome.cases.selection import Cases
from napari_nodepredict.outcome.estimators.classifier import Classifier
from napari_nodepredict.outcome.estimators.registry import make_model
from napari_nodepredict.outcome.estimators.settings import ModelSettings
from napari_nodepredict.outcome.metrics import Metrics
from napari_nodepredict.outcome.training_record import TrainingRecord
from napari_nodepredict.outcome.validation.nested import fit_cases, validate
from napari_nodepredict.outcome.validation.settings import ValidationSettings
from napari_nodepredict.progress import Progress, silent, stage
from napari_nodepredict.settings import UPGRADE_STEP, differences
from napari_nodepredict.storage import Document
from napari_nodepredict.tables.rows import row_name

NOT_SCORED = "not scored"

# The share of the model's columns that may be missing or far out before a call is withheld.
_MOST_DOUBTFUL = 0.25


class TrainedModel(Document):
    """A classifier, ready to score new cases. Get one from `train_model` or `load`."""

    KIND: ClassVar[str] = "model"
    FORMAT_VERSION: ClassVar[int] = 2

    target: str
    class_names: tuple[str, str]
    columns: list[str]
    measured_with: str
    """The settings behind the training cases' features. New cases must have the same."""
    study: dict[str, JsonValue] | None = None
    """How the training slides were analysed, if that is known, to analyse new ones alike."""
    settings: ModelSettings
    validation: ValidationSettings
    metrics: Metrics
    """From nested validation: no case shaped the model that scored it."""
    calibration: Calibration
    notes: list[str]
    training: TrainingRecord
    state: dict[str, Any]

    @cached_property
    def estimator(self) -> Classifier[Any]:
        """The fitted scikit-learn estimator."""
        return make_model(self.settings).restore(self.state)

    @property
    def call_names(self) -> tuple[str, ...]:
        """The calls, from negative through uncertain to positive."""
        return tuple(call_names(self.class_names).values())

    @model_validator(mode="after")
    def _can_score(self) -> Self:
        try:
            case = dict.fromkeys(self.columns, 0.0) | {MEASURED_WITH: self.measured_with}
            self.predict(pd.DataFrame([case]))
        except (LookupError, TypeError, ValueError) as error:
            raise ValueError(f"its parts do not fit together ({type(error).__name__})") from error
        return self

    def why_unlike(self, measured_with: str) -> str | None:
        """Why features that were measured with these settings cannot be scored, if they cannot."""
        if not any(map(split_column, self.columns)):
            return None
        if not (found := differences(self.measured_with, measured_with)):
            return None
        if not self.measured_with:
            return (
                f"The model's training table had no {MEASURED_WITH} column, so its features may "
                "not compare with these. Train on cases that were measured as these are."
            )
        if not measured_with:
            return (
                f"Nothing says how these features were measured. Keep the {MEASURED_WITH} column, "
                "or measure the cases again."
            )
        if found == [UPGRADE_STEP]:
            return f"These features do not compare with the training cases': {UPGRADE_STEP}."
        more = f"; and {len(found) - 4} more" if len(found) > 4 else ""
        return (
            f"The features were measured otherwise than the model's training cases: "
            f"{'; '.join(found[:4])}{more}. Use the model's settings, or train a model on these."
        )

    def predict(self, table: pd.DataFrame) -> pd.DataFrame:
        """Score the rows of a case table. Features that were measured otherwise are refused.

        Returns
        -------
        DataFrame
            With the table's index: `score`, the calibrated `probability` of the positive class,
            `call`, `in_training` (such a score flatters) and a `note`. A row with no features is
            "not scored". One with many values missing, or far from any training case, is not
            given a confident call.
        """
        predictors, measured = self._predictors(table)
        scores = np.full(len(table), np.nan)
        if measured.any():
            scores[measured] = self.estimator.predict_proba(predictors[measured])[:, 1]
        used = self.estimator.selected_features_
        missing, far = predictors[used].isna(), self.training.far_outside(predictors)[used]
        calls = self.calibration.calls(scores)
        calls[(missing | far).to_numpy(bool).sum(1) >= _MOST_DOUBTFUL * len(used)] = UNCERTAIN
        named = pd.Series(calls).map(call_names(self.class_names))
        notes = map(_note, _marked(missing), _marked(far), self.training.other_covers(table))
        result = {
            "score": scores,
            "probability": self.calibration.probability(scores),
            "call": np.where(measured, named, NOT_SCORED),
            "in_training": self.training.holds(table, predictors),
            "note": np.where(measured, list(notes), "It has no features."),
        }
        return pd.DataFrame(result, index=table.index)

    def shares(self, table: pd.DataFrame) -> pd.DataFrame:
        """How far each feature moves each case's score: above 0 is towards the positive class.

        The ensemble's shares sum to the score less 0.5. Other models' are in log odds.
        """
        predictors, measured = self._predictors(table)
        return self.estimator.shares(predictors).mul(np.where(measured, 1, np.nan), axis=0)

    def summary(self) -> str:
        """What the model is, and how it did on patients that it had not seen."""
        metrics, (negative, positive) = self.metrics, self.class_names
        calls = (
            f"{metrics.share_called.value:.0%} of cases got a confident call, and "
            f"{metrics.called_accuracy.value:.0%} of those were right."
            if metrics.called_accuracy
            else "No case got a confident call."
        )
        if self.calibration.negative_below is None and self.calibration.positive_above is None:
            calls += f" No score is sure enough, so every new case will be {self.call_names[1]}."
        return (
            f"{self.settings.title} for {self.target}, trained on {metrics.cases} cases "
            f"({metrics.cases - metrics.positives} {negative}, {metrics.positives} {positive}). "
            f"Nested validation: AUC {metrics.auc:.2f}, sensitivity "
            f"{metrics.sensitivity.value:.0%}, specificity {metrics.specificity.value:.0%}. {calls}"
        )

    def _predictors(self, table: pd.DataFrame) -> tuple[pd.DataFrame, Mask]:
        """The model's columns, and which rows have features."""
        predictors = predictors_of(table, self.columns)
        features = list(filter(split_column, self.columns)) or self.columns
        measured = predictors[features].notna().any(axis=1).to_numpy()
        stamps = table.get(MEASURED_WITH, pd.Series("", table.index))
        kinds = as_text(stamps).fillna("")[measured].drop_duplicates()
        for row, kind in kinds.items():
            if problem := self.why_unlike(kind):
                raise InputError(
                    f"In {row_name(table, row)}: {problem}" if len(kinds) > 1 else problem
                )
        return predictors, measured


def _marked(flags: pd.DataFrame) -> list[list[str]]:
    names = flags.columns.to_numpy()
    return [names[row].tolist() for row in flags.to_numpy(bool)]


def _note(missing: list[str], far: list[str], covers: str) -> str:
    remarks = [
        missing and f"Missing: {listed(missing, 3)}.",
        far and f"Far outside the training range: {listed(far, 3)}.",
        covers and f"This covers the {covers}, as no training case did.",
    ]
    return " ".join(map(str, filter(None, remarks)))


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
    checked = validate(cases, settings, validation, stage(progress, 0, 0.85))
    estimator = fit_cases(cases, settings, stage(progress, 0.85, 1))
    return TrainedModel(
        target=cases.target,
        class_names=cases.class_names,
        columns=list(cases.predictors.columns),
        measured_with=cases.measured_with,
        settings=settings,
        validation=validation,
        metrics=checked.metrics,
        calibration=checked.calibration,
        notes=[*cases.notes, *estimator.remarks()],
        training=TrainingRecord.of(cases, checked.predictions),
        state=estimator.export_state(),
    )
