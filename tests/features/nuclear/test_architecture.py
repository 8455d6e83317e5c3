import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from napari_nodepredict.features.nuclear.architecture import close_gaps, sample_architecture
from napari_nodepredict.features.settings import MeasureSettings
from napari_nodepredict.geometry.runs import find_runs


def sampled(labels, count, mpp=0.5, **settings):
    found = sample_architecture(
        find_runs(labels), count, mpp=mpp, settings=MeasureSettings(**settings)
    )
    return found["architecture_radial_um"], found["architecture_line_um"]


@given(st.integers(1, 300), st.integers(1, 140), st.floats(0, 18), st.integers(0, 99))
def test_closing_agrees_with_scipy(rows, columns, width, seed):
    mask = np.random.default_rng(seed).random((rows, columns)) < 0.01 * (1 + seed % 9)
    bits, margin = close_gaps(find_runs(mask), width)
    closed = np.unpackbits(bits.view(np.uint8), axis=1, bitorder="little")
    disc = np.hypot(*np.indices((21, 21)) - 10) <= width / 2
    expected = ndimage.binary_closing(np.pad(mask, 11), disc)[11:-11, 11:-11]
    assert np.array_equal(closed[margin:, margin:][:rows, :columns], expected)
    assert closed.sum() == expected.sum()


@pytest.mark.parametrize("radius", [8, 150])
def test_a_disc_has_its_known_contacts(radius):
    disc = np.hypot(*np.indices((320, 320)) - 160.3) <= radius
    radial, line = sampled(disc, 5000)
    assert len(radial) == len(line) == 5000
    assert radial.mean() == pytest.approx(0.5 * radius / 3, rel=0.04)
    assert line.mean() == pytest.approx(0.5 * 16 * radius / (3 * np.pi), rel=0.02)


def test_nuclei_that_lie_close_form_one_nest():
    y, x = np.indices((200, 200))
    grid = (y % 20 < 10) & (x % 20 < 10)
    apart, nest = sampled(grid, 500, closing_width_um=0)[1], sampled(grid, 500)[1]
    assert apart.max() <= 0.5 * 10 * np.sqrt(2)
    assert nest.mean() > 60


def test_a_full_image_is_measured_up_to_its_edges():
    radial, line = sampled(np.ones((64, 128), int), 2000, mpp=1, closing_width_um=0)
    assert radial.max() == pytest.approx(32, abs=0.5)
    assert 128 < line.max() <= np.hypot(64, 128) + 1


def test_the_seed_fixes_the_samples_and_an_edit_moves_few_of_them():
    labels = ndimage.label(
        ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(400, 400)), 3) > 0.1
    )[0]
    line = sampled(labels, 300)[1]
    assert np.array_equal(line, sampled(labels, 300)[1])
    assert np.isin(sampled(labels, 300, seed=1)[1], line).mean() < 0.05
    assert np.isin(sampled(labels * (labels != 40), 299)[1], line).mean() > 0.95
