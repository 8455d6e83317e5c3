import json

import pandas as pd
import pytest
from case_tables import random_case_table
from sklearn.metrics import accuracy_score, roc_auc_score

from napari_nodepredict.cli.main import main
from napari_nodepredict.outcome.cases.selection import select_cases
from napari_nodepredict.outcome.estimators.settings import ModelSettings
from napari_nodepredict.outcome.training import train_model

QUICK = ["--model", "logistic", "--permutations", "0"]


@pytest.fixture
def table(tmp_path):
    rows = random_case_table(50, best_auc=0.97).rename(columns={"node_status": "Node Status"})
    rows.assign(Scanner=["A", "B"] * 25).to_csv(tmp_path / "cases.csv", index=False)
    return tmp_path / "cases.csv"


def validate(table, out, *options):
    assert main(["validate", str(table), "--out", str(out), *options]) == 0
    return json.loads((out / "metrics.json").read_text())


def test_the_three_files_agree(table, tmp_path, capsys):
    options = "--target", "Node Status", "--model", "logistic", "--features", "Area um2,hue_mean"
    metrics = validate(table, tmp_path, *options, "--site", "None")
    rows = pd.read_csv(tmp_path / "predictions.csv")
    assert metrics["cases"] == len(rows) == 50
    assert metrics["auc"] == pytest.approx(roc_auc_score(rows["truth"], rows["score"]))
    assert metrics["accuracy"] == pytest.approx(accuracy_score(rows["truth"], rows["score"] > 0.5))
    assert len(metrics["predictors"]) == 5
    assert metrics["better_than_chance"] is True
    assert metrics["answer"][0] in capsys.readouterr().out
    assert f"the AUC is {metrics['auc']:.2f}" in (tmp_path / "report.html").read_text("utf-8")


def test_a_code_for_not_known_stops_the_run_until_it_is_declared(table, tmp_path, capsys):
    rows = pd.read_csv(table)
    rows.assign(Size=(20 + 5 * rows["area_um2_mean"]).mask(rows.index < 6, -99)).to_csv(
        table, index=False
    )
    options = *QUICK, "--features", "size,hue_mean"
    assert main(["validate", str(table), "--out", str(tmp_path / "out"), *options]) == 1
    assert "size is -99 in rows 2, 3, 4, 5, 6 and 1 more" in capsys.readouterr().err
    missing, real = (
        validate(table, tmp_path / "out", *options, x, "size=-99") for x in ("--missing", "--real")
    )
    assert missing["auc"] > real["auc"] + 0.2


def test_a_scanner_is_left_out(table, tmp_path):
    metrics = validate(table, tmp_path, *QUICK, "--features", "area_um2_mean")
    assert list(pd.read_csv(tmp_path / "predictions.csv")["fold"]) == [1, 2] * 25
    assert "each of 2 sites" in metrics["methods"]


def test_a_saved_model_meets_an_outside_cohort(table, tmp_path):
    own = random_case_table(40, seed=1, best_auc=0.97).assign(
        case=lambda rows: "own" + rows["case"]
    )
    cases = select_cases(own, "node_status", features=["area_um2_mean"])
    train_model(cases, ModelSettings(model="logistic")).save(tmp_path / "model.json")
    metrics = validate(table, tmp_path, "--saved-model", str(tmp_path / "model.json"))
    assert (metrics["cases"], metrics["better_than_chance"]) == (50, True)
    assert "applied unchanged" in metrics["methods"]


def test_wpbc_later_outcomes_stay_out_and_tumour_size_wins(data, tmp_path):
    table = data / "tables" / "wpbc.data"
    metrics = validate(table, tmp_path, *QUICK, "--clinical", "tumour_size_cm")
    assert metrics["cases"] == 194
    assert [name for name in metrics["predictors"] if "cyto" not in name] == ["tumour_size_cm"]
    aucs = {each["predictors"]: each["auc"] for each in metrics["comparison"]}
    assert aucs["clinical alone"] == pytest.approx(0.69, abs=0.03)
    assert aucs["features alone"] < 0.62
    assert metrics["auc"] > 0.66


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--target", "nodes"], "closest are: node_status"),
        (["--features", "hue_maen"], "closest are: hue_mean"),
        (["--permutations", "5"], "fewer than 19"),
        (["--folds", "1"], "folds"),
        (["--model", "forest"], "logistic"),
        (["--saved-model", "absent.json"], "absent.json"),
    ],
)
def test_mistakes_end_in_a_line_or_two(table, tmp_path, capsys, options, message):
    assert main(["validate", str(table), "--out", str(tmp_path / "out"), *options]) != 0
    error = capsys.readouterr().err
    assert message in error
    assert len(error.splitlines()) <= 2
    assert not list(tmp_path.glob("out/*"))


def test_another_programs_study_json_is_no_obstacle(table, tmp_path):
    (tmp_path / "study.json").write_text('{"title": "Nodes"}')
    assert validate(table, tmp_path / "out", *QUICK, "--features", "hue_mean")["cases"] == 50
