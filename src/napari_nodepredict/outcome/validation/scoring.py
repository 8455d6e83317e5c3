"""The scores of held-out cases, from models that never saw their patients."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from napari_nodepredict.arrays import Floats, Mask
from napari_nodepredict.outcome.cases.record import Cases
from napari_nodepredict.outcome.combination import CLINICAL_MODEL, learn_weights
from napari_nodepredict.outcome.estimators.classifier import Classifier
from napari_nodepredict.outcome.estimators.registry import fit_models
from napari_nodepredict.outcome.estimators.settings import ModelSettings
from napari_nodepredict.outcome.harmonisation import Harmonisation, required_sites
from napari_nodepredict.outcome.validation.folds import Split
from napari_nodepredict.progress import Progress, counted, silent


class Scores(NamedTuple):
    """Each is (splits, cases): a test case's score, and a training case's from the inner folds.

    Without both kinds of predictors, `whole` is all there is.
    """

    whole: Floats
    image: Floats | None = None
    clinical: Floats | None = None


def score_splits(
    cases: Cases,
    models: Sequence[ModelSettings],
    splits: Sequence[Split],
    progress: Progress = silent,
    *,
    inner: bool = True,
) -> list[Scores]:
    """Each model's scores. Without `inner`, the fits that only calls need are not made."""
    if not cases.is_combined:
        return list(map(Scores, _score(cases, cases.predictors, models, splits, progress, inner)))
    features, clinical = (cases.predictors[list(x)] for x in (cases.features, cases.clinical))
    [baseline] = _score(cases, clinical, [CLINICAL_MODEL], splits, silent, True)
    return [
        Scores(_combined(cases, splits, image, baseline), image, baseline)
        for image in _score(cases, features, models, splits, progress, True)
    ]


def _combined(cases: Cases, splits: Sequence[Split], image: Floats, clinical: Floats) -> Floats:
    whole = []
    for split, *scores in zip(splits, image, clinical, strict=True):
        known = (each[split.train] for each in (*scores, cases.outcome, cases.groups, cases.strata))
        whole.append(learn_weights(*known).score(*scores))
    return np.array(whole)


def _score(
    cases: Cases,
    predictors: pd.DataFrame,
    models: Sequence[ModelSettings],
    splits: Sequence[Split],
    progress: Progress,
    inner: bool,
) -> Floats:
    """(models, splits, cases). Training cases that several splits share are fitted once."""
    uses: dict[bytes, list[tuple[int, Mask]]] = {}
    for row, split in enumerate(splits):
        for train, test in [(split.train, split.test), *(split.inner_splits() if inner else ())]:
            uses.setdefault(train.tobytes(), []).append((row, test))
    # One block of numbers is sliced many times faster than a column at a time.
    predictors = pd.DataFrame(predictors.to_numpy(), columns=predictors.columns.astype(object))
    scores = np.full((len(models), len(splits), len(cases)), np.nan)
    for key, step in zip(uses, counted(progress, "Fit", len(uses)), strict=True):
        train, values = np.frombuffer(key, bool), predictors
        if models[0].harmonise_colour:
            sites = required_sites(cases.sites)
            learned = Harmonisation.learn(predictors[train], sites.among(train))
            values = learned.apply(predictors, sites)
        fitted = fit_models(models, values[train], cases.outcome[train], cases.groups[train], step)
        for scored, model in zip(scores, fitted, strict=True):
            found = np.full(len(cases), np.nan)
            found[~train] = model.predict_proba(values[~train])[:, 1]
            for row, test in uses[key]:
                scored[row, test] = found[test]
    return scores


def harmonisation_of(cases: Cases, model: ModelSettings) -> Harmonisation | None:
    """That of all the cases, if the model harmonises."""
    if not model.harmonise_colour:
        return None
    return Harmonisation.learn(cases.predictors[cases.features], required_sites(cases.sites))


def fit_cases(cases: Cases, model: ModelSettings, progress: Progress = silent) -> Classifier[Any]:
    """The model fitted to every case, without the clinical columns if they get their own.

    Its scores for these cases say nothing of its accuracy.
    """
    values = cases.predictors[cases.features] if cases.is_combined else cases.predictors
    if (harmonisation := harmonisation_of(cases, model)) and cases.sites:
        values = harmonisation.apply(values, cases.sites)
    return fit_models([model], values, cases.outcome, cases.groups, progress)[0]
