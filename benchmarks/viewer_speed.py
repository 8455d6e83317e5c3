"""The widgets in a real window: how soon each answers, and how long the window stands still."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import napari
import npe2
import numpy as np
from harness import Row, fields, limit_row, show, yardsticks
from qtpy.QtWidgets import QApplication

PLUGIN = "napari-nodepredict"


class Clock:
    """Turns the event loop, and notes the longest turn, with and without OpenGL's drawing."""

    def __init__(self, viewer: napari.Viewer) -> None:
        self.longest = self.longest_drawn = self._drawing = 0.0
        draw = viewer.window._qt_viewer.canvas._scene_canvas.events.draw
        draw.connect(self._draw_starts, position="first")
        draw.connect(self._draw_ends, position="last")

    def until(
        self, action: Callable[[], object], is_done: Callable[[], bool] | None = None
    ) -> float:
        """Seconds from the start of `action` until `is_done`, or until all jobs have ended."""
        start = time.perf_counter()
        self._turn(action)
        while not (is_done or self._is_idle)():
            time.sleep(0.001)
            self._turn(QApplication.processEvents)
        return time.perf_counter() - start

    def rest(self, seconds: float = 0.4) -> None:
        end = time.perf_counter() + seconds
        self.until(tuple, lambda: time.perf_counter() > end and self._is_idle())

    def _turn(self, work: Callable[[], object]) -> None:
        start, self._drawing = time.perf_counter(), 0.0
        work()
        took = time.perf_counter() - start
        self.longest = max(self.longest, took - self._drawing)
        self.longest_drawn = max(self.longest_drawn, took)

    def _draw_starts(self, event: object) -> None:
        self._drawing -= time.perf_counter()

    def _draw_ends(self, event: object) -> None:
        self._drawing += time.perf_counter()

    def _is_idle(self) -> bool:
        from napari_nodepredict.gui.work.runner import all_idle

        return all_idle()


def opening_seconds(name: str) -> float:
    """In a new napari, which has loaded nothing of ours."""
    viewer = napari.Viewer()
    QApplication.processEvents()
    start = time.perf_counter()
    viewer.window.add_plugin_dock_widget(PLUGIN, name)
    QApplication.processEvents()
    return time.perf_counter() - start


def rows() -> Iterator[Row]:
    names = [
        w.display_name for w in npe2.PluginManifest.from_distribution(PLUGIN).contributions.widgets
    ]
    opening = {
        name: float(subprocess.check_output([sys.executable, __file__, name])) for name in names
    }
    slowest = max(opening, key=opening.get)
    yield limit_row(
        f"Opening a widget in a new napari (slowest: {slowest})", opening[slowest], 1, "s"
    )
    with tempfile.TemporaryDirectory() as folder:
        cells = [yardsticks.mosaic(fields("monuseg"), 512, seed) for seed in range(10, 16)]
        layout = np.random.default_rng(2).integers(6, size=(16, 24))
        yardsticks.write_slide(Path(folder) / "slide.svs", cells, layout)
        yield from guide_rows(Path(folder))


def guide_rows(folder: Path) -> Iterator[Row]:
    from napari_nodepredict.gui.layers import adapter

    viewer = napari.Viewer()
    viewer.window.resize(1810, 1076)
    guide = viewer.window.add_plugin_dock_widget(PLUGIN, "Guide")[1]
    clock, freezes = Clock(viewer), {}
    clock.rest(6)

    def step(
        work: str, action: Callable[[], object], is_done: Callable[[], bool] | None = None
    ) -> Row:
        clock.longest = 0.0
        took = clock.until(action, is_done)
        clock.rest()
        freezes[work] = clock.longest
        return Row(f"Widget: {work}", f"{took:.3g} s (longest freeze {clock.longest * 1e3:.0f} ms)")

    yield step("open a 12,288 × 8,192 slide", lambda: guide.current.open(folder / "slide.svs"))
    guide.stain_buttons["he"].click()
    yield step("find its hotspot", guide.advance)

    image = viewer.layers[0]
    adapter.go_to(
        viewer, image, (4000, 6000), span=1024 * min(viewer.canvas.size) / max(viewer.canvas.size)
    )
    guide.show_step(3)
    clock.rest()
    watershed, times = guide.current, []
    for value in np.linspace(0.3, 0.7, 9):
        shown = watershed.preview.layer.data
        times.append(
            clock.until(
                lambda: setattr(watershed.settings.controls["sensitivity"], "value", value),  # noqa: B023
                lambda: watershed.preview.layer.data is not shown,  # noqa: B023
            )
        )
        clock.rest(0.1)
    size = " × ".join(map(str, shown.shape))
    yield limit_row(f"Slider to new preview, {size} view", np.median(times) * 1e3, 100, "ms")

    watershed.restore_defaults()
    yield step("segment the 6000² hotspot", watershed.run_button.click)
    table = guide.widget("Feature table")
    yield step("measure it", guide.advance, lambda: table.sheet is not None)
    yield step("export its table as CSV", lambda: table.export(folder / "nuclei.csv"))
    worst = max(freezes, key=freezes.get)
    yield limit_row(
        f"Longest freeze, without OpenGL's drawing ({worst})", freezes[worst] * 1e3, 200, "ms"
    )
    yield Row(
        "Longest freeze, with software OpenGL's drawing", f"{clock.longest_drawn * 1e3:.0f} ms"
    )
    viewer.close()


if __name__ == "__main__":
    print(opening_seconds(sys.argv[1])) if sys.argv[1:] else show(rows())
