import logging

import pytest
from napari.components import ViewerModel
from qtpy.QtCore import QEvent
from qtpy.QtGui import QOpenGLContext

from napari_nodepredict.gui.session.state import session_of
from napari_nodepredict.gui.work.lifetime import living
from napari_nodepredict.gui.work.runner import all_idle
from napari_nodepredict.workflow.recipe import Recipe


@pytest.fixture(autouse=True)
def no_unexpected_errors(caplog):
    yield
    crashes = [record for record in caplog.get_records("call") if record.levelno >= logging.ERROR]
    assert not [
        record.exc_text for record in crashes if record.name.startswith("napari_nodepredict")
    ]


@pytest.fixture(autouse=True)
def no_current_opengl_context(qapp):
    """A closed viewer's context may be collected on a worker thread.

    Qt would still hold it as this thread's current one, and crash when the next window closes.
    """
    yield
    if (context := QOpenGLContext.currentContext()) is not None:
        context.doneCurrent()


@pytest.fixture(autouse=True)
def no_leaked_widgets(qapp, no_current_opengl_context):
    """Whatever runs jobs must be gone once its panel is closed and its layers are removed."""
    earlier = living()
    yield
    qapp.processEvents()
    qapp.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    assert not [type(left.window()).__name__ for left in living() - earlier]


@pytest.fixture(autouse=True)
def no_warm_up(monkeypatch):
    monkeypatch.setattr("napari_nodepredict.gui.controls.panel.start_warm_up", lambda: None)


@pytest.fixture(scope="session")
def quick():
    """A recipe that runs no network, so that a test does not hang on its weights."""
    return Recipe(segmenter="watershed", classes={"enabled": False})


@pytest.fixture
def viewer(qapp, quick):
    """A viewer with no window, which is much quicker than `make_napari_viewer`."""
    model = ViewerModel()
    session_of(model).recipe = quick
    yield model
    model.layers.clear()


@pytest.fixture
def settle(qtbot):
    """Wait until all background jobs, and the jobs that those start, are done."""

    def wait(*panels):
        for _ in range(2):
            qtbot.wait(20)
            qtbot.waitUntil(all_idle, timeout=120_000)

    return wait


@pytest.fixture
def open_panel(qtbot, viewer, settle):
    """Make a widget on `viewer`, and close it after the test."""
    panels = []

    def make(panel_class):
        panels.append(panel_class(viewer))
        qtbot.addWidget(panels[-1], before_close_func=settle)
        return panels[-1]

    return make
