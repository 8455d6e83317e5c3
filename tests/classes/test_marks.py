import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from napari_nodepredict.classes.marks import Mark, marked_rows


@pytest.mark.parametrize("count", [1, 5, 200])
def test_a_mark_goes_to_the_nucleus_that_it_lies_deepest_in(count):
    rng = np.random.default_rng(count)
    centres, widths = rng.uniform(0, 400, (500, 2)), rng.uniform(4, 20, 500)
    points = rng.uniform(-20, 420, (count, 2))
    nuclei = pd.DataFrame(centres, columns=["y_um", "x_um"]).assign(max_caliper_um=widths)
    depths = cdist(points, centres) / (widths / 2 + 1)
    expected = np.where(depths.min(axis=1) <= 1, depths.argmin(axis=1), -1)
    assert marked_rows(nuclei, [Mark(y_um=y, x_um=x) for y, x in points]).tolist() == [*expected]
