from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from case_tables import random_case_table
from hypothesis import given
from hypothesis import strategies as st
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from napari_nodepredict.errors import InputError
from napari_nodepredict.outcome.cases.selection import select_cases
from napari_nodepredict.outcome.estimators.settings import ModelSettings
from napari_nodepredict.outcome.validation import nested as validation
from napari_nodepredict.outcome.validation.folds import forward_splits, split_cases
from napari_nodepredict.outcome.validation.nested import held_out_auc, validate
from napari_nodepredict.outcome.validation.settings import ValidationSettings
from napari_nodepredict.progress import Cancelled

LOGISTIC = ModelSettings(model="logistic")
LEAVE_ONE_OUT = ValidationSettings(scheme="leave-one-out")
TWO_FEATURES = ["area_um2", "hue"]


def random_cases(count=101, seed=0, features=None, **options):
    return select_cases(random_case_table(count, seed, **options), "node_status", features=features)


@given(st.integers(0, 99), st.sampled_from([3, 5, 10, 20, "patients", "sites"]))
def test_no_patient_is_on_both_sides_of_any_fold(seed, held_out):
    rng = np.random.default_rng(seed)
    table = random_case_table(60, seed).iloc[:, :3]
    table = table.assign(patient=rng.integers(40, size=60), lab=rng.integers(4, size=60))
    cases = select_cases(table, "node_status", site="lab" if held_out == "sites" else "none")
    settings = ValidationSettings(folds=held_out) if isinstance(held_out, int) else LEAVE_ONE_OUT
    splits = split_cases(cases, settings)
    for split in forward_splits(cases, settings):
        assert not set(cases.patients[split.train]) & set(cases.patients[split.test])
    assert (sum(split.test for split in splits) == 1).all()
    for split in splits:
        assert not set(cases.patients[split.train]) & set(cases.patients[split.test])
        for train, inner in split.inner_splits():
            assert not set(cases.patients[train]) & set(cases.patients[inner])
            assert not ((train | inner) & ~split.train).any()


def test_scores_agree_with_a_scikit_learn_pipeline_on_the_same_folds():
    cases = random_cases(best_auc=0.9)
    found = validate(cases, LOGISTIC).predictions
    steps = SimpleImputer(), StandardScaler(), LogisticRegression(tol=1e-10, max_iter=1000)
    folds = PredefinedSplit(found["fold"])
    expected = cross_val_predict(
        make_pipeline(*steps), cases.predictors, cases.outcome, cv=folds, method="predict_proba"
    )
    np.testing.assert_allclose(found["score"], expected[:, 1], atol=1e-4)


@pytest.mark.parametrize(
    ("model", "clinical"), [("logistic", ["hue_mean"]), ("msmt", []), ("ensemble", [])]
)
def test_a_folds_own_outcomes_and_values_shape_none_of_its_predictions(
    model, clinical, monkeypatch
):
    cases = replace(random_cases(40, features=TWO_FEATURES, best_auc=0.97), clinical=clinical)
    model = ModelSettings(model=model, iterations=1000)
    settings = ValidationSettings(folds=5)
    splits = split_cases(cases, settings)
    monkeypatch.setattr(validation, "split_cases", lambda *_: splits)
    held_out = np.flatnonzero(splits[0].test)
    predictors = cases.predictors.copy()
    predictors.loc[held_out[1:]] *= 50
    changed = replace(cases, outcome=cases.outcome ^ splits[0].test, predictors=predictors)
    before, after = (
        validate(each, model, settings).predictions.drop(columns="outcome").loc[held_out[0]]
        for each in (cases, changed)
    )
    assert before[["negative_below", "positive_above"]].notna().any()
    pd.testing.assert_series_equal(before, after)


@pytest.mark.parametrize("positive_share", [0.5, 0.25])
def test_noise_gives_an_auc_of_a_half_and_few_calls(positive_share):
    tables = (random_cases(seed=seed, positive_share=positive_share) for seed in range(20))
    found = [validate(cases, LOGISTIC).metrics for cases in tables]
    assert np.mean([each.auc.value for each in found]) == pytest.approx(0.5, abs=0.05)
    assert np.mean([each.share_called.value for each in found]) < 0.1


def test_leave_one_out_is_not_biased_by_the_class_that_is_left_out():
    # So heavy a penalty leaves only the intercept: plain leave-one-out then gives an AUC of 0.
    model = ModelSettings(model="logistic", penalty=1000)
    tables = (random_cases(24, seed, ["hue"], positive_share=0.3) for seed in range(25))
    aucs = [held_out_auc(cases, model, LEAVE_ONE_OUT) for cases in tables]
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.1)


def test_near_copies_of_a_patient_do_not_leak():
    table = random_case_table(40)
    copies = pd.concat([table.assign(hue_mean=table["hue_mean"] + n / 100) for n in range(3)])
    assert validate(select_cases(copies, "node_status"), LOGISTIC).metrics.auc.value < 0.7


def test_the_ensemble_finds_a_planted_effect_and_makes_calls():
    cases = random_cases(60, features=TWO_FEATURES, best_auc=0.95)
    found = validate(cases, ModelSettings(iterations=1000)).metrics
    assert found.auc.value > 0.8
    assert found.share_called.value > 0.4
    assert found.called_accuracy.value > 0.8


def test_repeats_score_each_case_once_each_on_other_folds():
    cases, settings = random_cases(30), ValidationSettings(repeats=3, folds=5)
    found = validate(cases, LOGISTIC, settings)
    folds = found.predictions.pivot(index="case", columns="repeat", values="fold")
    assert folds.shape == (found.metrics.cases, 3) == (30, 3)
    assert not folds[1].equals(folds[2])
    outer_only = held_out_auc(cases, LOGISTIC, settings)
    assert outer_only == pytest.approx(found.metrics.auc.value)


@pytest.mark.parametrize("model", ["logistic", "stepwise", "msmt", "ensemble"])
def test_the_smallest_cohort_runs(model):
    cases = random_cases(10, features=["hue"])
    found = validate(cases, ModelSettings(model=model, iterations=100), ValidationSettings(folds=3))
    assert found.predictions["score"].between(0, 1).all()


def test_a_site_that_holds_a_whole_class_is_named():
    table = random_case_table(30).assign(lab=lambda rows: "lab " + rows["node_status"])
    with pytest.raises(InputError, match="No lab has cases of both classes"):
        validate(select_cases(table, "node_status", site="lab"), LOGISTIC)


def test_progress_rises_and_can_cancel():
    seen = []

    def progress(fraction, message):
        seen.append(fraction)
        if fraction > 0.5:
            raise Cancelled

    with pytest.raises(Cancelled):
        validate(random_cases(30), LOGISTIC, progress=progress)
    assert seen == sorted(seen)


def test_a_diagnosis_between_30_and_70_percent_gets_no_call():
    table = random_case_table(200, 0, best_auc=0.9)
    table["diagnosis"] = table["node_status"].map({"negative": "benign", "positive": "malignant"})
    for target, gets_calls in (("node_status", True), ("diagnosis", False)):
        found = validate(select_cases(table, target, features=["area_um2"]), LOGISTIC).predictions
        unsure = found[found["probability"].between(0.3, 0.7)]
        assert len(unsure) > 20
        assert (unsure["call"] != "uncertain").any() == gets_calls
