"""The napari interface. No other package imports napari or Qt."""

from napari_nodepredict.gui.work.opengl import guard_canvases

guard_canvases()
