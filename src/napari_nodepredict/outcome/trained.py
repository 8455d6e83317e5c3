"""A trained model with its validation, its call thresholds and its file."""

import re
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from pydantic import JsonValue, model_validator

from napari_nodepredict.arrays import Floats, Mask
from napari_nodepredict.columns import MEASURED_WITH, split_column
from napari_nodepredict.errors import InputError
from napari_nodepredict.outcome.calls import (
    UNCERTAIN,
    Calibration,
    call_names,
    log_odds,
)
from napari_nodepredict.outcome.cases.missing_codes import Codes
from napari_nodepredict.outcome.cases.predictors import as_text, predictors_of, source_columns
from napari_nodepredict.outcome.cases.site_columns import Sites, sites_in
from napari_nodepredict.outcome.combination import CLINICAL_MODEL, Weights
from napari_nodepredict.outcome.doubts import coarse_scans, strange_values, unknown_sites
from napari_nodepredict.outcome.estimators.classifier import Classifier
from napari_nodepredict.outcome.estimators.registry import make_model
from napari_nodepredict.outcome.estimators.settings import ModelSettings
from napari_nodepredict.outcome.estimators.state import State
from napari_nodepredict.outcome.harmonisation import Harmonisation
from napari_nodepredict.outcome.metrics import Metrics
from napari_nodepredict.outcome.training_record import SCAN_STAMP, TrainingRecord
from napari_nodepredict.outcome.validation.settings import ValidationSettings
from napari_nodepredict.settings import UPGRADE_STEP, differences
from napari_nodepredict.storage import Document
from napari_nodepredict.tables.rows import row_name

NOT_SCORED = "not scored"
WITHHELD = "No confident call."
"""Starts the note of a case whose probability cannot be taken at face value."""


