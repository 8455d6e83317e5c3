"""Models side by side on the same folds, with the baselines that an image model must beat."""

from collections.abc import Sequence
from typing import NamedTuple

from napari_nodepredict.columns import MARKER
from napari_nodepredict.outcome.cases.predictors import MAX_CATEGORIES, as_text, encoded_names
from napari_nodepredict.outcome.cases.selection import Cases
from napari_nodepredict.outcome.estimators.settings import MODELS, ModelSettings
from napari_nodepredict.outcome.metrics import Estimate, auc_difference
from napari_nodepredict.outcome.validation.nested import Validation, validate_models
from napari_nodepredict.outcome.validation.settings import ValidationSettings
from napari_nodepredict.progress import Progress, silent, stage

CLINICAL_ALONE, MARKER_ALONE = "clinical alone", "marker alone"

_BASELINE = ModelSettings(model="logistic")


class Entry(NamedTuple):
    """Models to validate on one set of predictors."""

    predictors: str
    cases: Cases
    models: Sequence[ModelSettings]


class Contender(NamedTuple):
    """One model on one set of predictors. `gain` is its AUC minus the first contender's."""

    model: ModelSettings
    predictors: str
    validation: Validation
    gain: Estimate | None

    @property
    def name(self) -> str:
        return f"{self.model.title}, {self.predictors}".removesuffix(", features")


def line_up(cases: Cases, model: ModelSettings, *, all_models: bool) -> list[Entry]:
    """The chosen model first, then its rivals and the baselines that the table allows."""
    rivals = [name for name in MODELS if all_models and name != model.model]
    models = [model, *(model.model_copy(update={"model": name}) for name in rivals)]
    if cases.features and cases.clinical:
        entries = [
            Entry("features and clinical", cases, models),
            Entry("features alone", cases.with_predictors(cases.features), models),
            Entry(CLINICAL_ALONE, cases.with_predictors(cases.clinical), [_BASELINE]),
        ]
    else:
        entries = [Entry(CLINICAL_ALONE if cases.clinical else "features", cases, models)]
    # The marker shapes the colour features, so a model may be reading the marker and no more.
    has_marker = MARKER in cases.rows and cases.target != MARKER
    if has_marker and 1 < as_text(cases.rows[MARKER]).nunique() <= MAX_CATEGORIES:
        marker = cases.with_predictors(encoded_names(cases.rows, [MARKER]))
        entries.append(Entry(MARKER_ALONE, marker, [_BASELINE]))
    return entries


def compare(
    entries: Sequence[Entry], settings: ValidationSettings, progress: Progress = silent
) -> list[Contender]:
    """Validate every entry. Folds depend on the patients and the seed only, so all share them."""
    contenders: list[Contender] = []
    total, done = sum(entry.cases.predictors.shape[1] for entry in entries), 0
    for predictors, cases, models in entries:
        step = stage(progress, done / total, (done := done + cases.predictors.shape[1]) / total)
        for model, found in zip(
            models, validate_models(cases, models, settings, step), strict=True
        ):
            gain = None
            if contenders:
                first = contenders[0].validation.predictions
                gain = auc_difference(found.predictions, first, settings.seed)
            contenders.append(Contender(model, predictors, found, gain))
    return contenders
