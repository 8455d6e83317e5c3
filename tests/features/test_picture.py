import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from napari_nodepredict.features.picture import INTERIOR, paint_nuclei
from napari_nodepredict.geometry.runs import find_runs


@given(st.integers(0, 1000))
def test_each_nucleus_has_its_code_and_a_rim_of_its_own(seed):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(40, 50)), 1.5)
    labels = np.digitize(noise, [-0.1, 0.05, 0.2])
    runs = find_runs(labels)
    inside = sum(ndimage.binary_erosion(labels == label) for label in runs.labels)
    assert np.array_equal(paint_nuclei(runs, 10 * runs.labels), 10 * labels + INTERIOR * inside)
