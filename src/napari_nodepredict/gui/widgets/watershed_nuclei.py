"""The Watershed nuclei widget, which can learn its settings from outlines."""

import numpy as np
from napari.components import ViewerModel
from napari.layers import Shapes

from napari_nodepredict import lazy
from napari_nodepredict.gui.controls.folding import Folded
from napari_nodepredict.gui.controls.layout import side_by_side
from napari_nodepredict.gui.controls.segmenting_panel import SegmentingPanel
from napari_nodepredict.gui.layers import adapter, drawn_shapes, roles
from napari_nodepredict.progress import Progress


class WatershedNuclei(SegmentingPanel):
    SEGMENTER = "watershed"

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        tuning = self.add(Folded("Tune to nuclei that you outline"))
        tip = "A Shapes layer in which you have outlined a handful of typical nuclei."
        self.outlines = self.layer_choice(
            Shapes,
            none="(none)",
            prefer=roles.MY_OUTLINES,
            accept=self._offers(roles.MY_OUTLINES, roles.SNAKES),
        )
        self.outlines.setToolTip(tip)
        tuning.rows.addRow("Outlines", self.outlines)
        tip = "Find the settings that match your outlines best."
        self.learn_button = self.button(
            "Learn from my outlines", self.learn, tip, blocker=self._why_no_outlines
        )
        tip = "Trace the edges of five to twenty typical nuclei, large and small, pale and dark."
        draw = self.button("Draw outlines", self.draw_outlines, tip, blocker=self._why_not_ready)
        tuning.rows.addRow(side_by_side(draw, self.learn_button))
        self.refresh()

    def draw_outlines(self) -> None:
        """Select a layer for outlines, ready to trace in."""
        self.outlines.layer = drawn_shapes.start_lasso(
            self.viewer, self.image.layer, roles.MY_OUTLINES, "#00c8ff", chosen=self.outlines.layer
        )
        self.say("Trace the edges of five to twenty nuclei, then press Learn from my outlines.")

    def learn(self) -> None:
        """Tune the settings to the outlines, and say how well they match before and after."""
        image, recipe = self.image.layer, self.session.recipe
        slide, drawn = adapter.slide_of(image), drawn_shapes.outlines_on(self.outlines.layer, image)

        def work(progress: Progress) -> "lazy.Learned":
            view = slide.at(recipe.resolution_um)
            outlines = [adapter.moved(one, np.linalg.inv(view.to_slide_pixels)) for one in drawn]
            stain = lazy.adapt_stain(recipe.chosen_stain(), slide)
            return lazy.learn_settings(view, outlines, stain, recipe.watershed, progress)

        self.runner.start(work, self._use_learned, needs=[image])

    def _use_learned(self, learned: "lazy.Learned") -> None:
        self.session.update_recipe(watershed=learned.settings)
        self.preview.setChecked(True)
        before, after = f"{learned.score_before:.0%}", f"{learned.score_after:.0%}"
        if learned.score_after > learned.score_before:
            self.say(
                f"Overlap with your outlines: {before} before, {after} after. Each outline is "
                "scored with the settings that the others chose."
            )
        else:
            self.say(f"Overlap with your outlines: {before}. No other settings do better.")

    def _why_no_outlines(self) -> str | None:
        has_outlines = self.outlines.layer is not None and self.outlines.layer.nshapes
        return self._why_not_ready() if has_outlines else "Choose a layer of outlined nuclei."
