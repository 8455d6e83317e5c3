"""Work off the GUI thread."""

from napari_nodepredict.gui.work.opengl import guard_canvases

guard_canvases()
