from pathlib import Path

import pandas as pd
import pytest
from case_tables import random_case_table
from matplotlib.figure import Figure

from napari_nodepredict.outcome.cases.selection import select_cases
from napari_nodepredict.outcome.estimators.settings import ModelSettings
from napari_nodepredict.outcome.trained import TrainedModel
from napari_nodepredict.outcome.training import train_model
from napari_nodepredict.report.case_figures import draw_among_training, draw_shares


@pytest.fixture(scope="module")
def model():
    return TrainedModel.load(Path(__file__).parents[1] / "examples" / "model-logistic-1.json")


@pytest.mark.parametrize(("count", "bars"), [(0, 0), (11, 11), (30, 11)])
def test_bars_add_up_to_the_shares(model, count, bars):
    shares, figure = pd.Series({f"f{i}": i - 4.5 for i in range(count)}, dtype=float), Figure()
    draw_shares(figure, shares, model)
    widths = [bar.get_width() for bar in figure.axes[0].patches]
    assert len(widths) == bars and sum(widths) == pytest.approx(shares.sum())


@pytest.mark.parametrize(("seed", "best_auc"), [(0, 0.75), (1, 0.8), (2, 0.5), (3, 0.95)])
def test_the_plot_shows_the_calls_that_the_text_counts(seed, best_auc):
    table = random_case_table(80, seed, best_auc=best_auc, positive_share=0.35)
    cases = select_cases(table, "node_status", features=["area_um2"])
    trained, figure = train_model(cases, ModelSettings(model="logistic")), Figure()
    draw_among_training(figure, trained, None)
    [low], [high], *_ = (set(line.get_ydata()) for line in figure.axes[0].lines[:2])
    points = {"none": [], "filled": []}
    for line in figure.axes[0].lines[2:]:
        points["none" if line.get_markerfacecolor() == "none" else "filled"] += list(
            line.get_ydata()
        )
    assert len(points["filled"]) / 80 == trained.metrics.share_called.value
    assert all(low <= probability <= high for probability in points["none"])


def test_the_region_is_drawn_at_its_probability(model):
    figure = Figure(layout="constrained")
    draw_among_training(figure, model, 0.123)
    assert list(figure.axes[0].lines[-1].get_ydata()) == [0.123, 0.123]
