import numpy as np
import pandas as pd
import pytest

from napari_nodepredict.errors import InputError
from napari_nodepredict.outcome.cases.missing_codes import Codes
from napari_nodepredict.outcome.cases.selection import select_cases
from napari_nodepredict.outcome.estimators.settings import ModelSettings
from napari_nodepredict.outcome.trained import TrainedModel
from napari_nodepredict.outcome.training import train_model


def sizes(code=None):
    rng, positive = np.random.default_rng(0), np.arange(60) % 2
    table = pd.DataFrame(
        {"node_status": positive, "size": rng.normal(18 + 14 * positive, 5).round()}
    )
    table["age"] = rng.integers(40, 80, 60)
    if code is not None:
        table.loc[[0, 1, 7], "size"] = code
    return table


def cases_of(table, **options):
    return select_cases(table, "node_status", features=["size", "age"], **options)


@pytest.mark.parametrize("code", [999, 99, 9999, -99, -9, -1, 999.9, 888])
def test_a_code_stops_the_run_until_it_is_declared(code):
    with pytest.raises(InputError, match=f"size is {code} in rows 2, 3, 9,.*--missing size={code}"):
        cases_of(sizes(code))
    for declared in (code, f"Size={code}"):
        assert cases_of(sizes(code), missing=[declared]).predictors["size"].isna().sum() == 3
        assert cases_of(sizes(code), real=[declared]).predictors["size"][7] == code
    with pytest.raises(InputError, match="size is"):
        cases_of(sizes(code), missing=[f"age={code}"])


@pytest.mark.parametrize(
    "values", [[*range(35, 94), 99], [-1, 0, 1] * 20, [0, 1, 2, 5, 9, 14] * 10, [-3, -1, 4] * 20]
)
def test_such_numbers_among_their_like_are_real(values):
    assert cases_of(sizes().assign(size=values)).predictors["size"].tolist() == values


@pytest.mark.parametrize("values", [[1, 2, 3, 9] * 15, [12, 20, 31, 25, 998, 999] * 10])
def test_codes_among_grades_or_beside_each_other_are_noticed(values):
    with pytest.raises(InputError, match="may be a code"):
        cases_of(sizes().assign(size=values))


def test_a_model_keeps_what_was_declared_and_asks_about_the_rest(tmp_path):
    train_model(cases_of(sizes(999), missing=[999]), ModelSettings(model="logistic")).save(
        tmp_path / "model.json"
    )
    model, new = (
        TrainedModel.load(tmp_path / "model.json"),
        pd.DataFrame({"size": [999, 40, -99], "age": 60}),
    )
    with pytest.raises(InputError, match="size is -99 in row 4"):
        model.predict(new)
    found = model.predict(new, Codes(missing=("-99",)))
    assert found["call"].tolist() == ["uncertain", "positive", "uncertain"]
    assert "Missing: 'size'" in found["note"][0]
    assert "Far outside" in model.predict(new[:1], Codes(real=("size=999",)))["note"][0]


def test_a_code_for_an_unknown_outcome_can_be_declared():
    table = sizes()
    table.loc[3, "node_status"] = 99
    assert cases_of(table, missing=["node_status=99"]).left_out == [
        ("row 5", "unknown node_status")
    ]
