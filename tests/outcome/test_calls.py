import numpy as np
import pytest
from scipy.special import expit

from napari_nodepredict.outcome.calls import calibrate


def test_known_probabilities_are_recovered_from_overconfident_scores():
    rng = np.random.default_rng(0)
    odds = rng.uniform(-1.4, 2.4, 20_000)
    outcome = (rng.random(len(odds)) < expit(odds)).astype(int)
    found = calibrate(expit(2 * odds - 1), outcome, np.arange(len(odds)), 75)
    assert (found.slope, found.intercept) == pytest.approx((0.5, 0.5), abs=0.05)
    thresholds = [found.negative_below, found.positive_above]
    assert found.probability(thresholds) == pytest.approx([0.25, 0.75])
    assert list(found.calls([0.001, 0.4, 0.999])) == ["negative", "uncertain", "positive"]


@pytest.mark.parametrize("scores", [np.full(100, 0.5), np.linspace(1, 0, 100)])
def test_without_signal_nothing_is_called_however_common_a_class_is(scores):
    found = calibrate(scores, (np.arange(100) >= 90).astype(int), np.arange(100), 65)
    assert set(found.calls(np.linspace(0, 1, 11))) == {"uncertain"}
    assert found.probability([0, 1]) == pytest.approx([0.1, 0.1])


def test_votes_of_exactly_0_and_1_can_be_called():
    outcome = np.arange(40) % 2
    found = calibrate(outcome.astype(float), outcome, np.arange(40), 65)
    assert list(found.calls([0, 1])) == ["negative", "positive"]
    assert 0.9 < found.probability(1.0) < 1


def test_copies_of_a_patient_add_no_evidence():
    scores, outcome = np.array([0.2, 0.3, 0.6, 0.5, 0.7, 0.8]), np.array([0, 0, 0, 1, 1, 1])
    found = calibrate(*(np.tile(each, 20) for each in (scores, outcome, np.arange(6))), 65)
    assert found.slope == 0
