import numpy as np
import pytest

from napari_nodepredict.outcome.estimators.classifier import class_weights
from napari_nodepredict.outcome.estimators.ensemble.reweighting import reweight


@pytest.mark.parametrize("iterations", [0, 1, 77, 20_000])
def test_follows_the_papers_update_with_cases_weighted_by_class(iterations):
    rng = np.random.default_rng(0)
    truth = rng.random(30) < 0.3
    votes = truth ^ (rng.random((90, 30)) < 0.4)
    signs, case_weights = np.where(votes == truth, 1.0, -1.0), class_weights(truth)
    expected = np.full(90, 1 / 90)
    for _ in range(iterations):
        expected *= 1 + signs @ (case_weights * np.abs(expected @ votes - truth))
        expected = np.maximum(expected / expected.sum(), 1e-200)
    found = reweight(votes != truth, case_weights, iterations)
    np.testing.assert_allclose(found, expected, atol=1e-8)


def test_a_classifier_that_is_always_right_takes_the_weight():
    wrong = np.random.default_rng(1).random((20, 40)) < 0.4
    wrong[7] = False
    assert reweight(wrong, np.full(40, 1 / 40), 100_000)[7] > 0.999
