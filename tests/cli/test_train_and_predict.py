import io
import shutil
from contextlib import redirect_stdout

import numpy as np
import pandas as pd
import pytest

from napari_nodepredict.cli.main import main
from napari_nodepredict.outcome.trained import TrainedModel
from napari_nodepredict.samples.cohort import write_synthetic_cohort
from napari_nodepredict.tables.files import read_table


def run(*words):
    return main(list(map(str, words)))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A study with a setting that is not the default, and a model trained on it."""
    folder = tmp_path_factory.mktemp("training")
    cases = write_synthetic_cohort(folder, cases=14)
    options = ("--stain", "ihc", "--measure.closing-width-um", 6)
    assert run("cohort", cases, *options, "--out", folder / "study") == 0
    options = ("--target", "Node status", "--model", "logistic", "--penalty", 3)
    assert (
        run("train", folder / "study/features.csv", *options, "--out", folder / "model.json") == 0
    )
    return folder


@pytest.fixture
def predicted(folder, tmp_path):
    def predict(*inputs, model=folder / "model.json"):
        assert run("predict", model, *inputs, "--out", tmp_path / "scores.csv") == 0
        return read_table(tmp_path / "scores.csv").set_index("case")

    return predict


def test_train_reports_the_outcomes_the_patients_and_the_validation(folder, tmp_path, capsys):
    options = ("--features", "area_um2,hue_mean", "--clinical", "age", "--model", "msmt")
    assert run("train", folder / "study/features.csv", *options, "--out", tmp_path / "m.json") == 0
    model, printed = TrainedModel.load(tmp_path / "m.json"), capsys.readouterr().out
    assert len(model.columns) == 6 and model.settings.model == "msmt"
    for expected in (
        "no column ties cases together",
        "negative: 'negative'",
        model.summary(),
        "research use",
    ):
        assert expected in printed


def test_slides_score_as_their_rows_of_the_table_do(folder, predicted, capsys):
    from_table = predicted(folder / "study/features.csv")
    assert from_table["in_training"].all() and "Training case." in capsys.readouterr().out
    assert "share_circularity" in from_table
    slides = sorted(folder.glob("slides/*"))[:2]
    from_slides = predicted(*slides)
    np.testing.assert_allclose(from_slides["score"], from_table["score"][:2], rtol=1e-9)
    pd.read_csv(folder / "cases.csv").head(2).to_csv(folder / "two.csv", index=False)
    assert predicted(folder / "two.csv")["score"].equals(from_slides["score"])


def test_a_model_of_any_measured_feature_scores_slides(folder, predicted, tmp_path):
    table, model = folder / "study/features.csv", tmp_path / "model.json"
    assert run("train", table, "--features", "solidity", "--model", "logistic", "--out", model) == 0
    slide = predicted(min(folder.glob("slides/*")), model=model)
    assert slide["score"].item() == pytest.approx(predicted(table, model=model)["score"].iloc[0])


def test_any_id_is_printed_whatever_the_code_page(folder, tmp_path):
    rows = pd.read_csv(folder / "study/features.csv").head(1).drop(columns="case")
    rows.assign(id="Łódź-1").to_csv(tmp_path / "new.csv", index=False)
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)) as said:
        assert run("predict", folder / "model.json", tmp_path / "new.csv") == 0
    assert rb"d\u017a-1" in said.buffer.getvalue()


def test_a_bad_slide_fails_alone_and_a_renamed_training_slide_is_known(folder, predicted, tmp_path):
    slides = tmp_path / "slides"
    slides.mkdir()
    shutil.copy(min(folder.glob("slides/*")), slides / "renamed.tif")
    (slides / "broken.tif").write_text("no image")
    found = predicted(slides)
    assert found.loc["renamed", "in_training"] and found.loc["broken", "call"] == "not scored"
    assert "broken.tif" in found.loc["broken", "note"]
    assert run("predict", folder / "model.json", slides / "broken.tif") == 1


def test_a_model_without_its_recipe_takes_only_the_right_one(folder, predicted, tmp_path, capsys):
    shutil.copy(folder / "study/features.csv", tmp_path)
    model, slide = tmp_path / "model.json", min(folder.glob("slides/*"))
    assert run("train", tmp_path / "features.csv", "--model", "logistic", "--out", model) == 0
    for options, message in (((), "holds no recipe"), (("--stain", "ihc"), "closing_width_um is")):
        assert run("predict", model, slide, *options) == 1
        assert message in capsys.readouterr().err
    found = predicted(slide, "--recipe", folder / "study/recipe.json", model=model)
    assert found["score"].notna().all()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("train study/features.csv --target nodes --out m.json", "nodes"),
        ("train study/features.csv --out study/features.csv", "also the input"),
        ("train study/features.csv --out study", "study is"),
        ("predict model.json study/features.csv --out study/features.csv", "also the input"),
        ("predict model.json study/features.csv --out scores", "table's file name"),
        ("predict model.json missing.svs --out scores.xls", "table's file name"),
        ("predict model.json", "Give one table"),
        ("predict model.json --out cases.csv --overwrite", "Give one table"),
        ("predict model.json missing.svs", "missing.svs"),
        ("predict study/recipe.json study/features.csv", "Choose a nodepredict model"),
    ],
)
def test_mistakes_end_in_one_line(folder, monkeypatch, capsys, words, message):
    monkeypatch.chdir(folder)
    assert run(*words.split()) == 1
    error = capsys.readouterr().err
    assert message in error and error.count("\n") == 1
