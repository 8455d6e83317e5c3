"""One case of a study in the viewer: its slide, its region and its nuclei, ready to correct."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import shapely
from napari.components import ViewerModel
from napari.layers import Image, Layer

from napari_nodepredict import lazy
from napari_nodepredict.arrays import Array
from napari_nodepredict.classes.marks import Mark
from napari_nodepredict.gui.layers import adapter, drawn_shapes, roles
from napari_nodepredict.gui.layers.drawn_shapes import areas_differ
from napari_nodepredict.gui.layers.hotspot import put_window
from napari_nodepredict.gui.layers.notes import Notes, is_helper, notes, role_of
from napari_nodepredict.gui.layers.nuclei import are_same, segmentation_on, show_nuclei
from napari_nodepredict.gui.layers.overruled import are_in_force, overruled_on, set_overruled
from napari_nodepredict.gui.layers.scored_areas import is_as_found, show_tumour_areas
from napari_nodepredict.gui.layers.slide import LayerData, read_overview, slide_layer
from napari_nodepredict.gui.layers.whole_slide import WholeSlide, load_whole_slide, show_whole_slide
from napari_nodepredict.progress import Progress, silent
from napari_nodepredict.storage import PathLike
from napari_nodepredict.workflow.areas import HOTSPOT


@dataclass(frozen=True, eq=False)
class Loaded:
    """A case, with all that is slow to make for its layers."""

    case: "lazy.OpenCase"
    image: LayerData
    editable: "lazy.Segmentation | None"
    whole_slide: WholeSlide | None


@dataclass(eq=False)
class ShownCase:
    """The case whose layers are in the viewer, as its study holds it."""

    viewer: ViewerModel
    image: Image
    case: "lazy.OpenCase"

    def moved_window(self) -> shapely.Geometry | None:
        """The region in slide pixels, if the user has changed it."""
        window = adapter.result_of(self.viewer, self.image, roles.HOTSPOT)
        if window is None or not window.nshapes or self.case.part.window is None:
            return None
        drawn, saved = (
            drawn_shapes.area_on(window, self.image),
            shapely.from_wkt(self.case.part.window),
        )
        return drawn if areas_differ(saved, drawn) else None

    def nuclei(self) -> "lazy.Segmentation | None":
        """The nuclei layer's own arrays, not copied."""
        return segmentation_on(self.viewer, self.image)

    def labels(self) -> Array:
        """The nuclei as they are now: none, if the user has removed their layer."""
        nuclei = self.nuclei()
        return nuclei.labels if nuclei else np.empty((0, 0))

    def marks(self) -> list[Mark]:
        """The cells that are overruled now."""
        layer = adapter.result_of(self.viewer, self.image, roles.NUCLEI)
        return list(self.case.marks) if layer is None else overruled_on(layer, self.image)

    def has_unsaved_changes(self) -> bool:
        layer = adapter.result_of(self.viewer, self.image, roles.NUCLEI)
        if layer is not None and not are_in_force(layer, self.image, self.case.marks):
            return True
        nuclei, saved = self.nuclei(), self.case.nuclei
        is_edited = (
            nuclei
            and saved
            and not any(are_same(nuclei.labels, x) for x in (saved.labels, nuclei.original))
        )
        return bool(is_edited) or self.moved_window() is not None

    def show_region(self, loaded: Loaded) -> None:
        if loaded.whole_slide is None:
            _show_region(self.viewer, self.image, loaded.case)

    def show_nuclei(self, loaded: Loaded) -> None:
        """Put the case's nuclei on its slide, in place of those there."""
        viewer, image, case = self.viewer, self.image, loaded.case
        self.case = case
        if case.region and loaded.editable:
            show_nuclei(
                viewer,
                image,
                case.region,
                case.job.recipe,
                loaded.editable,
                described=case.described,
            )
            layer = adapter.result_of(viewer, image, roles.NUCLEI)
            notes(layer).is_foreign = not case.is_ours
            set_overruled(layer, image, case.marks)
        elif loaded.whole_slide:
            show_whole_slide(viewer, image, loaded.whole_slide, case.job.recipe, case.slide.within)

    def layers(self) -> list[Layer]:
        """The results on the slide that the study holds, or that can be made again."""
        return [
            x
            for x in adapter.results_of(self.viewer, self.image)
            if is_helper(x)
            or role_of(x) in (roles.HOTSPOT, roles.NUCLEI)
            or is_as_found(x, self.image)
        ]

    def can_hand_over(self, loaded: Loaded) -> bool:
        """Whether its layers can hold that case instead, and hold nothing of the user's."""
        (data, options, _), image, own = loaded.image, self.image, self.layers()
        levels = len(image.data) if image.multiscale else None
        return (
            levels == (len(data) if options["multiscale"] else None)
            and loaded.whole_slide is None
            and own == adapter.results_of(self.viewer, image)
            and not any(map(is_helper, own))
        )

    def hand_over(self, loaded: Loaded, name: str) -> None:
        """Put that case's slide in the layers, and nothing of this one's.

        Removing them and adding others would freeze the window for a second.
        """
        (data, options, _), image, layers = loaded.image, self.image, self.layers()
        if adapter.result_of(self.viewer, image, roles.SCORED_AREAS) is not None:
            show_tumour_areas(self.viewer, image, {})
        view = notes(image).stain_view
        image.metadata = options["metadata"] | vars(Notes(stain_view=view))
        for layer in layers:
            about = Notes(role=role_of(layer), source_image=adapter.id_of(image))
            about.coloured_by = notes(layer).coloured_by
            about.suggested_areas = notes(layer).suggested_areas
            layer.metadata = vars(about)
            layer.name = f"{layer.name.partition(' · ')[0]} · {name}"
            if about.role == roles.NUCLEI:
                layer.features = pd.DataFrame()
        image.name, image.data, image.scale = name, data, options["scale"]

    def close(self) -> None:
        """Remove the case's layers. If the user has drawn others on it, the slide stays hidden."""
        notes(self.image).study_case = None
        for layer in self.layers():
            self.viewer.layers.remove(layer)
        if drawings := adapter.results_of(self.viewer, self.image):
            for layer in (*drawings, self.image):
                layer.visible = False
        else:
            self.viewer.layers.remove(self.image)


