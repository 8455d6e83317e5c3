from pathlib import Path

import pandas as pd
import pytest
from matplotlib.figure import Figure

from napari_nodepredict.outcome.trained import TrainedModel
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


def test_the_region_is_drawn_at_its_score(model):
    figure = Figure(layout="constrained")
    draw_among_training(figure, model, 0.123)
    assert list(figure.axes[0].lines[-1].get_ydata()) == [0.123, 0.123]
