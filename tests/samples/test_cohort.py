import pandas as pd
from sklearn.metrics import roc_auc_score

from napari_nodepredict.outcome.cases.selection import select_cases
from napari_nodepredict.outcome.estimators.settings import ModelSettings
from napari_nodepredict.outcome.validation.nested import validate
from napari_nodepredict.outcome.validation.settings import ValidationSettings
from napari_nodepredict.samples.cohort import sample_cohort_path, write_synthetic_cohort
from napari_nodepredict.slides.opening import open_slide
from napari_nodepredict.tables.files import read_table
from napari_nodepredict.workflow.recipe import Recipe
from napari_nodepredict.workflow.region.analysis import analyze_slide


def test_validation_finds_the_planted_effect_through_the_images():
    path = sample_cohort_path()
    table = read_table(path)
    rows = [
        analyze_slide(open_slide(path.parent / name), Recipe(stain="ihc")).case_row()
        for name in table["slide"]
    ]
    table = table.join(pd.DataFrame(rows))
    assert table["case"].str.startswith("synthetic").all()
    assert 0.8 < roc_auc_score(table["node_status"] == "positive", table["area_um2_mean"]) < 0.99
    cases = select_cases(table, "node_status")
    assert 0.75 < validate(cases, ModelSettings(), ValidationSettings()).metrics.auc.value < 0.97


def test_a_seed_gives_the_same_cohort(tmp_path):
    first, again, other = (
        write_synthetic_cohort(tmp_path / name, 5, seed).parent
        for name, seed in (("first", 1), ("again", 1), ("other", 2))
    )
    for name in ("cases.csv", "slides/synthetic-005.tif"):
        assert (first / name).read_bytes() == (again / name).read_bytes()
        assert (first / name).read_bytes() != (other / name).read_bytes()
