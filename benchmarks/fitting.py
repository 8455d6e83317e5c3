"""How fast the ensemble and MSM-T's search are, against loops over the libraries."""

import sys
import warnings
from collections.abc import Iterator
from functools import partial
from itertools import combinations

from case_tables import random_case_table
from harness import Row, limit_row, process, ratio_row, seconds, show, yardsticks
from sklearn.exceptions import ConvergenceWarning

from napari_nodepredict.columns import CYTOLOGY_COLUMNS, HISTOLOGY_COLUMNS
from napari_nodepredict.outcome.diagnosis.wdbc import load_wdbc
from napari_nodepredict.outcome.estimators.ensemble.estimator import MetastasisEnsemble
from napari_nodepredict.outcome.estimators.msmt.estimator import MSMTree
from napari_nodepredict.outcome.warm_up import warm_up_models

# The library solves one triple in this many. Each takes about as long as any other.
TRIPLE_STRIDE = 10


def noise(cases):
    """Noise is the hardest table: nearly every case is a support vector."""
    table = random_case_table(cases, seed=1000, positive_share=0.4)
    return table[list(HISTOLOGY_COLUMNS)], table["node_status"]


def standardised(table):
    return ((table - table.mean()) / table.std(ddof=0)).to_numpy()


def ensemble_row():
    table, status = noise(101)
    ours = seconds(lambda: MetastasisEnsemble().fit(table, status), repeats=3)
    moments = standardised(table.filter(like="area_um2"))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        one_pass = seconds(lambda: yardsticks.library_svm_pass(moments, status))
    return ratio_row(
        "Ensemble fit, 101 cases, against an SVC loop", ours, 11 * 101 * one_pass, 1500
    )


def search_row():
    wdbc = load_wdbc()
    table, malignant = wdbc[list(CYTOLOGY_COLUMNS)], (wdbc["diagnosis"] == "malignant").to_numpy()
    ours = seconds(partial(MSMTree().fit, table, malignant), repeats=3)
    scaled, triples = standardised(table), list(combinations(range(30), 3))[::TRIPLE_STRIDE]
    theirs = seconds(lambda: [yardsticks.library_plane(scaled[:, t], malignant) for t in triples])
    work = "MSM-T search of WDBC's 4,060 triples, against a linprog loop"
    return ratio_row(work, ours, TRIPLE_STRIDE * theirs, 3)


def rows() -> Iterator[Row]:
    warm_up_models()
    yield ensemble_row()
    yield search_row()
    wall, peak = process(sys.executable, __file__, 1000)
    yield limit_row("Ensemble fit, 1,000 cases", wall, 600, "s")
    yield limit_row("Ensemble fit, 1,000 cases: peak memory", peak, 2, "GB")


if __name__ == "__main__":
    if sys.argv[1:]:
        MetastasisEnsemble().fit(*noise(int(sys.argv[1])))
    else:
        show(rows())
