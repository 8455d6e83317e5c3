import gc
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
    qtbot.addWidget(parent := QWidget())
    collector.Collector(viewer, parent)
    viewer.add_image(np.zeros((8, 8)), name="early")
    threshold = gc.get_threshold()
    collector.begin_loading()
    collector.end_loading()
    yield
    gc.callbacks.remove(collector._after_collection)
    gc.set_threshold(*threshold)


def test_no_removed_layer_stays_in_memory(viewer, frozen):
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
    assert gc.get_freeze_count(), "later collections are quick again"
