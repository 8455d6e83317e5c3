import numpy as np
import pandas as pd
import pytest

from napari_nodepredict.outcome.cases.selection import select_cases
from napari_nodepredict.outcome.estimators.settings import ModelSettings
from napari_nodepredict.outcome.validation.nested import validate
from napari_nodepredict.outcome.validation.permutation import (
    compare_with_shuffles,
    permutation_test,
    shuffle_outcomes,
)
from napari_nodepredict.outcome.validation.settings import EvidenceSettings, ValidationSettings
from napari_nodepredict.samples.case_table import random_case_table


def run(best_auc, progress=lambda *_: None):
    cases = select_cases(random_case_table(best_auc=best_auc), "node_status")
    model, settings = ModelSettings(model="logistic"), ValidationSettings()
    auc = validate(cases, model, settings).metrics.auc.value
    return permutation_test(cases, model, settings, auc, 39, progress)


def test_a_planted_effect_beats_every_shuffle_with_a_time_estimate_on_the_way():
    messages = []
    test = run(0.9, lambda fraction, message: messages.append(message))
    assert test.better_than_chance
    assert test.p_value == 1 / 40
    assert messages[-1].startswith("Shuffle 39 of 39, at most ")


def test_noise_stops_early():
    test = run(0.5)
    assert test.stopped_early
    assert not test.better_than_chance


def test_early_stopping_keeps_the_error_rate(monkeypatch):
    monkeypatch.setattr(
        "napari_nodepredict.outcome.validation.permutation.shuffle_outcomes", lambda *_: None
    )
    rng = np.random.default_rng(0)
    tests = [
        compare_with_shuffles(None, lambda *_: rng.random(), observed, 199, seed=0)
        for observed in np.linspace(0, 1, 600)
    ]
    for level in (0.05, 0.2):
        assert np.mean([test.p_value <= level for test in tests]) == pytest.approx(level, abs=0.02)
    assert not any(test.better_than_chance for test in tests if test.stopped_early)


def test_shuffles_keep_patients_whole_and_sites_as_they_are():
    table = random_case_table(30).assign(lab=["a", "b", "c"] * 10)
    twice = pd.concat([table, table], ignore_index=True)
    twice.loc[0, "node_status"] = {"positive": "negative", "negative": "positive"}[
        twice.loc[30, "node_status"]
    ]
    cases = select_cases(twice, "node_status", site="lab")
    outcome = shuffle_outcomes(cases, np.random.default_rng(0)).outcome
    assert (outcome != cases.outcome).any()
    assert list(np.flatnonzero(outcome[:30] != outcome[30:])) == [0]
    for site in "abc":
        assert outcome[cases.sites == site].sum() == cases.outcome[cases.sites == site].sum()


def test_too_few_shuffles_to_ever_say_yes_are_refused():
    with pytest.raises(ValueError, match="fewer than 19"):
        EvidenceSettings(permutations=10)
