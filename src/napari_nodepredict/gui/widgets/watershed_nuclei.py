"""The Watershed nuclei widget: tune on the field of view, then segment the region."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely
from napari.layers import Image, Shapes
from napari.utils.colormaps import CyclicLabelColormap
from qtpy.QtWidgets import QCheckBox

from napari_nodepredict.arrays import Array, Floats, Labels
from napari_nodepredict.errors import InputError
from napari_nodepredict.gui.controls.panel import Panel, side_by_side, text_label
from napari_nodepredict.gui.controls.preview import Preview
from napari_nodepredict.gui.controls.stain_choice import StainList
from napari_nodepredict.gui.layers import adapter, drawn_shapes, roles
from napari_nodepredict.gui.layers.hotspot import scope_of
from napari_nodepredict.gui.layers.nuclei import segmentation_on, show_nuclei
from napari_nodepredict.gui.layers.whole_slide import HeatMapList, show_whole_slide
from napari_nodepredict.gui.session.outdated import why_hotspot_outdated, why_nuclei_outdated
from napari_nodepredict.gui.session.search_area import limited, search_area
from napari_nodepredict.progress import Progress, stage
from napari_nodepredict.slides.slide import Slide
from napari_nodepredict.stain.settings import WRONG_STAIN
from napari_nodepredict.tiling import Box
from napari_nodepredict.workflow.areas import DRAWN, HOTSPOT, Region, pixel_area, region_on
from napari_nodepredict.workflow.recipe import Recipe

if TYPE_CHECKING:
    from napari_nodepredict.nuclei.watershed.learn import Learned

_PREVIEW_SIDE = 1280
_GREEN = CyclicLabelColormap(["transparent", "#00e682"])


class WatershedNuclei(Panel):
    """Finds the nuclei of a region, as a Labels layer that the user can correct."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self.image = self.add_image_choice("The slide or image to segment.")
        self.stain = self.add(StainList(self), "Stain")
        tip = "All shapes of this layer together. With none, the hotspot is found first."
        self.region = self.add_layer_choice(
            "Region",
            Shapes,
            tip,
            none="Find the hotspot",
            prefer=roles.HOTSPOT,
            accept=self._offers(roles.HOTSPOT, roles.LIMIT, roles.SCORED_AREAS),
        )
        self.settings = self.add(self.form("watershed"))
        self.resolution = self.add(self.form(None, ["resolution_um"]))
        style = {"colormap": _GREEN, "opacity": 1.0}
        self.preview = Preview(self, roles.PREVIEW, self._previewed, _outline_nuclei, **style)
        self.preview.setChecked(True)
        self.preview.seen.connect(self._explain_preview)
        self.whole_slide = QCheckBox("Whole slide")
        self.whole_slide.setToolTip(
            "Segment and measure all tissue into a folder, and show it as an overlay that cannot "
            "be edited. Shapes that you drew still limit it."
        )
        self.whole_slide.toggled.connect(self._refresh_safely)
        self.add(side_by_side(self.preview, self.whole_slide))
        tip = "Find the nuclei of the whole region. Your corrections are kept."
        self.run_button = self.button(
            "Segment", self.run, tip, blocker=self._why_no_region, main=True, key="Alt+N"
        )
        self.add(side_by_side(self.run_button, self.defaults_button()))
        self.heat_maps = self.add(HeatMapList(self))
        self.preview_note = self.add(text_label("The preview covers only the middle. Zoom in."))
        self.preview_note.hide()
        self.preview.toggled.connect(self.preview_note.hide)

        self.add_heading("Or tune to nuclei that you outline")
        tip = "A Shapes layer in which you have outlined a handful of typical nuclei."
        self.outlines = self.add_layer_choice(
            "Outlines",
            Shapes,
            tip,
            none="(none)",
            prefer=roles.MY_OUTLINES,
            accept=self._offers(roles.MY_OUTLINES, roles.SNAKES),
        )
        tip = "Find the settings that match your outlines best."
        self.learn_button = self.button(
            "Learn from my outlines", self.learn, tip, blocker=self._why_no_outlines
        )
        tip = "Trace the edges of five to twenty typical nuclei, large and small, pale and dark."
        draw = self.button("Draw outlines", self.draw_outlines, tip, blocker=self._why_not_ready)
        self.add(side_by_side(draw, self.learn_button))
        for form in (self.settings, self.resolution):
            form.changed.connect(lambda: self.preview.setChecked(True))
        self.refresh()

    def refresh(self) -> None:
        super().refresh()
        self.preview.renew()
        if not self.hint.text():
            viewer, image = self.viewer, self.image.layer
            made = roles.ALL_NUCLEI if self.whole_slide.isChecked() else roles.NUCLEI
            uses_window = self.region.layer is adapter.result_of(viewer, image, roles.HOTSPOT)
            self.show_hint(
                (why_hotspot_outdated(viewer, image) if uses_window else None)
                or why_nuclei_outdated(viewer, adapter.result_of(viewer, image, made))
            )

    def run(self) -> None:
        """Segment the region, or with the switch on ask for a folder and do the whole slide."""
        if self.whole_slide.isChecked():
            if folder := self.ask_folder("A folder for the whole slide's results"):
                self.run_whole_slide(folder)
            return
        image, recipe = self.image.layer, self.recipe.value
        slide, (area, scope) = adapter.slide_of(image), self._area()
        shapes, within = self.region.layer, search_area(self.viewer, image)

        def work(progress: Progress) -> tuple[Region, Labels]:
            from napari_nodepredict.workflow.region.analysis import hotspot_region, segment_region

            if area is None:
                region = hotspot_region(slide, recipe, within, stage(progress, 0, 0.3))
            else:
                region = region_on(slide, area, recipe, scope=scope)
            return region, segment_region(region, recipe, stage(progress, 0.3, 1)).labels

        self.runner.start(
            work, lambda found: self._merge(image, shapes, recipe, *found), needs=[image]
        )

    def run_whole_slide(self, folder: Path) -> None:
        """Segment and measure all tissue into `folder`, and show the result."""
        image, recipe = self.image.layer, self.recipe.value
        slide, (area, scope) = adapter.slide_of(image), self._area()
        # A hotspot's window does not limit it, but the areas that limited its search do.
        shapes = self.region.layer if scope == DRAWN else None
        within = area if shapes else search_area(self.viewer, image)

        def work(progress: Progress) -> dict[str, Any]:
            from napari_nodepredict.workflow.whole_slide.analysis import analyze_whole_slide

            done = analyze_whole_slide(slide, recipe, folder, within=within, progress=progress)
            return done.case_row()

        def show(row: dict[str, Any]) -> None:
            self.preview.setChecked(False)
            show_whole_slide(self.viewer, image, folder, recipe, within, shapes)
            self.say(f"{row['nuclei_found']:,} nuclei. Their table and summary are in {folder}.")

        self.runner.start(work, show, needs=[image])

    def draw_outlines(self) -> None:
        """Select a layer for outlines, ready to trace in."""
        self.outlines.layer = drawn_shapes.start_lasso(
            self.viewer, self.image.layer, roles.MY_OUTLINES, "#00c8ff", chosen=self.outlines.layer
        )
        self.say("Trace the edges of five to twenty nuclei, then press Learn from my outlines.")

    def learn(self) -> None:
        """Tune the settings to the outlines, and say how well they match before and after."""
        image, recipe = self.image.layer, self.recipe.value
        slide, drawn = adapter.slide_of(image), drawn_shapes.outlines_on(self.outlines.layer, image)

        def work(progress: Progress) -> "Learned":
            from napari_nodepredict.nuclei.watershed.learn import learn_settings
            from napari_nodepredict.stain.adapt import adapt_stain

            view = slide.at(recipe.resolution_um)
            outlines = [adapter.moved(one, np.linalg.inv(view.to_slide_pixels)) for one in drawn]
            stain = adapt_stain(recipe.chosen_stain(), slide)
            return learn_settings(view, outlines, stain, recipe.watershed, progress)

        self.runner.start(work, self._use_learned, needs=[image])

    def _use_learned(self, learned: "Learned") -> None:
        self.recipe.update(watershed=learned.settings)
        self.preview.setChecked(True)
        before, after = f"{learned.score_before:.0%}", f"{learned.score_after:.0%}"
        if learned.score_after > learned.score_before:
            self.say(
                f"Overlap with your outlines: {before} before, {after} after. Each outline is "
                "scored with the settings that the others chose."
            )
        else:
            self.say(f"Overlap with your outlines: {before}. No other settings do better.")

    def _merge(
        self, image: Image, shapes: Shapes | None, recipe: Recipe, region: Region, fresh: Labels
    ) -> None:
        """Put the user's corrections into the fresh nuclei, and show them."""
        from napari_nodepredict.stain.adapt import adapt_stain
        from napari_nodepredict.workflow.region.resegment import Segmentation, carry_over

        layer = adapter.result_of(self.viewer, image, roles.NUCLEI)
        earlier = segmentation_on(self.viewer, image)

        def work(progress: Progress) -> tuple[Segmentation | None, Segmentation, bool]:
            seen = earlier and earlier._replace(labels=earlier.labels.copy())
            return seen, *carry_over(seen, region, fresh)

        def show(merged: tuple[Segmentation | None, Segmentation, bool]) -> None:
            seen, nuclei, holds_all_corrections = merged
            if seen and not np.array_equal(seen.labels, layer.data):
                return self._merge(image, shapes, recipe, region, fresh)  # It was edited meanwhile.
            note = ""
            if not holds_all_corrections:
                layer.metadata[adapter.ROLE] = roles.EARLIER_NUCLEI
                layer.name, layer.visible = f"Earlier nuclei · {image.name}", False
                note = f" The earlier region, with all your corrections, stays as '{layer.name}'."
            self.preview.setChecked(False)
            show_nuclei(self.viewer, image, region, recipe, nuclei.labels, nuclei.original, shapes)
            found = f"{fresh.max():,} nuclei found in the {region.scope}.{note}"
            if adapt_stain(recipe.chosen_stain(), region.view.slide).looks_otherwise:
                return self.warn(f"{WRONG_STAIN} {found}")
            return self.say(found)

        self.runner.start(work, show, needs=[image])

    def _area(self) -> tuple[shapely.Geometry | None, str]:
        """What the limits and exclusions leave of the chosen shapes, and what those are."""
        if (shapes := self.region.layer) is None:
            return None, HOTSPOT
        image = self.image.layer
        if not (drawn := drawn_shapes.area_on(shapes, image)).area:
            raise InputError(f"Draw a region in '{shapes.name}', or choose another layer.")
        if not (area := limited(self.viewer, image, drawn)).area:
            raise InputError(f"Hotspot's limits and exclusions leave nothing of '{shapes.name}'.")
        return area, scope_of(shapes, image)

    def _offers(self, *own_roles: str) -> Callable[[Shapes], bool]:
        """Accepts the user's own shapes, and those with these roles, unless on another image."""
        return lambda shapes: adapter.may_serve(self.viewer, shapes, self.image.layer, *own_roles)

    def _explain_preview(self, seen: Box) -> None:
        slide = adapter.slide_of(self.image.layer)
        self.preview_note.setVisible(max(seen.shape) > 2 * _reach(slide, self.recipe.value))

    def _previewed(self) -> Image | None:
        return None if self._why_not_ready() else self.image.layer

    def _why_not_ready(self) -> str | None:
        return adapter.why_unfit(self.image.layer) or self.stain.why_unset()

    def _why_no_region(self) -> str | None:
        shapes = self.region.layer
        is_empty = shapes is not None and not shapes.nshapes
        return self._why_not_ready() or (f"Draw a region in '{shapes.name}'." if is_empty else None)

    def _why_no_outlines(self) -> str | None:
        has_outlines = self.outlines.layer is not None and self.outlines.layer.nshapes
        return self._why_not_ready() if has_outlines else "Choose a layer of outlined nuclei."


def _reach(slide: Slide, recipe: Recipe) -> float:
    """How far the preview goes from the middle of the view, in slide pixels."""
    return _PREVIEW_SIDE / 2 * recipe.resolution_um / (slide.mpp or 1)


def _outline_nuclei(
    slide: Slide, seen: Box, recipe: Recipe, progress: Progress
) -> tuple[Array, Floats]:
    """The nuclei's edge pixels in the field of view, or in its middle if it is too wide."""
    from napari_nodepredict.geometry.labels import edges
    from napari_nodepredict.workflow.region.analysis import segment_region

    area = pixel_area(seen)
    middle = area.centroid.buffer(_reach(slide, recipe), cap_style="square")
    region = region_on(slide, area & middle, recipe)
    labels = segment_region(region, recipe, progress).labels
    return edges(labels).view(np.uint8), region.to_slide_pixels
