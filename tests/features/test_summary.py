import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from napari_nodepredict.features.summary import Moments


@given(st.lists(st.integers(0, 200), max_size=5), st.sampled_from([0, 1e6]))
def test_moments_of_any_parts_add_up_to_those_of_the_whole(cuts, offset):
    values = np.random.default_rng(0).gamma(2, 3, 200) + offset
    merged = sum(map(Moments.of, np.split(values, sorted(cuts))), Moments())
    assert merged.count == 200
    assert merged.statistics() == pytest.approx(stats.describe(values)[2:])


def test_equal_values_have_no_spread_skew_or_kurtosis():
    assert Moments.of(np.full(37, 0.1)).statistics() == (pytest.approx(0.1), 0, 0, 0)
