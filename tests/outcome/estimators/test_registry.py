import json
import subprocess
import sys

import numpy as np
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from napari_nodepredict.outcome.estimators.ensemble.estimator import MetastasisEnsemble
from napari_nodepredict.outcome.estimators.logistic import L2Logistic, StepwiseLogistic
from napari_nodepredict.outcome.estimators.msmt.estimator import MSMTree
from napari_nodepredict.outcome.estimators.registry import (
    make_model,
    options_of,
)
from napari_nodepredict.outcome.estimators.settings import MODELS, ModelSettings
from napari_nodepredict.progress import Cancelled

every_model = pytest.mark.parametrize(
    "settings", [ModelSettings(model=m) for m in MODELS], ids=MODELS
)


def cases(seed=0):
    values = np.random.default_rng(seed).normal(size=(30, 4))
    values[::2, 0] += 3
    return values, np.array(["N1", "N0"] * 15)


@parametrize_with_checks([MetastasisEnsemble(), MSMTree(), L2Logistic(), StepwiseLogistic()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@every_model
def test_defaults_are_the_estimators_own(settings):
    model = make_model(settings)
    assert options_of(settings).items() <= type(model)().get_params().items()


def test_settings_reach_the_estimator():
    model = make_model(ModelSettings(model="strongest", max_error=0.3, max_planes=9))
    assert (model.combine, model.max_error) == ("strongest", 0.3)


@every_model
def test_state_survives_json_exactly(settings):
    model, new = make_model(settings).fit(*cases()), cases(1)[0]
    restored = make_model(settings).restore(json.loads(json.dumps(model.export_state())))
    assert np.array_equal(restored.predict_proba(new), model.predict_proba(new))
    assert np.array_equal(restored.predict(new), model.predict(new))


@every_model
def test_units_constants_and_gaps_are_handled_inside_the_fit(settings):
    (values, status), new = cases(), cases(1)[0]
    filled, new[0, 0] = values.copy(), np.inf
    values[3, 0], filled[3, 0] = np.nan, np.delete(values[:, 0], 3).mean()
    values[:, 3], filled[:, 3] = 0.1, np.nan
    found = make_model(settings).fit(values * 1e6 + 5, status).predict_proba(new * 1e6 + 5)
    assert np.isfinite(found).all() and np.mean((found[:, 1] > 0.5) == (status == "N1")) > 0.75
    if settings.model in ("logistic", "stepwise"):
        expected = make_model(settings).fit(filled, status).predict_proba(new)
        np.testing.assert_allclose(found, expected, atol=0.02)


@every_model
def test_progress_rises_and_can_cancel(settings):
    def cancel(fraction, message):
        raise Cancelled

    seen = []
    make_model(settings).fit(*cases(), progress=lambda fraction, message: seen.append(fraction))
    assert seen == sorted(seen) and seen[0] >= 0 and seen[-1] <= 1
    with pytest.raises(Cancelled):
        make_model(settings).fit(*cases(), progress=cancel)


def test_after_warming_up_a_fit_loads_no_more_kernels():
    script = """
import gc, numpy as np
from napari_nodepredict.outcome.warm_up import warm_up_models
from napari_nodepredict import MetastasisEnsemble, MSMTree

def loaded():
    return sum(len(x.signatures) for x in gc.get_objects() if type(x).__name__ == "CPUDispatcher")

warm_up_models()
before, values = loaded(), np.random.default_rng(0).normal(size=(30, 4))
for model in (MetastasisEnsemble(), MSMTree()):
    model.fit(values, values[:, 0] + values[:, 1] ** 2 > 1).predict_proba(values)
assert 0 < before == loaded(), (before, loaded())
"""
    subprocess.run([sys.executable, "-c", script], check=True)
