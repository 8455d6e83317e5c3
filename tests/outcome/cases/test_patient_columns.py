import numpy as np
import pandas as pd
import pytest
from case_tables import random_case_table, with_fields
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_breast_cancer

from napari_nodepredict.errors import InputError
from napari_nodepredict.outcome.cases.selection import select_cases

SPELLINGS = {
    "codes": lambda rng, n: [f"H{number:x}z" for number in rng.permutation(9999)[:n]],
    "serial": lambda rng, n: np.arange(1, n + 1),
    "long": lambda rng, n: 10**7 + rng.choice(10**7, n, replace=False),
    "short": lambda rng, n: 1000 + rng.choice(9000, n, replace=False),
}


def fields(seed=0, patients=25, each=4):
    table = with_fields(random_case_table(patients, seed), each, seed)
    return table.drop(columns="patient"), pd.factorize(table["patient"])[0]


def same_parts(first, second):
    return (pd.factorize(first)[0] == pd.factorize(second)[0]).all()


@settings(max_examples=15)
@given(
    st.integers(0, 999),
    st.sampled_from(["MRN", "PatientID", "Patient No", "Fallnummer", "hospital_no", "x"]),
    st.sampled_from(list(SPELLINGS)),
)
def test_patients_are_found_whatever_their_column_is_called(seed, name, spelling):
    rng, (table, patient) = np.random.default_rng(seed), fields(seed)
    table[name] = np.array(SPELLINGS[spelling](rng, 25))[patient]
    table["age"], table["field"] = rng.integers(40, 80, 25)[patient], np.arange(100) % 4
    kept = rng.permutation(100)[:90]
    cases = select_cases(table.iloc[kept], "node_status")
    assert same_parts(cases.patients, patient[kept])
    assert f"told apart by '{name}'" in cases.told_apart


@pytest.mark.parametrize("pattern", ["P{}_{}", "S12-{}-A{}", "slides/{}/{}.svs", "B{}f{}"])
def test_patients_are_found_at_the_start_of_names(pattern):
    table, patient = fields()
    table["case"] = [pattern.format(each, row % 4) for row, each in enumerate(patient)]
    cases = select_cases(table, "node_status")
    assert same_parts(cases.patients, patient)
    assert "the start of 'case'" in cases.told_apart


def test_blocks_give_way_to_their_patients_and_a_few_repeats_count():
    table, patient = fields()
    blocks = table.assign(block=[f"b{row // 2}" for row in range(100)], person=patient + 500)
    assert same_parts(select_cases(blocks, "node_status").patients, patient)
    few = table.assign(nr=patient + 70_000).iloc[[0, 1, *range(4, 100, 4)]]
    assert len(set(select_cases(few, "node_status").patients)) == 25


def test_samples_of_one_patient_with_different_outcomes_stay_together():
    table, patient = fields(each=2)
    table = table.assign(node_status=[0, 1] * 25, nr=[f"n{each}" for each in patient])
    assert same_parts(select_cases(table, "node_status").patients, patient)


def test_without_ids_a_column_that_repeats_patients_stops_the_run():
    table, patient = fields()
    table["age"] = np.random.default_rng(0).integers(35, 85, 25)[patient]
    with pytest.raises(InputError, match=r"share 'age'.*--patient"):
        select_cases(table, "node_status")
    assert len(set(select_cases(table, "node_status", patient="none").patients)) == 100


@pytest.mark.parametrize("seed", range(4))
def test_ordinary_clinical_columns_make_no_patients_and_no_sites(seed):
    rng = np.random.default_rng(seed)
    table = random_case_table(200, seed, best_auc=0.95).sort_values("node_status")
    positive = (table["node_status"] == "positive").to_numpy()
    table = table.assign(
        case=[f"S-{row:03}" for row in range(200)],
        age=rng.integers(30, 90, 200),
        diameter=(15 + 6 * table["area_um2_mean"]).round(),
        involved=positive * rng.integers(1, 15, 200),
        grade=np.digitize(table["area_um2_mean"], [0, 2]),
        operated=pd.Timestamp("2020") + pd.to_timedelta(rng.integers(900, size=200), "D"),
        pt=rng.choice(["T1", "T2", "T3"], 200),
        tumour_site=rng.choice(["left", "right"], 200),
    )
    cases = select_cases(table, "node_status")
    assert (len(set(cases.patients)), cases.sites) == (200, None)
    assert "Each case counts as a patient" in cases.told_apart


def test_ties_in_telling_measurements_are_no_patients():
    table = load_breast_cancer(as_frame=True).frame
    assert len(set(select_cases(table, "target", features=["mean texture"]).patients)) == 569
