import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score

from napari_nodepredict.columns import CYTOLOGY_COLUMNS
from napari_nodepredict.outcome.diagnosis.wdbc import PLANE_FEATURES, load_wdbc
from napari_nodepredict.outcome.estimators.msmt import planes
from napari_nodepredict.outcome.estimators.msmt.estimator import MSMTree


@pytest.fixture(scope="module")
def wdbc():
    table = load_wdbc()
    return table[list(CYTOLOGY_COLUMNS)], (table["diagnosis"] == "malignant").to_numpy()


@given(st.integers(0, 10_000), st.integers(4, 80), st.integers(1, 12), st.booleans(), st.booleans())
def test_a_plane_is_as_good_as_the_linear_programmes(seed, cases, columns, ties, redundant):
    rng = np.random.default_rng(seed)
    positive = np.arange(cases) % 3 == 0
    points = rng.normal(size=(cases, columns)) + rng.random() * positive[:, None]
    points = points.round() if ties else points
    if redundant:
        points = np.column_stack([points, points[:, 0] * 2, np.zeros(cases)])
    signed = np.column_stack([points, -np.ones(cases)]) * np.where(positive, 1, -1)[:, None]
    costs = 0.5 / np.where(positive, positive.sum(), (~positive).sum())
    size = signed.shape[1]
    best = linprog(
        np.r_[np.zeros(size), costs],
        A_ub=-np.hstack([signed, np.eye(cases)]),
        b_ub=-np.ones(cases),
        bounds=[(None, None)] * size + [(0, None)] * cases,
    )
    [found] = planes.fit_planes(points, positive, np.arange(size - 1)[None]).coefficients
    assert costs @ np.maximum(1 - signed @ found, 0) == pytest.approx(best.fun, abs=1e-6)


def test_the_search_finds_the_papers_features_plane_and_errors(wdbc):
    table, malignant = wdbc
    model = MSMTree().fit(table, malignant)
    assert set(model.selected_features_) == set(PLANE_FEATURES)
    wrong = model.predict(table) != malignant
    assert (wrong[malignant].sum(), wrong[~malignant].sum()) == (7, 7)
    [(weights, threshold)] = model.planes_
    assert np.array_equal(table[weights.index] @ weights > threshold, model.predict(table))


def test_the_plane_is_the_yardsticks(wdbc, yardsticks):
    table, malignant = wdbc
    points = table[list(PLANE_FEATURES)].to_numpy()
    points = (points - points.mean(0)) / points.std(0)
    [found] = planes.fit_planes(points, malignant, np.arange(3)[None]).coefficients
    np.testing.assert_allclose(found, yardsticks.library_plane(points, malignant), atol=1e-4)


def test_cross_validated_accuracy_is_the_papers(wdbc):
    table, malignant = wdbc
    folds = RepeatedStratifiedKFold(n_splits=10, n_repeats=10, random_state=0)
    accuracy = cross_val_score(MSMTree(), table[list(PLANE_FEATURES)], malignant, cv=folds)
    assert accuracy.mean() == pytest.approx(0.975, abs=0.005)


def test_probability_is_monotone_and_finite_in_the_tails():
    model = MSMTree().fit([[0], [1], [2], [10], [11], [12]], [0, 0, 0, 1, 1, 1])
    far = np.geomspace(1e-3, 1e12, 200)
    scores = model.predict_proba(np.r_[-far[::-1], far][:, None])[:, 1]
    assert np.isfinite(scores).all() and (np.diff(scores) >= 0).all()
    assert scores[0] < 1e-6 and scores[-1] > 1 - 1e-6
    assert 0.5 < model.predict_proba([[11]])[0, 1] < 0.99


def test_further_planes_enclose_a_corner():
    points = np.random.default_rng(0).uniform(-1, 1, (1200, 2))
    inside = (points > -0.3).all(1)
    one, several = (MSMTree(max_planes=n).fit(points[:600], inside[:600]) for n in (1, 12))
    assert len(one.planes_) == 1 < len(several.planes_) <= 12
    assert several.score(points[600:], inside[600:]) > one.score(points[600:], inside[600:]) + 0.05
    line = np.linspace([-1, 0.9], [1, -0.9], 4000)
    assert np.abs(np.diff(several.predict_proba(line)[:, 1])).max() < 0.02


def test_pruning_removes_planes_that_fit_noise():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(200, 2))
    positive = points[:, 0] + rng.normal(0, 0.5, 200) > 0
    counts = [len(MSMTree(0, 32, pruning).fit(points, positive).planes_) for pruning in (0, 1)]
    assert counts[0] > counts[1] == 1


def test_the_search_prefers_fewer_features_and_is_bounded(monkeypatch):
    points = np.random.default_rng(0).normal(size=(60, 40))
    assert planes.best_columns(points, points[:, 17] > 0, 3).tolist() == [17]
    assert planes.candidate_count(44, 4) == 44 and planes.candidate_count(2000, 3) == 97
    monkeypatch.setattr(planes, "MAX_SUBSETS", 10)
    assert planes.best_columns(points, points[:, 3] + points[:, 30] > 0, 2).tolist() == [3, 30]
