"""Take the manual's pictures from the synthetic samples, in a real napari window.

It needs a display: on Linux, run it under `xvfb-run -s "-screen 0 1366x768x24"`.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import napari
import numpy as np
from PIL import Image
from qtpy.QtWidgets import QApplication

from napari_nodepredict.gui.layers import adapter, roles
from napari_nodepredict.gui.work.runner import all_idle
from napari_nodepredict.samples.ihc_slide import HOTSPOT_UM, SLIDE_MPP

PLUGIN = "napari-nodepredict"
FOLDER = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1] / "images"


def settle():
    calm_since = time.monotonic()
    while time.monotonic() - calm_since < 0.7:
        QApplication.processEvents()
        time.sleep(0.005)
        if not all_idle():
            calm_since = time.monotonic()


def start(sample, analysis):
    viewer = napari.Viewer()
    viewer.window.resize(1366, 728)
    guide = viewer.window.add_plugin_dock_widget(PLUGIN, "Guide")[1]
    guide.analysis.setCurrentText(analysis)
    viewer.open_sample(PLUGIN, sample)
    settle()
    viewer.reset_view()
    return viewer, guide


def go(guide, label):
    guide.show_step([step.label for step in guide.steps].index(label))
    settle()
    return guide.current


def shoot(viewer, name):
    settle()
    picture = Image.fromarray(viewer.screenshot(canvas_only=False, flash=False)).convert("RGB")
    picture.save(FOLDER / f"{name}.webp", quality=88)


def mark_some(classes, near_um):
    """Confirm the four clear cells of each class that lie nearest to a point."""
    nuclei, region = classes.measured.nuclei.query("confidence > 0.8"), classes.measured.region
    distances = np.hypot(*(nuclei[["y_um", "x_um"]] - near_um).to_numpy().T)
    for cell in nuclei.iloc[distances.argsort()].groupby("cell_class").head(4).itertuples():
        click = np.subtract([[cell.y_um, cell.x_um]], region.origin_um) / region.view.mpp
        classes.mark(cell.cell_class, click)


def histology():
    viewer, guide = start("synthetic_slide", "Histology")
    slide = viewer.layers[0]
    guide.stain_buttons["ihc"].click()
    guide.advance()
    shoot(viewer, "hotspot")
    adapter.go_to(viewer, slide, [um / SLIDE_MPP for um in HOTSPOT_UM], span=420)
    finding = go(guide, "Nuclei")
    shoot(viewer, "nuclei")
    finding.run_button.click()
    settle()
    go(guide, "Table").colour_choice.setCurrentText("Area (µm²)")
    shoot(viewer, "table")
    classes = go(guide, "Classes")
    mark_some(classes, np.array(HOTSPOT_UM))
    shoot(viewer, "classes")
    classes.forget_button.click()
    viewer.layers.remove(guide.session.result(roles.CELL_MARKS))
    settle()
    go(guide, "Scores")
    settle()
    row = guide.current.measured.case_row()
    spot = np.array([row["hottest_y_um"], row["hottest_x_um"]]) / SLIDE_MPP
    adapter.go_to(viewer, slide, spot, span=2.5 * row["hottest_radius_um"] / SLIDE_MPP)
    shoot(viewer, "ihc")
    return viewer, guide


def score(viewer, guide, study):
    viewer.open_sample(PLUGIN, "synthetic_cohort")
    guide.current.set_out(study)
    guide.current.run_button.click()
    settle()
    model = go(guide, "Model")
    model.train()
    settle()
    model.tabs.setCurrentIndex(2)
    shoot(viewer, "score")
    viewer.close()


def cytology():
    viewer, guide = start("synthetic_aspirate", "Cytology")
    go(guide, "Snake").run_button.click()
    shoot(viewer, "snake")
    preparation = go(guide, "Diagnosis").preparation
    preparation.setCurrentIndex(preparation.findData("alcohol-fixed-he"))
    shoot(viewer, "diagnosis")
    viewer.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        # Empty caches, or the Guide would offer to restore earlier work.
        os.environ["NODEPREDICT_CACHE"] = f"{temporary}/histology"
        score(*histology(), Path(temporary) / "study")
        os.environ["NODEPREDICT_CACHE"] = f"{temporary}/cytology"
        cytology()
