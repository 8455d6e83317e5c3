import numpy as np
import pytest
from case_tables import random_case_table
from scipy.special import expit, logit

from napari_nodepredict.outcome.cases.selection import select_cases
from napari_nodepredict.outcome.combination import learn_weights
from napari_nodepredict.outcome.estimators.settings import ModelSettings
from napari_nodepredict.outcome.evidence import gather_evidence
from napari_nodepredict.outcome.trained import TrainedModel
from napari_nodepredict.outcome.training import train_model
from napari_nodepredict.outcome.validation.nested import validate
from napari_nodepredict.outcome.validation.settings import EvidenceSettings
from napari_nodepredict.report.wording import headline

LOGISTIC = ModelSettings(model="logistic")


def with_size(seed, image_auc, size_effect, cases=120):
    table = random_case_table(cases, seed, best_auc=image_auc)
    noise = np.random.default_rng([seed, 9]).normal(size=cases)
    return table.assign(size=noise + size_effect * (table["node_status"] == "positive"))


def cases_of(table, features=None):
    return select_cases(table, "node_status", features=features, clinical=["size"])


def test_known_weights_are_recovered():
    rng = np.random.default_rng(0)
    image, clinical = rng.normal(size=(2, 20_000))
    outcome = (rng.random(20_000) < expit(0.5 * image + clinical - 0.3)).astype(int)
    found = learn_weights(expit(image), expit(clinical), outcome, np.arange(20_000), 0 * outcome)
    assert list(dict(found).values()) == pytest.approx([0.5, 1, -0.3], abs=0.05)


@pytest.mark.parametrize(
    ("image_auc", "size_effect", "useful"), [(0.5, 1, "clinical"), (0.95, 0, "image")]
)
def test_a_useless_part_costs_next_to_nothing(image_auc, size_effect, useful):
    found = [validate(cases_of(with_size(s, image_auc, size_effect)), LOGISTIC) for s in range(5)]
    losses = [getattr(x, useful).metrics.auc.value - x.metrics.auc.value for x in found]
    assert np.mean(losses) < 0.02


@pytest.mark.parametrize(
    ("image_auc", "words"), [(0.95, "The image adds to"), (0.5, "There is no evidence that the")]
)
def test_the_answer_says_what_the_image_adds(image_auc, words):
    cases = cases_of(with_size(0, image_auc, 0.8), ["area_um2"])
    found = gather_evidence(cases, LOGISTIC, extras=EvidenceSettings(permutations=0))
    alone = found.validation.clinical.metrics.auc.value
    assert found.image_adds.value == pytest.approx(found.validation.metrics.auc.value - alone)
    assert headline(found)[2].startswith(words)


def test_a_saved_model_uses_both_parts_and_its_shares_add_up(tmp_path):
    trained = train_model(cases_of(with_size(0, 0.8, 1.2), ["area_um2"]), LOGISTIC)
    trained.save(tmp_path / "model.json")
    model, new = TrainedModel.load(tmp_path / "model.json"), with_size(1, 0.8, 1.2, 30)
    found, shares = model.predict(new), model.shares(new)
    assert found.equals(trained.predict(new))
    assert list(shares) == ["area_um2", "size"] and (shares.std() > 0.3).all()
    assert (logit(found["score"]) - shares.sum(axis=1)).std() < 0.05
    assert set(model.predict(new.assign(size=np.nan))["call"]) == {"uncertain"}
