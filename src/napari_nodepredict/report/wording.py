"""The evidence in words: the opening answer, and a methods paragraph."""

from napari_nodepredict import __version__
from napari_nodepredict.outcome.calls import MIN_LIKELIHOOD_RATIO, MIN_SIGNAL, certainty_for
from napari_nodepredict.outcome.estimators.registry import options_of
from napari_nodepredict.outcome.estimators.settings import ModelSettings
from napari_nodepredict.outcome.evidence import Evidence
from napari_nodepredict.outcome.validation.comparison import CLINICAL_ALONE, MARKER_ALONE
from napari_nodepredict.outcome.validation.permutation import PermutationTest, duration
from napari_nodepredict.outcome.validation.settings import DEFAULT_PERMUTATIONS

RESEARCH_USE = "For research use only. This is not a diagnostic device."

_SMALL_CLASS = 30


def p_text(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"{p:.2g}" if p > 0.1 else f"{p:.3f}"


def verdict(evidence: Evidence) -> str:
    """Whether the model predicts better than chance. Only a permutation test can say so."""
    test, target = evidence.permutation, evidence.cases.target
    if test is None:
        return (
            f"Not yet known whether this model predicts {target}: the permutation test has not "
            "been run."
        )
    if test.better_than_chance:
        return f"Yes: this model predicts {target} better than chance ({_test_result(test)})."
    return (
        f"No evidence that this model predicts {target} ({_test_result(test)}). "
        "A weak effect could still show in a larger cohort."
    )


def _test_result(test: PermutationTest) -> str:
    p = f"p = {p_text(test.p_value)}".replace("= <", "<")
    return f"permutation test, {p}: {test.as_good} of {len(test.shuffled)} shuffles did as well"


def headline(evidence: Evidence) -> list[str]:
    """The answer, how sure it is, and how many cases it rests on, a short paragraph each."""
    metrics, cases = evidence.validation.metrics, evidence.cases
    auc, called = metrics.auc, metrics.called_accuracy
    calls = (
        f"{metrics.share_called.value:.0%} of cases got a confident call, and {called:.1%} of "
        "those calls were right."
        if called
        else "No case got a confident call."
    )
    if auc.value < 0.5:
        calls = f"Values below 0.5 are common when there is nothing to find. {calls}"
    size = f"This rests on {_cohort(evidence)}."
    if cases.left_out:
        size += f" Left out: {len(cases.left_out)}."
    if min(cases.patients_per_class) < _SMALL_CLASS:
        size += " That is few, so every figure is rough."
    return [
        verdict(evidence),
        f"On patients that the model never saw, the AUC is {auc.value:.2f} (95% interval "
        f"{auc.low:.2f} to {auc.high:.2f}), where 0.5 is a coin toss and 1 is perfect. {calls}",
        *_baselines(evidence),
        size,
        *([] if evidence.permutation else [_how_to_test(evidence)]),
    ]


def _how_to_test(evidence: Evidence) -> str:
    wait = duration(DEFAULT_PERMUTATIONS * evidence.shuffle_seconds)
    return (
        "To run the test, press Permutation test in the Validation widget, or add "
        f"--permutations {DEFAULT_PERMUTATIONS} to nodepredict validate (up to about {wait})."
    )


def _baselines(evidence: Evidence) -> list[str]:
    """Without these, what the clinical columns or the marker know is credited to the images."""
    names = {
        CLINICAL_ALONE: "The clinical columns alone reach",
        MARKER_ALONE: "The marker alone reaches",
    }
    return [
        f"{names[each.predictors]} an AUC of {each.validation.metrics.auc.value:.2f}, a "
        f"difference of {each.gain:+.2f}."
        for each in evidence.contenders
        if each.predictors in names and each.gain
    ]


def _cohort(evidence: Evidence) -> str:
    metrics, (negative, positive) = evidence.validation.metrics, evidence.cases.class_names
    return (
        f"{metrics.cases} cases from {metrics.patients} patients "
        f"({metrics.cases - metrics.positives} {negative}, {metrics.positives} {positive})"
    )


def scheme(evidence: Evidence) -> str:
    """How cases were held out, in a few words."""
    settings, folds = evidence.settings, evidence.predictions["fold"].nunique()
    if settings is None:
        return "a saved model on an outside cohort"
    if evidence.cases.sites is not None:
        return f"nested cross-validation that left out each of {folds} sites in turn"
    if settings.scheme == "leave-one-out":
        return "nested leave-one-patient-out cross-validation"
    repeats = f", repeated {settings.repeats} times" if settings.repeats > 1 else ""
    return f"nested, stratified {folds}-fold cross-validation{repeats}"


def methods(evidence: Evidence) -> str:
    """A paragraph for a manuscript."""
    cases, settings, model = evidence.cases, evidence.settings, evidence.model
    options = ", ".join(
        f"{ModelSettings.model_fields[name].title}: {value:,}"
        for name, value in options_of(model).items()
        if name != "seed"
    )
    columns = list(dict.fromkeys(name.partition("=")[0] for name in cases.clinical))
    predictors = [f"{len(cases.features)} features"] * bool(cases.features)
    predictors += [f"the clinical variables {', '.join(columns)}"] * bool(columns)
    excluded = f", after excluding {len(cases.left_out)}" if cases.left_out else ""
    sentences = [
        f"Using napari-nodepredict {__version__}, we predicted {cases.target} from "
        f"{' and '.join(predictors)} in {_cohort(evidence)}{excluded}.",
        f"The classifier was the {_mid_sentence(model.title)} ({options}).",
    ]
    if settings is None:
        sentences.append(
            "The model, its calibration and its thresholds were fixed beforehand on other "
            "patients, and applied unchanged."
        )
    else:
        sentences += _validation_sentences(evidence)
    widened = (
        "" if settings is None else ", on half the patients to allow for shared training cases"
    )
    sentences.append(
        "95% intervals count patients: Wilson's for proportions, and a score interval from Hanley "
        f"and McNeil's variance for the AUC{widened}."
    )
    if test := evidence.permutation:
        rerun = "" if settings is None else ", repeating the split and the whole fit each time"
        within = "" if cases.sites is None else " within sites"
        stop = f", stopped after {len(test.shuffled)} by Besag and Clifford's rule"
        sentences.append(
            f"The AUC was tested against up to {test.planned} permutations of the outcome between "
            f"patients{within}{rerun}{stop * test.stopped_early}."
        )
    else:
        sentences.append("No permutation test was run.")
    if others := len(evidence.contenders) - 1:
        sentences.append(f"Further models validated on the same folds: {others}.")
    return " ".join(sentences)


def _mid_sentence(title: str) -> str:
    return title[0].lower() + title[1:] if title[1].islower() else title


def _validation_sentences(evidence: Evidence) -> list[str]:
    settings = evidence.settings
    assert settings is not None
    leaves_one_out = evidence.cases.sites is None and settings.scheme == "leave-one-out"
    certainty = certainty_for(evidence.cases.class_names, settings.certainty_percent)
    balanced = ", and one patient of the other class set aside in each fold" * leaves_one_out
    return [
        f"Performance was estimated by {scheme(evidence)} (seed {settings.seed}), with all of a "
        f"patient's cases held out together{balanced}.",
        "Imputation, scaling, feature and classifier selection and weighting used the training "
        "folds only.",
        "Probabilities (Platt scaling) and thresholds came from an inner cross-validation of the "
        f"training folds: a case was called if its probability of one class was at least "
        f"{certainty:g}% and its odds were at least {MIN_LIKELIHOOD_RATIO:g} "
        f"times the prior odds, provided that the inner AUC lay {MIN_SIGNAL:g} standard errors "
        "above 0.5.",
    ]
