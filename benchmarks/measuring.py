"""Measuring nuclei, and how soon the widgets follow a correction or a filter."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import napari
import numpy as np
from case_tables import random_case_table
from harness import DATA, Row, fields, limit_row, seconds, show
from PIL import Image
from qtpy.QtCore import Qt
from viewer_speed import PLUGIN, Clock

from napari_nodepredict.columns import MEASURED_WITH, NODE_STATUS
from napari_nodepredict.gui.session.state import session_of
from napari_nodepredict.outcome.cases.selection import select_cases
from napari_nodepredict.outcome.training import train_model
from napari_nodepredict.slides.slide import Slide
from napari_nodepredict.workflow.recipe import Recipe
from napari_nodepredict.workflow.region.given_labels import measure_given_labels, measure_nuclei


def outlined_mosaic(side: int) -> tuple[np.ndarray, np.ndarray]:
    """MoNuSeg's fields and its own outlines, repeated at 0.5 µm per pixel."""
    truths = [np.asarray(Image.open(path)) for path in sorted(DATA.glob("monuseg/*_labels.png"))]
    rgb, labels, count = np.empty((side, side, 3), np.uint8), np.empty((side, side), np.int32), 0
    for place, (row, column) in enumerate(np.ndindex(side // 500, side // 500)):
        cell = np.s_[500 * row : 500 * row + 500, 500 * column : 500 * column + 500]
        truth = truths[place % len(truths)][::2, ::2].astype(np.int32)
        rgb[cell] = fields("monuseg")[place % len(truths)][::2, ::2]
        labels[cell], count = np.where(truth, truth + count, 0), count + truth.max()
    return rgb, labels


def window(rgb: np.ndarray, labels: np.ndarray, *widgets: str):
    """A viewer with these widgets open, zoomed in as far as correcting needs."""
    viewer, place = napari.Viewer(), {"scale": (0.5, 0.5), "units": ("um", "um")}
    viewer.window.resize(1366, 768)
    viewer.add_image(rgb, **place)
    viewer.add_labels(labels, **place)
    session_of(viewer).update_recipe(stain="he")
    panels = [viewer.window.add_plugin_dock_widget(PLUGIN, name)[1] for name in widgets]
    viewer.scene.camera.zoom = 4
    clock = Clock(viewer)
    clock.rest(1)
    return viewer, clock, *panels


def milliseconds(clock: Clock, actions, is_done) -> float:
    """The median time from each action until its result is in the widgets."""
    times = []
    for action in actions:
        clock.rest()
        times.append(clock.until(action, is_done))
    return 1000 * float(np.median(times))


def correction_rows() -> Iterator[Row]:
    rgb, labels = outlined_mosaic(6000)
    widgets = "Feature table", "Correct nuclei", "Metastasis model"
    viewer, clock, table, tools, scorer = window(rgb, labels, *widgets)
    found, size = table.measured, f"6000², {len(table.sheet.nuclei):,} nuclei"
    took = seconds(lambda: measure_nuclei(rgb, labels, mpp=0.5, classes=False), 3)
    yield limit_row(f"`measure_nuclei`, {size}", took, 0.6, "s")
    slide = Slide.from_arrays([rgb], mpp=0.5)
    took = seconds(
        lambda: measure_given_labels(slide, labels, np.eye(3), Recipe(classes={"enabled": False})),
        3,
    )
    yield limit_row(f"Labels to moments, {size}", took, 0.9, "s")

    cases = random_case_table(40).assign(**{MEASURED_WITH: found.case_row()[MEASURED_WITH]})
    with tempfile.TemporaryDirectory() as folder:
        train_model(select_cases(cases, NODE_STATUS)).save(Path(folder, "model.json"))
        clock.until(lambda: scorer.files.load(Path(folder, "model.json")))
    assert scorer.result is not None, scorer.status.text() or scorer.details.text()
    large = found.nuclei.query("area_um2 > 40 and circularity > 0.85").sample(10, random_state=0)
    clicks = large[["y_um", "x_um"]].to_numpy()[:, None] / 0.5
    edits = zip(["split", "delete"] * 5, clicks, strict=True)
    for work, actions in (
        ("A correction", [lambda edit=edit: tools.correct(*edit) for edit in edits]),
        ("Undo", [tools.undo_button.click] * 5),
    ):
        took = milliseconds(clock, actions, lambda: scorer.result is not None and table.sheet)
        yield limit_row(f"{work} to new table, summary and score, {size}", took, 200, "ms")
    viewer.close()


def table_rows() -> Iterator[Row]:
    viewer, clock, table = window(*outlined_mosaic(8500), "Feature table")
    size, pictures = f"{len(table.sheet.nuclei):,} nuclei", []

    def is_recoloured() -> bool:
        colouring = table.colours.colouring
        if colouring is None or any(colouring is picture for picture in pictures):
            return False
        pictures[:] = [colouring]
        return True

    order = Qt.SortOrder.DescendingOrder
    sorts = [lambda column=column: table.table.sortByColumn(column, order) for column in (1, 3, 5)]
    filters = [lambda area=area: table.set_filters(f"area_um2 > {area}") for area in (10, 20, 30)]
    colours = [lambda row=row: table.colour_choice.setCurrentIndex(row) for row in (2, 3, 4, 5, 6)]
    for work, actions, is_done in (
        ("Sorting", sorts, None),
        ("Filtering", filters, lambda: table.sheet is not None),
        ("Recolouring", colours, is_recoloured),
    ):
        yield limit_row(f"{work} {size}", milliseconds(clock, actions, is_done), 300, "ms")
    viewer.close()


def rows() -> Iterator[Row]:
    yield from correction_rows()
    yield from table_rows()


if __name__ == "__main__":
    show(rows())
