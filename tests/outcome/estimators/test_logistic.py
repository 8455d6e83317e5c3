import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from napari_nodepredict.columns import CYTOLOGY_COLUMNS
from napari_nodepredict.outcome.diagnosis.wdbc import LOGISTIC_FEATURES, load_wdbc
from napari_nodepredict.outcome.estimators.logistic import L2Logistic, StepwiseLogistic

# scikit-learn 1.10 renames the oracle's C, and older releases lack the new name.
pytestmark = pytest.mark.filterwarnings("ignore:'C' was deprecated:FutureWarning")


def wdbc(columns=CYTOLOGY_COLUMNS):
    table = load_wdbc()
    return table[list(columns)], table["diagnosis"]


def accuracy(model, columns):
    folds = RepeatedStratifiedKFold(n_splits=10, n_repeats=10, random_state=0)
    return cross_val_score(model, *wdbc(columns), cv=folds).mean()


@pytest.mark.parametrize("penalty", [0.01, 1, 100])
def test_l2_agrees_with_scikit_learn(penalty):
    table, diagnosis = wdbc()
    library = LogisticRegression(C=1 / penalty, solver="newton-cholesky", tol=1e-10)
    expected = make_pipeline(StandardScaler(), library).fit(table, diagnosis)
    model = L2Logistic(penalty).fit(table, diagnosis)
    np.testing.assert_allclose(model.predict_proba(table), expected.predict_proba(table), atol=1e-6)
    odds = table @ model.coefficients_ + model.intercept_
    np.testing.assert_allclose(odds, model.decision_function(table), atol=1e-8)
    area = (table - table.mean()).filter(like="area") @ model.coefficients_.filter(like="area")
    np.testing.assert_allclose(model.shares(table)["cyto_area_um2"], area, atol=1e-8)


def test_cross_validated_accuracy_on_wdbc():
    assert accuracy(StepwiseLogistic(), LOGISTIC_FEATURES) == pytest.approx(0.962, abs=0.005)
    assert accuracy(L2Logistic(), CYTOLOGY_COLUMNS) >= 0.975


def test_stepwise_drops_a_column_that_later_ones_explain():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(800, 3)), columns=["a", "b", "noise"])
    positive = 2 * (table["a"] + table["b"]) + rng.logistic(size=800) > 0
    table["proxy"] = table["a"] + table["b"] + rng.normal(0, 0.5, 800)
    assert table.corrwith(positive).idxmax() == "proxy"
    model = StepwiseLogistic(0.01).fit(table, positive)
    assert model.selected_features_ == ["a", "b"]
    plain = LogisticRegression(C=np.inf, tol=1e-10).fit(table[["a", "b"]], positive)
    np.testing.assert_allclose(model.coefficients_, plain.coef_[0], rtol=1e-3)


def test_stepwise_copes_with_separation_and_with_nothing_to_find():
    values, positive = np.arange(40.0)[:, None], np.arange(40) >= 30
    assert StepwiseLogistic().fit(values, positive).score(values, positive) == 1
    empty = StepwiseLogistic().fit(values % 2, positive)
    assert empty.selected_features_ == []
    np.testing.assert_allclose(empty.predict_proba(values)[:, 1], 0.25)
