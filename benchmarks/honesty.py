"""Does validation find nothing in noise, and find a planted effect?

This fits some 3,000 ensembles, and takes about a quarter of an hour.
"""

from collections.abc import Iterator

import numpy as np
from harness import Row, show

from napari_nodepredict.outcome.cases.selection import select_cases
from napari_nodepredict.outcome.estimators.settings import ModelSettings
from napari_nodepredict.outcome.validation.nested import validate
from napari_nodepredict.outcome.validation.permutation import permutation_test
from napari_nodepredict.outcome.validation.settings import ValidationSettings
from napari_nodepredict.samples.case_table import random_case_table

CASES = 101
# Tests, and the choice of defaults, use lower seeds.
FIRST_SEED = 1000
ENSEMBLE, LOGISTIC = ModelSettings(), ModelSettings(model="logistic")
MIXES = {"balanced": 0.5, "75/25": 0.25}
EFFECTS = {
    "one column": ["area_um2_mean"],
    "three features": ["area_um2_mean", "circularity_mean", "hue_mean"],
}


def validated(model, tables, **options):
    """The cases and the metrics of each random table."""
    for seed in range(FIRST_SEED, FIRST_SEED + tables):
        cases = select_cases(random_case_table(CASES, seed, **options), "node_status")
        yield cases, validate(cases, model).metrics


def share_better(model, runs, shuffles):
    tests = (
        permutation_test(cases, model, ValidationSettings(), metrics.auc.value, shuffles)
        for cases, metrics in runs
    )
    return np.mean([test.better_than_chance for test in tests])


def mean(runs, figure):
    return np.mean([getattr(metrics, figure).value for _, metrics in runs])


def covered(work, runs):
    share = np.mean([metrics.auc.low <= 0.5 <= metrics.auc.high for _, metrics in runs])
    return Row(f"{work}: AUC intervals that hold 0.5", f"{share:.1%}")


def noise_rows(mix, positive_share):
    work = f"Noise, {mix}, ensemble, 20 tables"
    runs = list(validated(ENSEMBLE, 20, positive_share=positive_share))
    auc, called = mean(runs, "auc"), mean(runs, "share_called")
    yield Row(f"{work}: mean AUC", f"{auc:.3f}", "0.5 ± 0.05", abs(auc - 0.5) <= 0.05)
    yield Row(f"{work}: cases called", f"{called:.1%}", "under 20%", called < 0.2)
    yield covered(work, runs)

    work = f"Noise, {mix}, logistic, 200 tables"
    runs = list(validated(LOGISTIC, 200, positive_share=positive_share))
    better = share_better(LOGISTIC, runs, 199)
    yield Row(f"{work}: mean AUC", f"{mean(runs, 'auc'):.3f}")
    yield Row(f"{work}: better than chance", f"{better:.1%}", "at most 8%", better <= 0.08)
    yield covered(work, runs)


def planted_rows(effect, columns):
    for model, tested, shuffles in ((LOGISTIC, 20, 199), (ENSEMBLE, 10, 19)):
        work = f"Effect in {effect}, {model.model}"
        runs = list(validated(model, 20, best_auc=0.9, planted_in=columns))
        called = mean(runs, "share_called")
        calls = [
            (m.called_accuracy.value, m.share_called.value) for _, m in runs if m.called_accuracy
        ]
        right = np.average(np.array(calls)[:, 0], weights=np.array(calls)[:, 1])
        yield Row(f"{work}, 20 tables: mean AUC", f"{mean(runs, 'auc'):.3f}")
        measured = f"{called:.1%}, of which {right:.1%} right"
        yield Row(f"{work}, 20 tables: cases called", measured, "at least 40%", called >= 0.4)
        better = share_better(model, runs[:tested], shuffles)
        work = f"{work}, {tested} tables, {shuffles} shuffles: better than chance"
        yield Row(work, f"{better:.0%}", "at least 80%", better >= 0.8)


def rows() -> Iterator[Row]:
    for mix in MIXES.items():
        yield from noise_rows(*mix)
    for effect in EFFECTS.items():
        yield from planted_rows(*effect)


if __name__ == "__main__":
    show(rows())
