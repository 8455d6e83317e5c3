import threading
from contextvars import ContextVar

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_nodepredict.errors import InputError
from napari_nodepredict.progress import Cancelled
from napari_nodepredict.tiling import Box, map_on_threads, thread_count, tiles

edges = st.integers(0, 60)


@given(edges, edges, edges, edges, st.integers(1, 25))
def test_tiles_cover_a_box_exactly_once(top, left, bottom, right, side):
    box, seen, wanted = Box(top, left, bottom, right), np.zeros((60, 60)), np.zeros((60, 60))
    wanted[box.slices] = 1
    for tile in tiles(box, side):
        seen[tile.slices] += 1
        assert tile.top // side == (tile.bottom - 1) // side
    assert np.array_equal(seen, wanted)


@pytest.mark.parametrize("threads", ["1", "3"])
def test_results_come_in_order_and_cancel_stops_early(monkeypatch, threads):
    monkeypatch.setenv("NODEPREDICT_THREADS", threads)
    assert list(map_on_threads(lambda n: n * n, range(50))) == [n * n for n in range(50)]

    def cancel(fraction, message):
        if fraction >= 0.01:
            raise Cancelled

    started = []
    with pytest.raises(Cancelled):
        list(map_on_threads(started.append, range(1000), cancel))
    assert 10 <= len(started) <= 16


def test_nested_work_starts_no_more_threads(monkeypatch):
    monkeypatch.setenv("NODEPREDICT_THREADS", "2")

    def inner(item):
        return set(map_on_threads(lambda _: threading.current_thread(), range(4)))

    assert len(set().union(*map_on_threads(inner, range(8)))) <= 2


def test_threads_see_the_callers_context(monkeypatch):
    monkeypatch.setenv("NODEPREDICT_THREADS", "2")
    rule = ContextVar("rule", default="none")
    rule.set("in force")
    assert list(map_on_threads(lambda _: rule.get(), range(3))) == ["in force"] * 3


@pytest.mark.parametrize("given", ["all", "-1", "2.5"])
def test_a_number_of_threads_that_makes_no_sense_is_refused(monkeypatch, given):
    monkeypatch.setenv("NODEPREDICT_THREADS", given)
    with pytest.raises(InputError, match="NODEPREDICT_THREADS"):
        thread_count()
