import numpy as np
import pandas as pd
import pytest

from napari_nodepredict.errors import InputError
from napari_nodepredict.outcome.cases.outcomes import parse_outcome

NEGATIVE = ["N0", "pN0", "N0 (i-)", "N0 (i+)", "N0 (mol+)", "ypN0(sn)", "Negative ", 0, "0/12"]
NEGATIVE += ["00", "00/12", "0 of 3"]
POSITIVE = [
    "N1",
    "n2a",
    "pN3c",
    "N1mi",
    "N+(1-2)",
    "N1a (sn)",
    "POSITIVE",
    1,
    14.0,
    "3/12",
    "01",
    "10",
]
UNKNOWN = ["NX", "pNx", "", None, np.nan, "?", "[Not Available]"]
UNKNOWN += ["0/0", "0 / 00", "N0 (0/0)", "Not Reported", "not assessed", "'--"]


@pytest.mark.parametrize("name", ["node_status", "pn"])
def test_node_status_as_people_write_it(name):
    outcome = parse_outcome(pd.Series(NEGATIVE + POSITIVE + UNKNOWN, name=name))
    expected = [0] * len(NEGATIVE) + [1] * len(POSITIVE) + [np.nan] * len(UNKNOWN)
    np.testing.assert_array_equal(outcome.values, expected)
    assert outcome.class_names == ("negative", "positive")
    assert [outcome.mapping[text] for text in ("N0 (i+)", "14", "NX")] == [
        "negative",
        "positive",
        "unknown",
    ]


@pytest.mark.parametrize("name", ["node_status", "pn"])
@pytest.mark.parametrize(
    "value", ["N4", "N10", "NO?", "N0/N1", "N1 or N0", "N0 (3/12)", -1, 0.5, 99, "3/0", "13/12"]
)
def test_an_unknown_status_is_never_guessed(name, value):
    with pytest.raises(InputError, match=f"{name} in row 3 is"):
        parse_outcome(pd.Series(["N0", value], name=name))


@pytest.mark.parametrize(
    ("name", "values", "class_names"),
    [
        ("diagnosis", ["M", "b"], ("benign", "malignant")),
        ("class", ["Malignant", "benign"], ("benign", "malignant")),
        ("diagnosis", [1, 0], ("0", "1")),
        ("recurred", [True, False], ("no", "yes")),
        ("later_recurrence", ["R", "N"], ("N", "R")),
        ("nodes", ["01", "00"], ("negative", "positive")),
        ("er", ["+", "−"], ("negative", "positive")),
        ("node_status", ["+", "-"], ("negative", "positive")),
        ("nodes", [7, 0], ("negative", "positive")),
    ],
)
def test_other_columns_with_two_classes(name, values, class_names):
    outcome = parse_outcome(pd.Series(values, name=name, index=[5, 9]))
    assert (outcome.values.to_dict(), outcome.class_names) == ({5: 1, 9: 0}, class_names)


def test_a_third_diagnosis_is_named():
    with pytest.raises(InputError, match=r"row 4 is 'atypical'.*benign or malignant"):
        parse_outcome(pd.Series(["benign", "malignant", "atypical"], name="result"))
