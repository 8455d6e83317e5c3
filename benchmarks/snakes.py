"""The snake's speed: per nucleus, and from the mouse's release in a real window."""

import time
from collections.abc import Iterator
from functools import partial

import napari
import numpy as np
from harness import DATA, Row, fields, limit_row, ratio_row, seconds, show, yardsticks
from PIL import Image
from qtpy.QtCore import QPoint, Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication
from skimage import color, filters
from viewer_speed import PLUGIN, Clock

from napari_nodepredict import SnakeSettings, refine_outlines
from napari_nodepredict.gui.layers import adapter
from napari_nodepredict.gui.layers.snakes import snake_count


def rows() -> Iterator[Row]:
    images = fields("monuseg")
    rough = [
        [outline for outline, _ in yardsticks.rough_outlines(np.asarray(Image.open(path)), 20, 1)]
        for path in sorted((DATA / "monuseg").glob("*_labels.png"))
    ]
    yield from _per_nucleus(images, rough)
    yield from _after_release(images[0], rough[0][:15])


def _per_nucleus(images, rough) -> Iterator[Row]:
    greys = [filters.gaussian(color.rgb2gray(rgb), 1) for rgb in images]
    guided = partial(refine_outlines, mpp=0.25)
    unguided = partial(guided, settings=SnakeSettings(guided=False))
    for refine in (guided, unguided):
        refine(images[0], rough[0])
    yardsticks.library_snake(greys[0], rough[0][0])
    alone = seconds(lambda: list(map(unguided, images, rough)), 5)
    ours = seconds(lambda: list(map(guided, images, rough)))
    theirs = seconds(
        lambda: [
            yardsticks.library_snake(grey, outline)
            for grey, outlines in zip(greys, rough, strict=True)
            for outline in outlines
        ]
    )
    count = sum(map(len, rough))
    yield ratio_row("An unguided snake against library_snake", alone / count, theirs / count, 20)
    yield Row("A snake with the network's look at its nucleus", f"{1000 * ours / count:.1f} ms")


def _after_release(rgb, rough) -> Iterator[Row]:
    """Until the snake is ready for OpenGL to draw, with the Diagnosis widget following along."""
    viewer = napari.Viewer()
    image = viewer.add_image(rgb, scale=(0.25, 0.25), units=("um", "um"))
    _, snake = viewer.window.add_plugin_dock_widget(PLUGIN, "Snake")
    viewer.window.add_plugin_dock_widget(PLUGIN, "Diagnosis")
    clock, canvas = Clock(viewer), viewer.window._qt_viewer.canvas.native
    left, changed = Qt.MouseButton.LeftButton, []
    for way, start in (("lasso", snake.start_drawing), ("click", snake.start_clicking)):
        start()
        shapes, times = snake.outlines.layer, []
        shapes.data = []
        shapes.events.data.connect(lambda _: changed.append(time.perf_counter()), position="last")
        for count, outline in enumerate(rough, 1):
            adapter.go_to(viewer, image, outline.mean(0), span=120)
            offsets = (outline - outline.mean(0)) * 0.25 * viewer.scene.camera.zoom
            path = [QPoint(round(x), round(y)) + canvas.rect().center() for y, x in offsets]
            path = path if way == "lasso" else [canvas.rect().center()]
            clock.rest(0.1)
            QTest.mousePress(canvas, left, pos=path[0])
            for point in path[1:]:
                QTest.mouseMove(canvas, point)
                clock.rest(0.02)
            released = time.perf_counter()
            QTest.mouseRelease(canvas, left, pos=path[-1])
            handled = time.perf_counter()
            clock.until(QApplication.processEvents, lambda x=shapes, n=count: snake_count(x) == n)
            times.append(max(changed[-1], handled) - released)
        yield limit_row(f"Mouse release to snake, {way}", 1000 * np.median(times), 30, "ms")
    viewer.close()


if __name__ == "__main__":
    show(rows())
