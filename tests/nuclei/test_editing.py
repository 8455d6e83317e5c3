import contextlib

import numpy as np
import pytest
from skimage import measure

from napari_nodepredict.errors import InputError
from napari_nodepredict.nuclei import editing

Y, X = np.indices((120, 160))


def disc(row, column, radius=10):
    return np.hypot(Y - row, X - column) <= radius


# A clump of two, a nucleus cut in halves, and two that stand alone.
CLUMP, HALVED = disc(30, 30) | disc(30, 47), disc(80, 40, 12)
LABELS = (
    3 * CLUMP + HALVED * np.where(X < 40, 5, 8) + 9 * disc(30, 120) + 11 * disc(60, 120)
).astype(np.int32)


def edited(tool, points, labels=LABELS):
    edit = tool(labels, np.array(points, float))
    result = labels.copy()
    result[edit.pixels] = edit.values
    return result


def ring(row, column, radius):
    angles = np.linspace(0, 2 * np.pi, 40)
    return np.column_stack([row + radius * np.sin(angles), column + radius * np.cos(angles)])


@pytest.mark.parametrize(
    "stroke",
    [[(10, 38), (50, 39)], [(28, 38), (32, 38)], [(31, 38)], [(15, 35), (30, 39), (45, 38)]],
    ids=["across", "too short", "click", "bent"],
)
def test_a_clump_is_split_at_its_waist_without_losing_a_pixel(stroke):
    result = edited(editing.split, stroke)
    assert np.array_equal(result > 0, LABELS > 0)
    assert np.array_equal(result[~CLUMP], LABELS[~CLUMP])
    left, right = (np.unique(result[CLUMP & side]).item() for side in (X < 36, X > 41))
    assert {left, right} == {3, 12}


def test_a_cut_that_overshoots_into_a_neighbour_leaves_it_whole():
    result = edited(editing.split, [(15, 120), (58, 120)])
    assert len(np.unique(result[LABELS == 9])) == 2
    assert np.array_equal(result == 11, LABELS == 11)


@pytest.mark.parametrize("stroke", [[(80, 34), (81, 46)], [(80, 40)], [(74, 36)]])
@pytest.mark.parametrize("seam", [0, 2])
def test_halves_merge_into_the_whole_nucleus(stroke, seam):
    result = edited(editing.merge, stroke, LABELS * ~(HALVED & (X >= 40) & (40 + seam > X)))
    assert np.sum((result == 5) ^ HALVED) <= 4
    assert 8 not in result


@pytest.mark.parametrize(
    ("stroke", "gone"),
    [([(30, 25)], {3}), ([(30, 120), (60, 120)], {9, 11}), (ring(80, 40, 20), {5, 8})],
)
def test_deleting_removes_whole_nuclei(stroke, gone):
    assert np.array_equal(edited(editing.delete, stroke), LABELS * ~np.isin(LABELS, list(gone)))


def test_a_nucleus_larger_than_the_first_window_is_deleted_whole():
    assert not edited(editing.delete, [(60, 25)], disc(60, 80, 58).astype(np.uint8)).any()


def test_an_added_nucleus_leaves_its_neighbour_whole():
    result = edited(editing.add, ring(75, 120, 10.55))
    assert np.array_equal(result == 12, disc(75, 120, 10.55) & (LABELS == 0))
    assert np.array_equal(result == 11, LABELS == 11)


@pytest.mark.parametrize(
    ("tool", "stroke", "message"),
    [
        (editing.delete, [(110, 150)], "no nucleus here"),
        (editing.split, [(-40, 5), (-10, 5)], "outside"),
        (editing.split, [(21, 100), (21, 140)], "sliver"),
        (editing.merge, [(30, 25), (30, 45)], "between two"),
        (editing.merge, [(30, 45), (30, 120)], "too far apart"),
        (editing.add, ring(30, 120, 10), "already"),
        (editing.add, [(100, 100), (110, 110)], "all the way round"),
    ],
)
def test_a_stroke_that_cannot_work_says_why(tool, stroke, message):
    with pytest.raises(InputError, match=message):
        edited(tool, stroke)


def test_new_labels_never_wrap_around():
    with pytest.raises(InputError, match="no room"):
        edited(editing.add, ring(100, 100, 8), (255 * CLUMP).astype(np.uint8))


@pytest.mark.parametrize("tool", [editing.split, editing.merge, editing.delete, editing.add])
def test_any_stroke_leaves_nuclei_in_one_piece(tool):
    rng, results = np.random.default_rng(0), []
    for _ in range(300):
        stroke = rng.uniform(0, (70, 150)) + rng.normal(0, 20, (rng.integers(1, 7), 2))
        with contextlib.suppress(InputError):
            results.append(edited(tool, stroke))
    assert sum(not np.array_equal(result, CLUMP) for result in results) >= 10
    for result in results:
        assert measure.label(result).max() == len(np.unique(result)) - 1
