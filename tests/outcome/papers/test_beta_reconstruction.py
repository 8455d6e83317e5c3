import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from napari_nodepredict.outcome.cases.selection import select_cases
from napari_nodepredict.outcome.papers.beta_reconstruction import beta_from_moments, reconstruct


@given(st.floats(0.3, 30), st.floats(0.3, 30))
def test_a_beta_is_recovered_from_its_moments(a, b):
    true, levels = stats.beta(a, b, loc=3, scale=7), np.linspace(0.01, 0.99, 9)
    rebuilt = beta_from_moments(*true.stats("mvsk"))
    np.testing.assert_allclose(rebuilt.ppf(levels), true.ppf(levels), rtol=1e-6)


def test_tails_beyond_any_beta_keep_the_first_three_moments():
    moments = stats.lognorm(0.5).stats("mvsk")
    assert beta_from_moments(*moments).stats("mvs") == pytest.approx(moments[:3])


def test_each_case_matches_itself_best():
    shapes = {f"case {n}": stats.beta(2 + n / 3, 6, loc=1) for n in range(12)}
    columns = [f"aspect_ratio_{name}" for name in ("mean", "variance", "skew", "kurtosis")]
    table = pd.DataFrame([shape.stats("mvsk") for shape in shapes.values()], columns=columns)
    cases = select_cases(table.assign(case=list(shapes), node_status=[0, 1] * 6), "node_status")
    levels = np.linspace(0, 1, 101)
    quantiles = {case: {"aspect_ratio": shape.ppf(levels)} for case, shape in shapes.items()}
    [found] = reconstruct(cases, quantiles).values()
    assert found.matched.max() < 1e-12 < found.unmatched.min()
    assert found.p_value < 0.01
    assert not reconstruct(cases, {})
