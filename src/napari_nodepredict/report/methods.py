"""How a validation was done, as a paragraph for a manuscript."""

from napari_nodepredict import __version__
from napari_nodepredict.features.titles import in_words
from napari_nodepredict.outcome.calls import MIN_LIKELIHOOD_RATIO, MIN_SIGNAL, certainty_for
from napari_nodepredict.outcome.cases.predictors import source_columns
from napari_nodepredict.outcome.estimators.registry import options_of
from napari_nodepredict.outcome.estimators.settings import ModelSettings
from napari_nodepredict.outcome.evidence import Evidence
from napari_nodepredict.outcome.validation.permutation import FIRST_LOOK_LEVEL
from napari_nodepredict.report.wording import cohort, scheme


def methods(evidence: Evidence) -> str:
    """A paragraph for a manuscript."""
    cases, settings, model = evidence.cases, evidence.settings, evidence.model
    options = ", ".join(
        f"{ModelSettings.model_fields[name].title}: {value:,}"
        for name, value in options_of(model).items()
        if name != "seed"
    )
    columns = source_columns(cases.clinical)
    predictors = [f"{len(cases.features)} features"] * bool(cases.features)
    predictors += [f"the clinical variables {', '.join(map(in_words, columns))}"] * bool(columns)
    excluded = f", after excluding {len(cases.left_out)}" if cases.left_out else ""
    sentences = [
        f"Using napari-nodepredict {__version__}, we predicted {in_words(cases.target)} from "
        f"{' and '.join(predictors)} in {cohort(evidence)}{excluded}.",
        cases.told_apart,
        f"The classifier was the {_mid_sentence(model.title)} ({options}).",
    ]
    if settings is None:
        sentences.append(
            "The model, its calibration and its thresholds were fixed beforehand on other "
            "patients, and applied unchanged."
        )
    else:
        sentences += _validation_sentences(evidence)
    if cases.sites:
        sentences.append(
            f"The AUC compares cases within each {' and '.join(cases.sites.columns)}, averaged "
            "with van Elteren's weights."
        )
    widened = (
        "" if settings is None else ", on half the patients to allow for shared training cases"
    )
    sentences.append(
        "95% intervals count patients: Wilson's for proportions, and a score interval from Hanley "
        f"and McNeil's variance for the AUC{widened}."
    )
    sentences += _test_sentences(evidence)
    if others := len(evidence.contenders) - 1:
        sentences.append(f"Further models validated on the same folds: {others}.")
    return " ".join(sentences)


def _test_sentences(evidence: Evidence) -> list[str]:
    if (test := evidence.permutation) is None:
        return ["No permutation test was run."]
    between = "between patients" + " within sites" * bool(evidence.cases.sites)
    sentences = []
    if test.first_look is not None:
        sentences.append(
            f"A first test, at the level {FIRST_LOOK_LEVEL}, scored each fold by a model of the "
            f"folds before it, permuted that fold's outcomes {between}, and combined the folds' "
            "p-values by Stouffer's method."
        )
    if len(test.shuffled):
        rerun = "" if evidence.settings is None else ", repeating the split and the whole fit"
        stop = f", stopped after {len(test.shuffled)} by Besag and Clifford's rule"
        spent = f"; {test.spent} was added to its p-value for the first test"
        sentences.append(
            f"The AUC was tested against up to {test.planned} permutations of the outcome "
            f"{between}{rerun}{stop * test.stopped_early}{spent * bool(test.spent)}."
        )
    return sentences


def _mid_sentence(title: str) -> str:
    return title[0].lower() + title[1:] if title[1].islower() else title


def _validation_sentences(evidence: Evidence) -> list[str]:
    settings = evidence.settings
    assert settings is not None
    leaves_one_out = not evidence.holds_sites_out and settings.scheme == "leave-one-out"
    certainty = certainty_for(evidence.cases.class_names, settings.certainty_percent)
    balanced = ", and one patient of the other class set aside in each fold" * leaves_one_out
    harmonised = (
        "Each site's shrunken mean was taken from the colour features, a held-out site's being "
        "estimated from its own cases without their outcomes."
    )
    combined = (
        "The clinical variables had an L2 logistic regression of their own, and its score was "
        "stacked with the classifier's on inner held-out scores, with non-negative weights and "
        "James-Stein shrinkage of the classifier's."
    )
    return [
        f"Performance was estimated by {scheme(evidence)} (seed {settings.seed}), with all of a "
        f"patient's cases held out together{balanced}.",
        "Imputation, scaling, feature and classifier selection and weighting used the training "
        "folds only.",
        *[harmonised] * evidence.model.harmonise_colour,
        *[combined] * evidence.cases.is_combined,
        "Probabilities (Platt scaling) and thresholds came from an inner cross-validation of the "
        f"training folds: a case was called if its probability of one class was at least "
        f"{certainty:g}% and its odds were at least {MIN_LIKELIHOOD_RATIO:g} "
        f"times the prior odds, provided that the inner AUC lay {MIN_SIGNAL:g} standard errors "
        "above 0.5.",
    ]
