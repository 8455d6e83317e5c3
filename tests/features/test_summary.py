import numpy as np
import pytest
from scipy import stats

from napari_nodepredict.features.summary import moments


@pytest.mark.parametrize("offset", [0, 1e6])
def test_moments_are_scipys(offset):
    values = np.random.default_rng(0).gamma(2, 3, 200) + offset
    assert moments(values) == pytest.approx(stats.describe(values)[2:])


def test_weights_count_as_repeats():
    values, counts = np.array([1.0, 2, 7]), np.array([5, 3, 1])
    expected = stats.describe(values.repeat(counts), ddof=0)[2:]
    assert moments(values, counts) == pytest.approx(expected)


def test_equal_values_have_no_spread_skew_or_kurtosis():
    assert moments(np.full(37, 0.1)) == (pytest.approx(0.1), 0, 0, 0)