class ClinicalPart(State):
    """The model of the clinical columns, and how it is weighed against the features' model."""

    columns: list[str]
    state: dict[str, Any]
    weights: Weights

    @cached_property
    def estimator(self) -> Classifier[Any]:
        return make_model(CLINICAL_MODEL).restore(self.state)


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
    clinical: ClinicalPart | None = None
    harmonisation: Harmonisation | None = None
    codes: Codes = Codes()

    @classmethod
    def migrated(cls, fields: dict[str, Any], version: int) -> dict[str, Any]:
        calibration = Calibration.model_validate(fields["calibration"])
        training = TrainingRecord.without_names(fields["training"], calibration)
        naming = ("Some rows share a patient", "Some patients have cases")
        notes = [note for note in fields["notes"] if not note.startswith(naming)]
        return fields | {"training": training, "notes": notes}

    @cached_property
    def estimator(self) -> Classifier[Any]:
        """The fitted scikit-learn estimator. It sees no column that is in `clinical`."""
        return make_model(self.settings).restore(self.state)

    @property
    def features(self) -> list[str]:
        """The columns without which a row is not scored."""
        own = self.estimator.scaling_.columns
        return list(filter(split_column, own)) or own

    @property
    def share_unit(self) -> str:
        return (self.clinical or self).estimator.SHARE_UNIT

    @property
    def call_names(self) -> tuple[str, ...]:
        """The calls, from negative through uncertain to positive."""
        return tuple(call_names(self.class_names).values())

    @model_validator(mode="after")
    def _can_score(self) -> Self:
        try:
            own = [
                *self.estimator.scaling_.columns,
                *(self.clinical.columns if self.clinical else ()),
            ]
            if own != self.columns:
                raise ValueError
            case = dict.fromkeys(self.columns, 0.0) | {MEASURED_WITH: self.measured_with}
            self.predict(pd.DataFrame([case]))
        except (LookupError, TypeError, ValueError) as error:
            raise ValueError(f"its parts do not fit together ({type(error).__name__})") from error
        return self

    def why_unlike(self, measured_with: str) -> str | None:
        """Why features that were measured with these settings cannot be scored, if they cannot."""
        if not any(map(split_column, self.columns)):
            return None
        if not re.search(SCAN_STAMP, self.measured_with):
            # One coarse scan loses its call, and must not stop the other cases.
            measured_with = re.sub(SCAN_STAMP, "", measured_with)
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

    def predict(self, table: pd.DataFrame, codes: Codes | None = None) -> pd.DataFrame:
        """Score the rows of a case table. Features that were measured otherwise are refused.

        Parameters
        ----------
        codes
            More numbers, such as 999, that are missing or real, beside those said in training.

        Returns
        -------
        DataFrame
            With the table's index: `score`, the calibrated `probability` of the positive class,
            `call`, `in_training` (such a score flatters) and a `note`. A row with no features is
            "not scored". One with many values missing or far from any training case, whose call
            rests on far values, or from too coarse a scan, is not given a confident call.
        """
        predictors, measured = self._predictors(table, codes)
        far, values = self.training.far_outside(predictors), self._harmonised(table, predictors)
        scores = np.full(len(table), np.nan)
        if measured.any():
            scores[measured] = self._scores(values[measured])
        calls = self.calibration.calls(scores)
        doubts = [strange_values(predictors, far, columns) for columns in self._columns_in_use()]
        doubts.append(coarse_scans(table, self.training.scan_um, self.measured_with))
        if self.harmonisation:
            doubts.append(unknown_sites(self._sites(table), self.harmonisation, measured))
        withheld = np.any([each.withholds for each in doubts], axis=0)
        if (odd := measured & far.any(axis=1).to_numpy()).any():
            # One typing slip can outweigh all other features, so the call must hold without it.
            without = self.calibration.calls(self._scores(values.mask(far)[odd]))
            withheld[odd] |= without != calls[odd]
        calls = np.where(withheld, UNCERTAIN, calls)
        covers = [
            kind and f"This covers the {kind}. No training case did."
            for kind in self.training.other_covers(table)
        ]
        remarks = np.where(withheld, WITHHELD, ""), *(each.notes for each in doubts), covers
        notes = [" ".join(filter(None, row)) for row in zip(*remarks, strict=True)]
        named = pd.Series(calls).map(call_names(self.class_names))
        result = {
            "score": scores,
            "probability": self.calibration.probability(scores),
            "call": np.where(measured, named, NOT_SCORED),
            "in_training": self.training.holds(table, predictors),
            "note": np.where(measured, notes, "It has no features."),
        }
        return pd.DataFrame(result, index=table.index)

    def shares(self, table: pd.DataFrame, codes: Codes | None = None) -> pd.DataFrame:
        """How far each feature moves each case's score: above 0 is towards the positive class.

        The ensemble's shares sum to the score less 0.5. Other models' are in log odds, and so are
        all those of a model with clinical columns.
        """
        predictors, measured = self._predictors(table, codes)
        values = self._harmonised(table, predictors)
        own = values[self.estimator.scaling_.columns]
        shares = self.estimator.shares(own)
        if clinical := self.clinical:
            # Just off 0.5, so that a tied vote has a scale too.
            margin = self.estimator.decision_function(own) + 1e-9
            scale = log_odds(self.estimator.probability(margin)) / margin
            given = clinical.estimator.shares(values[clinical.columns]) * clinical.weights.clinical
            shares = pd.concat([shares.mul(clinical.weights.image * scale, axis=0), given], axis=1)
            shares = shares.T.groupby(level=0, sort=False).sum().T
        return shares.mul(np.where(measured, 1, np.nan), axis=0)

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
            calls += (
                " Taken together, the held-out scores are too unsure for any call, so every new "
                f"case will be {self.call_names[1]}."
            )
        if self.clinical and not self.clinical.weights.image:
            calls += " The features added nothing, so only the clinical columns count."
        within = "" if metrics.pooled_auc is None else " within sites"
        return (
            f"{self.settings.title} for {self.target.replace('_', ' ')}, trained on "
            f"{metrics.cases} cases "
            f"({metrics.cases - metrics.positives} {negative}, {metrics.positives} {positive}). "
            f"On unseen patients: AUC{within} {metrics.auc:.2f}, sensitivity "
            f"{metrics.sensitivity.value:.0%}, specificity {metrics.specificity.value:.0%}. {calls}"
        )

    def _scores(self, values: pd.DataFrame) -> Floats:
        scores = self.estimator.predict_proba(values[self.estimator.scaling_.columns])[:, 1]
        if (clinical := self.clinical) is None:
            return scores
        baseline = clinical.estimator.predict_proba(values[clinical.columns])[:, 1]
        return clinical.weights.score(scores, baseline)

    def _columns_in_use(self) -> list[list[str]]:
        """Of each model that counts. Dozens of features must not outvote a missing size."""
        own = self.estimator.selected_features_
        if (clinical := self.clinical) is None:
            return [own]
        parts = (own, clinical.weights.image), (clinical.columns, clinical.weights.clinical)
        return [columns for columns, weight in parts if weight]

    def _sites(self, table: pd.DataFrame) -> Sites:
        assert self.harmonisation
        columns = self.harmonisation.site_columns
        return sites_in(table.reindex(columns=columns), columns)

    def _harmonised(self, table: pd.DataFrame, predictors: pd.DataFrame) -> pd.DataFrame:
        if self.harmonisation is None:
            return predictors
        return self.harmonisation.apply(predictors, self._sites(table))

    def _predictors(self, table: pd.DataFrame, codes: Codes | None) -> tuple[pd.DataFrame, Mask]:
        """The model's columns, and which rows have features."""
        codes = self.codes | (codes or Codes())
        predictors = predictors_of(codes.blanked(table, source_columns(self.columns)), self.columns)
        codes.refuse_unexplained(predictors, table, self.training.ranges)
        measured = predictors[self.features].notna().any(axis=1).to_numpy()
        stamps = table.get(MEASURED_WITH, pd.Series("", table.index))
        kinds = as_text(stamps).fillna("")[measured].drop_duplicates()
        for row, kind in kinds.items():
            if problem := self.why_unlike(kind):
                raise InputError(
                    f"In {row_name(table, row)}: {problem}" if len(kinds) > 1 else problem
                )
        return predictors, measured
