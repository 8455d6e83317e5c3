import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

from napari_nodepredict.outcome.diagnosis import bundled
from napari_nodepredict.outcome.diagnosis.bundled import SIZE, bundled_rule, held_out
from napari_nodepredict.outcome.diagnosis.settings import PREPARATIONS, VOUCHED_FOR
from napari_nodepredict.outcome.diagnosis.verdict import bundled_verdict, describe_model


def verdict(worst, preparation=VOUCHED_FOR):
    return bundled_verdict({SIZE: worst, "cyto_radius_um_mean": worst / 1.15}, preparation)


def test_the_curve_is_scikit_learns():
    table = bundled.training_table()
    sizes = scale(np.log(table[[SIZE]]))
    oracle = LogisticRegression(tol=1e-9).fit(sizes, table["diagnosis"] == "malignant")
    ours = bundled_rule().probability(table[SIZE].to_numpy())
    assert ours == pytest.approx(oracle.predict_proba(sizes)[:, 1], abs=1e-3)


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("reading", [1, 0.9])
def test_held_out_sensitivity_is_98_percent_even_if_radii_read_low(reading, seed):
    assert held_out(reading, seed).sensitivity >= 0.98
    assert held_out(reading, seed).specificity > 0.2


def test_no_held_out_case_shapes_the_cut_off(monkeypatch):
    sizes, fit = [], bundled.fit_size_rule
    monkeypatch.setattr(bundled, "fit_size_rule", lambda x, y: sizes.append(len(x)) or fit(x, y))
    held_out.__wrapped__()
    assert len(sizes) == 100
    assert set(sizes) == {512, 513}


@given(st.floats(2.3, 11), st.floats(0, 0.5))
def test_larger_nuclei_never_look_more_benign(size, growth):
    smaller, larger = verdict(size), verdict(size + growth)
    order = ["benign", "suspicious", "malignant"]
    assert 0 < smaller.probability <= larger.probability < 1
    assert order.index(smaller.call) <= order.index(larger.call)


def test_a_probability_under_30_percent_is_not_enough_for_benign():
    assert [verdict(size).call for size in (3.2, 4.2, 6)] == ["benign", "suspicious", "malignant"]
    assert verdict(4.2).probability < 0.3


@pytest.mark.parametrize("preparation", [None, *sorted(set(PREPARATIONS) - {VOUCHED_FOR})])
def test_other_preparations_get_no_call(preparation):
    found = verdict(3.5, preparation)
    assert (found.probability, found.call) == (None, None)
    assert "prepar" in found.withheld


@pytest.mark.parametrize("size", [1.5, 21, np.nan])
def test_sizes_far_outside_the_training_range_get_no_call(size):
    assert verdict(size).call is None
    assert "Check the pixel size" in verdict(size).withheld


def test_the_description_gives_the_held_out_sensitivity():
    stated = float(re.search(r"sensitivity ([\d.]+)%", describe_model(None))[1])
    assert stated == pytest.approx(100 * held_out().sensitivity, abs=0.05)
    assert 98 <= stated <= 100
