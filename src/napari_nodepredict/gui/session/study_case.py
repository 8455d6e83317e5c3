"""One case of a study in the viewer: its slide, its region and its nuclei, ready to correct."""

import weakref
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely
from napari.layers import Image, Shapes

from napari_nodepredict.arrays import Array
from napari_nodepredict.errors import InputError
from napari_nodepredict.gui.controls.panel import Panel
from napari_nodepredict.gui.layers import adapter, drawn_shapes, roles
from napari_nodepredict.gui.layers.hotspot import Found, show_window
from napari_nodepredict.gui.layers.nuclei import segmentation_on, show_nuclei
from napari_nodepredict.gui.layers.slide import LayerData, slide_layer
from napari_nodepredict.gui.layers.whole_slide import show_whole_slide
from napari_nodepredict.gui.session.open_images import show_only
from napari_nodepredict.gui.session.outdated import areas_differ
from napari_nodepredict.gui.work.runner import Runner
from napari_nodepredict.progress import Progress
from napari_nodepredict.storage import PathLike

if TYPE_CHECKING:
    from napari_nodepredict.workflow.cohort.corrections import OpenCase
    from napari_nodepredict.workflow.region.resegment import Segmentation

_cases: "weakref.WeakKeyDictionary[Image, OpenCase]" = weakref.WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Loaded:
    """A case, with all that is slow to make for its layers."""

    case: "OpenCase"
    image: LayerData
    editable: Array | None


@dataclass(frozen=True, eq=False)
class ShownCase:
    """The case whose layers are in the viewer."""

    viewer: Any
    image: Image

    @property
    def case(self) -> "OpenCase":
        return _cases[self.image]

    def moved_window(self) -> shapely.Geometry | None:
        """The region in slide pixels, if the user has changed it."""
        window = adapter.result_of(self.viewer, self.image, roles.HOTSPOT)
        if window is None or not window.nshapes or self.case.result.window is None:
            return None
        drawn, saved = (
            drawn_shapes.area_on(window, self.image),
            shapely.from_wkt(self.case.result.window),
        )
        return drawn if areas_differ(saved, drawn) else None

    def nuclei(self) -> "Segmentation | None":
        """The nuclei layer's own arrays, not copied."""
        return segmentation_on(self.viewer, self.image)

    def labels(self) -> Array:
        """The nuclei as they are now: none, if the user has removed their layer."""
        nuclei = self.nuclei()
        return nuclei.labels if nuclei else np.empty((0, 0))

    def has_unsaved_changes(self) -> bool:
        nuclei, saved = self.nuclei(), self.case.nuclei
        is_edited = nuclei and saved and not np.array_equal(nuclei.labels, saved.labels)
        return bool(is_edited and nuclei and nuclei.is_corrected) or self.moved_window() is not None

    def show(self, loaded: Loaded) -> None:
        """Put the case's region and nuclei on its slide, in place of those there."""
        viewer, image, case = self.viewer, self.image, loaded.case
        self.remember(case)
        if case.region and case.nuclei and loaded.editable is not None:
            _show_region(viewer, image, case)
            recipe, original = case.job.recipe, case.nuclei.original
            show_nuclei(viewer, image, case.region, recipe, loaded.editable, original)
        else:
            show_whole_slide(viewer, image, case.job.folder, case.job.recipe, case.slide.within)

    def remember(self, case: "OpenCase") -> None:
        """Note what the study now holds, and leave the layers as they are."""
        _cases[self.image] = case

    def close(self) -> None:
        """Remove the case's layers. If the user has drawn others on it, the slide stays hidden."""
        del _cases[self.image]
        for layer in adapter.results_of(self.viewer, self.image):
            if adapter.is_helper(layer) or adapter.role_of(layer) in (roles.HOTSPOT, roles.NUCLEI):
                if isinstance(layer, Shapes):
                    # Removing a layer with a selected shape can crash a later redraw.
                    layer.selected_data, layer.mode = set(), "pan_zoom"
                self.viewer.layers.remove(layer)
        if drawings := adapter.results_of(self.viewer, self.image):
            for layer in (*drawings, self.image):
                layer.visible = False
        else:
            self.viewer.layers.remove(self.image)


def shown_case(viewer: Any) -> ShownCase | None:
    """The study's case that is open in this viewer, if any."""
    return next((ShownCase(viewer, layer) for layer in viewer.layers if layer in _cases), None)


def open_case(
    panel: Panel, features_path: PathLike, case_id: str, runner: Runner | None = None
) -> None:
    """Load a case of the study that holds this table, and show it in place of the last one."""
    from napari_nodepredict.workflow.cohort.study import PLAN

    folder = Path(features_path).parent
    if not (folder / PLAN).is_file():
        raise InputError("This table is not in a study's folder, so its slides are unknown.")
    _refuse_unsaved(panel.viewer)

    def show(loaded: Loaded) -> None:
        _refuse_unsaved(panel.viewer)
        show_case(panel, loaded)

    (runner or panel.runner).start(lambda progress: load(folder, case_id, progress), show)


def load(folder: PathLike, case_id: str, progress: Progress) -> Loaded:
    """The part of opening a case that runs in the background."""
    from napari_nodepredict.workflow.cohort.corrections import load_case
    from napari_nodepredict.workflow.cohort.study import Study

    case = load_case(Study.open(folder), case_id, progress)
    editable = case.nuclei.labels.copy() if case.nuclei else None
    return Loaded(case, slide_layer(case.slide.slide), editable)


def show_case(panel: Panel, loaded: Loaded) -> None:
    """Replace the last case's layers with this one's."""
    viewer, case = panel.viewer, loaded.case
    if panel.recipe.value.stain is None:
        panel.recipe.replace(case.job.recipe)
    if shown := shown_case(viewer):
        # Outside a batch, napari collects all garbage anew for each layer that is removed.
        with viewer.layers.batched_update():
            shown.close()
    data, options, _ = loaded.image
    image = viewer.add_image(data, **(options | {"name": case.job.id}))
    image.metadata[adapter.GEOMETRY] = case.slide.within
    show_only(viewer, image)
    ShownCase(viewer, image).show(loaded)
    area = case.region.geometry if case.region else shapely.box(0, 0, *case.slide.slide.shape)
    top, left, bottom, right = area.bounds
    span = 1.1 * max(bottom - top, right - left)
    adapter.go_to(viewer, image, area.envelope.centroid.coords[0], span=span)


def _show_region(viewer: Any, image: Image, case: "OpenCase") -> None:
    from napari_nodepredict.tissue.hotspot import Hotspot

    if (earlier := adapter.result_of(viewer, image, roles.HOTSPOT)) is not None:
        earlier.selected_data, earlier.data = set(), []
    area = shapely.from_wkt(case.result.window)
    hotspot = Hotspot(area, None, bool(case.result.row.get("lymphocyte_rich")))
    show_window(viewer, image, Found(case.job.recipe, case.slide.within, hotspot, None))
    window = adapter.result_of(viewer, image, roles.HOTSPOT)
    window.mode = "pan_zoom"
    if not np.isclose(area.area, area.envelope.area):
        outlines = [np.array(part.exterior.coords[:-1]) for part in shapely.get_parts(area)]
        window.data = [(outline, "polygon") for outline in outlines]


def _refuse_unsaved(viewer: Any) -> None:
    if (shown := shown_case(viewer)) and shown.has_unsaved_changes():
        raise InputError(
            f"Case {shown.case.job.id} has unsaved corrections. In the Cohort widget, choose "
            "Save to cohort or Discard."
        )
