import gc
import subprocess
import sys
import threading
import weakref

import numpy as np
import pytest
from qtpy.QtWidgets import QWidget

from napari_nodepredict.gui.work import collector


@pytest.fixture
def frozen(viewer, qtbot, monkeypatch):
    """A layer that was open while the libraries loaded."""
    monkeypatch.setattr(collector, "_frozen", threading.Event())
    monkeypatch.setattr(collector, "_leaving", weakref.WeakSet())
    qtbot.addWidget(parent := QWidget())
    collector.Collector(viewer, parent)
    viewer.add_image(np.zeros((8, 8)), name="early")
    threshold = gc.get_threshold()
    collector.begin_loading()
    collector.end_loading()
    yield
    gc.set_threshold(*threshold)


def test_no_removed_layer_stays_in_memory(viewer, frozen, qtbot):
    def dropped(layer):
        viewer.layers.remove(layer)
        viewer.add_points()  # napari holds on to the layer that was selected last.
        return weakref.ref(layer)

    late = dropped(viewer.add_image(np.zeros((8, 8))))
    assert gc.get_freeze_count()
    gc.collect()
    assert late() is None

    early = dropped(viewer.layers["early"])
    gc.collect()
    assert early() is None
    qtbot.waitUntil(lambda: gc.get_freeze_count() > 0)  # Later collections are quick again.


def test_a_thread_that_loads_libraries_never_collects():
    """Python code that runs while a C library loads can hang the window."""
    script = """
import gc, threading, weakref
from napari_nodepredict.gui.work import collector
class Cycle: ...
collector.begin_loading()
lost = Cycle()
lost.itself = lost
lost = weakref.ref(lost)
loading = threading.Thread(target=lambda: [[] for _ in range(100_000)])
loading.start(), loading.join()
assert lost() is not None and not gc.callbacks
collector.end_loading()
assert gc.isenabled()
"""
    subprocess.run([sys.executable, "-c", script], check=True)
