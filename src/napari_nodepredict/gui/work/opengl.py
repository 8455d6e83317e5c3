"""Keeps a canvas's OpenGL commands in its own context, so that removing a layer cannot crash.

vispy queues commands, and sends them to whichever context is current. napari sends them when a
layer is removed, while the context that Qt composes the window with is current. Shaders are thus
deleted behind the canvas's back, and the driver crashes a frame or two later.
"""

from functools import wraps
from typing import Any

from qtpy.QtGui import QOpenGLContext
from vispy.gloo.context import GLContext

_flush = GLContext.flush_commands


@wraps(_flush)  # vispy connects to the method by its name.
def _flush_in_own_context(self: GLContext, event: Any = None) -> None:
    # `makeCurrent` also binds the window's framebuffer, which would spoil a drawing under way.
    if self.shared.name == "qt" and self.shared.ref.context() != QOpenGLContext.currentContext():
        self.shared.ref.makeCurrent()
    _flush(self, event)


def guard_canvases() -> None:
    """Guard every canvas of this process, whoever removes its layers."""
    GLContext.flush_commands = _flush_in_own_context
