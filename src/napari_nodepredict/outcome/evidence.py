"""Everything that is worked out about a model on a cohort, for the report and the widget."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from napari_nodepredict.outcome.cases.predictors import require_columns
from napari_nodepredict.outcome.cases.selection import Cases
from napari_nodepredict.outcome.estimators.registry import estimate_fit_seconds
from napari_nodepredict.outcome.estimators.settings import ModelSettings
from napari_nodepredict.outcome.metrics import area_under_curve
from napari_nodepredict.outcome.papers.beta_reconstruction import (
    Quantiles,
    Reconstruction,
    reconstruct,
)
from napari_nodepredict.outcome.papers.cohort_tables import (
    features_by_class,
    grade_and_marker_columns,
)
from napari_nodepredict.outcome.papers.scoring import (
    SHUFFLES,
    PaperScoring,
    require_paper_scoring,
    score_as_the_paper,
)
from napari_nodepredict.outcome.validation.comparison import Contender, Entry, compare, line_up
from napari_nodepredict.outcome.validation.nested import (
    Validation,
    announced,
    estimate_seconds,
    fit_cases,
)
from napari_nodepredict.outcome.validation.permutation import (
    PermutationTest,
    compare_with_shuffles,
    permutation_test,
)
from napari_nodepredict.outcome.validation.settings import (
    DEFAULT_PERMUTATIONS,
    EvidenceSettings,
    ValidationSettings,
)
from napari_nodepredict.progress import Progress, silent, stage

QUICK_SECONDS = 30
"""The permutation test runs unasked if its estimate is below this."""

_PLANE_FEATURES = 3


@dataclass(frozen=True, eq=False)
class Evidence:
    """A validation, and the analyses around it."""

    cases: Cases
    settings: ValidationSettings | None
    """None where a saved model was scored on an outside cohort."""
    contenders: Sequence[Contender]
    """The chosen model comes first."""
    permutation: PermutationTest | None = None
    paper: PaperScoring | None = None
    fitted: Any = None
    """The model fitted to all cases, which is only described and never scored."""
    plane: Any = None
    """An MSMTree with one plane through three predictors, fitted to all cases."""
    reconstructions: Mapping[str, Reconstruction] = field(default_factory=dict)
    described: Sequence[str] = ()
    """The columns to tabulate by call."""

    @property
    def model(self) -> ModelSettings:
        return self.contenders[0].model

    @property
    def validation(self) -> Validation:
        return self.contenders[0].validation

    @property
    def predictions(self) -> pd.DataFrame:
        return self.validation.predictions

    @property
    def shuffle_seconds(self) -> float:
        """Roughly how long each run of the permutation test takes."""
        if self.settings is None:
            return 0.0
        return estimate_seconds(self.cases, self.model, self.settings, calls=False)


def gather_evidence(
    cases: Cases,
    model: ModelSettings | None = None,
    settings: ValidationSettings | None = None,
    extras: EvidenceSettings | None = None,
    progress: Progress = silent,
) -> Evidence:
    """Validate a model beside its baselines, and test it against chance where that is quick."""
    model, settings = model or ModelSettings(), settings or ValidationSettings()
    extras = extras or EvidenceSettings()
    entries, permutations, seconds = _plan(cases, model, settings, extras)
    ends = [sum(seconds[:count]) / sum(seconds) for count in range(len(seconds) + 1)]
    fitting, validating, paper, shuffling = map(stage, [progress] * 4, ends, ends[1:])

    # The largest fit goes first, so that a table past the model's limits is refused at once.
    fitted = fit_cases(cases, model, announced(fitting, "Fitting all cases"))
    contenders = compare(entries, settings, validating)
    cases = replace(cases, notes=[*cases.notes, *fitted.remarks()])
    evidence = Evidence(cases, settings, contenders, fitted=fitted)
    if extras.paper_scoring:
        scored = score_as_the_paper(cases, model, settings, evidence.validation, paper)
        evidence = replace(evidence, paper=scored)
    return with_permutations(evidence, permutations, shuffling) if permutations else evidence


def estimate_evidence_seconds(
    cases: Cases, model: ModelSettings, settings: ValidationSettings, extras: EvidenceSettings
) -> float:
    """Roughly how long `gather_evidence` takes if the permutation test does not stop early."""
    return sum(_plan(cases, model, settings, extras)[2])


def _plan(
    cases: Cases, model: ModelSettings, settings: ValidationSettings, extras: EvidenceSettings
) -> tuple[list[Entry], int, list[float]]:
    """What to validate, how many shuffles to run, and the seconds that each step takes."""
    if extras.paper_scoring:
        require_paper_scoring(model)
    entries = line_up(cases, model, all_models=extras.compare)
    shuffle = estimate_seconds(cases, model, settings, calls=False)
    permutations = extras.permutations
    if permutations is None:
        permutations = DEFAULT_PERMUTATIONS if DEFAULT_PERMUTATIONS * shuffle < QUICK_SECONDS else 0
    validating = sum(
        estimate_seconds(entry.cases, each, settings) for entry in entries for each in entry.models
    )
    fit = estimate_fit_seconds(model, len(cases), list(cases.predictors.columns))
    paper = extras.paper_scoring * (SHUFFLES + 1) * fit
    return entries, permutations, [fit, validating, paper, permutations * shuffle]


def with_permutations(
    evidence: Evidence, permutations: int = DEFAULT_PERMUTATIONS, progress: Progress = silent
) -> Evidence:
    """The evidence with its permutation test."""
    cases, observed = evidence.cases, evidence.validation.metrics.auc.value
    if evidence.settings is None:
        # A saved model learned nothing from these outcomes, so there is no fit to rerun.
        scores = evidence.predictions["score"].to_numpy()
        test = compare_with_shuffles(
            cases, lambda run, _: area_under_curve(run.outcome, scores), observed, permutations, 0
        )
    else:
        settings = evidence.settings
        test = permutation_test(cases, evidence.model, settings, observed, permutations, progress)
    return replace(evidence, permutation=test)


def with_descriptions(
    evidence: Evidence, quantiles: Quantiles | None = None, describe: Sequence[str] = ()
) -> Evidence:
    """The evidence with the papers' analyses that describe the cohort.

    Parameters
    ----------
    quantiles
        The cases' distributions, for the Beta reconstruction.
    describe
        Columns to tabulate by call, beside the grade, the markers and the clinical predictors.
    """
    cases = evidence.cases
    require_columns(cases.rows, describe)
    clinical = [name if name in cases.rows else name.partition("=")[0] for name in cases.clinical]
    return replace(
        evidence,
        plane=_plane(evidence),
        reconstructions=reconstruct(cases, quantiles or {}),
        described=list(dict.fromkeys([*describe, *grade_and_marker_columns(cases), *clinical])),
    )


def _plane(evidence: Evidence) -> Any:
    """Through the model's own three features, or else the three that differ most by class."""
    cases = evidence.cases
    varying = cases.predictors.columns[cases.predictors.std() > 0]
    columns = [
        name for name in getattr(evidence.fitted, "selected_features_", ()) if name in varying
    ]
    if len(columns) != _PLANE_FEATURES:
        ranked = features_by_class(cases)["t"][varying].abs().sort_values(ascending=False).index
        columns = list(ranked[:_PLANE_FEATURES])
    if len(columns) < _PLANE_FEATURES:
        return None
    single = ModelSettings(model="msmt", max_features=0, max_planes=1)
    return fit_cases(cases.with_predictors(columns), single)
