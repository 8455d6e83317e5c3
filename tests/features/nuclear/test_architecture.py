import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from napari_nodepredict.features.nuclear import architecture
from napari_nodepredict.features.nuclear.architecture import Nests
from napari_nodepredict.features.summary import moments
from napari_nodepredict.geometry.runs import find_runs
from napari_nodepredict.geometry.shape import CHORD_WEIGHTS, STEPS
from napari_nodepredict.tiling import Box


def nests_of(mask, mpp=0.5, width_um=8.5):
    nests = Nests(Box.of(mask.shape), mpp, width_um)
    nests.add(find_runs(mask).spans, Box.of(mask.shape))
    return nests


def contacts(mask, **options):
    return tuple(nests_of(mask, **options).contacts().values())


def blobs(seed, shape=(400, 400)):
    return ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 3) > 0.1


@given(st.integers(1, 600), st.integers(1, 140), st.floats(0, 18), st.integers(0, 99))
def test_closing_agrees_with_scipy(rows, columns, width, seed):
    mask = np.random.default_rng(seed).random((rows, columns)) < 0.01 * (1 + seed % 9)
    nests = nests_of(mask, 1, width)
    area, margin = nests.close(), -nests.box.top
    closed = np.unpackbits(nests.bits.view(np.uint8), axis=1, bitorder="little")
    disc = np.hypot(*np.indices((21, 21)) - 10) <= width / 2
    expected = ndimage.binary_closing(np.pad(mask, 11), disc)[11:-11, 11:-11]
    assert np.array_equal(closed[margin:, margin:][:rows, :columns], expected)
    assert closed.sum() == expected.sum() == area


@given(st.integers(0, 99), st.integers(20, 140))
def test_chords_are_scipys_connected_lines(seed, columns):
    mask = blobs(seed, (50, columns)) | np.eye(50, columns, dtype=bool)
    expected = 0
    for step, weight in zip(STEPS, CHORD_WEIGHTS, strict=True):
        # Pixels a step apart are neighbours, once the image is thinned to that step.
        link = np.zeros((3, 3), bool)
        link[1, 1] = link[tuple(1 + np.sign(step))] = link[tuple(1 - np.sign(step))] = True
        down, across = np.maximum(np.abs(step), 1)
        for top, left in np.ndindex(down, across):
            lines = ndimage.label(mask[top::down, left::across], link)[0]
            expected += weight * np.hypot(*step) * np.sum(np.bincount(lines.ravel())[1:] ** 2)
    assert moments(*contacts(mask, mpp=1, width_um=0)[1])[0] == pytest.approx(expected / mask.sum())


@pytest.mark.parametrize("radius", [8, 150])
def test_a_disc_has_its_known_contacts(radius):
    radial, line = contacts(np.hypot(*np.indices((320, 320)) - 160.3) <= radius)
    assert moments(*radial)[0] == pytest.approx(0.5 * radius / 3, rel=0.04)
    assert moments(*line)[0] == pytest.approx(0.5 * 16 * radius / (3 * np.pi), rel=0.02)


def test_nuclei_that_lie_close_form_one_nest():
    y, x = np.indices((200, 200))
    grid = (y % 20 < 10) & (x % 20 < 10)
    assert contacts(grid, width_um=0)[1][0].max() == pytest.approx(0.5 * 10 * np.sqrt(2))
    assert moments(*contacts(grid)[1])[0] > 60


def test_a_full_image_is_measured_up_to_its_edges():
    radial, line = contacts(np.ones((64, 128), int), mpp=1, width_um=0)
    assert radial[0].max() == pytest.approx(32, abs=0.5)
    assert 128 < line[0].max() <= np.hypot(64, 128) + 1


@pytest.mark.parametrize("turn", [np.rot90, np.flipud, np.transpose])
def test_turning_changes_nothing(turn):
    for before, after in zip(contacts(blobs(0)), contacts(turn(blobs(0))), strict=True):
        assert moments(*after) == pytest.approx(moments(*before))


def test_a_grid_of_points_stands_for_all(monkeypatch):
    mask = blobs(1, (1000, 1000))
    exact = contacts(mask)
    monkeypatch.setattr(architecture, "_MOST_POINTS", 20_000)
    for every, some in zip(exact, contacts(mask), strict=True):
        assert len(some[0]) < len(every[0])
        assert some[1].sum() == pytest.approx(every[1].sum(), rel=0.03)
        assert moments(*some)[:2] == pytest.approx(moments(*every)[:2], rel=0.03)