def load_shown(folder: PathLike, case_id: str, progress: Progress, part: int = 0) -> Loaded:
    """The part of opening a case that runs in the background."""
    case = lazy.load_case(lazy.Study.open(folder), case_id, progress, part)
    editable = case.nuclei._replace(labels=case.nuclei.labels.copy()) if case.nuclei else None
    whole_slide = None if case.region and editable else load_whole_slide(case.job.folder)
    image, size = slide_layer(case.slide.slide), case.slide.slide.require_pixel_size()
    if case.slide.entry.mpp or case.slide.lacked_pixel_size:
        source = "case table" if case.slide.entry.mpp else "cohort's settings"
        notes(image[1]["metadata"]).pixel_size_from = size, f"comes from the {source}"
    read_overview(image, silent)
    return Loaded(case, image, editable, whole_slide)


def _show_region(viewer: ViewerModel, image: Image, case: "lazy.OpenCase") -> None:
    area = shapely.from_wkt(case.part.window)
    about = adapter.making_of(image, case.job.recipe, case.slide.within)
    about.specimen, about.scope = None, HOTSPOT
    with adapter.selection_kept(viewer):
        window = put_window(viewer, image, area, about)
    window.mode = "pan_zoom"
    if not np.isclose(area.area, area.envelope.area):
        outlines = [np.array(part.exterior.coords[:-1]) for part in shapely.get_parts(area)]
        window.data = [(outline, "polygon") for outline in outlines]
