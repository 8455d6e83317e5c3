"""Where the Feature table's sheet comes from: labels or shapes, histology or cytology."""

from collections.abc import Callable
from typing import Any

from napari.layers import Shapes

from napari_nodepredict.columns import CYTOLOGY_FEATURES
from napari_nodepredict.errors import USER_ERRORS, InputError, explain
from napari_nodepredict.features.register import FEATURES
from napari_nodepredict.features.settings import Limit, parse_limits
from napari_nodepredict.gui.controls.measured_panel import MeasuredPanel
from napari_nodepredict.gui.layers import adapter, drawn_shapes
from napari_nodepredict.gui.layers.features import label_features, show_shape_features
from napari_nodepredict.gui.layers.snakes import SNAKES, preparation_of, tracings_of
from napari_nodepredict.gui.session.measurements import MEASURING
from napari_nodepredict.gui.widgets.feature_table.sheet import (
    Sheet,
    cytology_sheet,
    histology_sheet,
)
from napari_nodepredict.progress import Progress, stage


class SheetSource:
    """Keeps `latest` up to date with the panel's layer.

    The histology of labels is the live measurement that all widgets share. The rest is measured
    here, on the panel's `live` runner.
    """

    def __init__(self, panel: MeasuredPanel) -> None:
        self.latest: Sheet | None = None
        self._panel, self._is_cytology = panel, False
        self._cytology_limits: list[Limit] = []
        self._subject: tuple[Any, bool] | None = None
        self._wanted: object = None
        self._status: str | None = None
        panel.live.failed.connect(self._fail)

    def why_none(self) -> str | None:
        """Why `latest` is missing or out of date, if it is."""
        is_shapes = isinstance(self._panel.layer, Shapes)
        return (None if is_shapes else self._panel.why_unmeasured()) or self._status

    def limits(self) -> list[Limit]:
        histology = self._panel.recipe.value.measure.limits
        return self._cytology_limits if self._is_cytology else histology

    def set_filters(self, text: str) -> None:
        limits = parse_limits(text, CYTOLOGY_FEATURES if self._is_cytology else FEATURES)
        if self._is_cytology:
            self._cytology_limits = limits
        else:
            recipe = self._panel.recipe
            recipe.update(measure=dict(recipe.value.measure) | {"filters": text})

    def forget(self) -> None:
        """Make the next `update` measure again."""
        self._wanted = None

    def update(self, *, is_cytology: bool) -> None:
        panel, self._is_cytology = self._panel, is_cytology
        if self._subject != (panel.layer, is_cytology):
            self._subject, self.latest = (panel.layer, is_cytology), None
            self.forget()
            panel.live.cancel()
        try:
            wanted = self._inputs()
        except USER_ERRORS as error:
            panel.live.cancel()
            self._status, self.latest, self._wanted = explain(error), None, None
            return
        if wanted == self._wanted:
            return
        self._wanted = wanted
        if panel.measurement and panel.measurement.latest and not is_cytology:
            self._status, self.latest = None, histology_sheet(panel.measurement.latest)
        else:
            self._status = MEASURING
            panel.live.follow(self.job(), lambda x: self._done(x, wanted), needs=[panel.layer])

    def job(self) -> Callable[[Progress], Sheet]:
        """Work for any thread that measures the layer as it is now."""
        panel, recipe = self._panel, self._panel.recipe.value
        limits, is_cytology = self._cytology_limits, self._is_cytology
        self._inputs()
        slide, preparation = adapter.slide_of(panel.image), preparation_of(panel.image)
        on_labels = panel.measurement.job() if panel.measurement else None
        tracings = [] if on_labels else tracings_of(panel.layer, panel.image)

        def histology(progress: Progress) -> Sheet:
            from napari_nodepredict.workflow.region.given_labels import measure_given_outlines

            if on_labels:
                return histology_sheet(on_labels(progress))
            outlines = [tracing.outline for tracing in tracings]
            return histology_sheet(measure_given_outlines(slide, outlines, recipe, progress))

        def cytology(progress: Progress) -> Sheet:
            from napari_nodepredict.workflow.cytology.measure import (
                cytology_measured_with,
                measure_tracings,
            )
            from napari_nodepredict.workflow.region.given_labels import cytology_of

            if on_labels:
                table = cytology_of(on_labels(stage(progress, 0, 0.1)), stage(progress, 0.1, 1))
            else:
                table = measure_tracings(slide, tracings, progress)
            measured_with = cytology_measured_with(tracings or None, preparation)
            return cytology_sheet(table, limits, slide, recipe, measured_with)

        return cytology if is_cytology else histology

    def _inputs(self) -> object:
        """What the sheet depends on."""
        panel, recipe = self._panel, self._panel.recipe.value
        limits = self._cytology_limits if self._is_cytology else None
        if not isinstance(panel.layer, Shapes):
            if not panel.measurement or not panel.measurement.latest:
                raise InputError(panel.why_unmeasured())
            return panel.measurement.latest, limits
        if problem := adapter.why_unfit(panel.image):
            raise InputError(problem)
        if not panel.layer.nshapes:
            raise InputError(f"Outline some nuclei in '{panel.layer.name}'.")
        outlines = [x.tobytes() for x in drawn_shapes.outlines_on(panel.layer, panel.image)]
        settings = limits if self._is_cytology else (recipe.stain, recipe.measure, recipe.ihc)
        return adapter.slide_of(panel.image), outlines, panel.layer.metadata.get(SNAKES), settings

    def _done(self, sheet: Sheet, wanted: object) -> None:
        self.latest, layer = sheet, self._panel.layer
        if wanted == self._wanted == self._inputs():
            self._status = None
            if isinstance(layer, Shapes):
                show_shape_features(layer, sheet.nuclei)
            elif measured := self._panel.measured:
                both = measured.nuclei.merge(sheet.nuclei[["label", *CYTOLOGY_FEATURES]], "left")
                layer.features = label_features(layer.features, both)
        self._panel.refresh()

    def _fail(self, reason: str) -> None:
        self._status, self.latest = reason, None
        self._panel.refresh()
        self._panel.say("")  # the panel's hint gives the reason, and goes when it does
