"""Percent positive, H-score and Allred score, for the segmented region and for drawn areas."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import shapely
from napari.components import ViewerModel
from napari.layers import Shapes
from qtpy.QtWidgets import QCheckBox

from napari_nodepredict import lazy
from napari_nodepredict.formats.annotations.record import Annotation
from napari_nodepredict.gui.controls.file_dialogs import TABLES_OUT
from napari_nodepredict.gui.controls.layout import COMPACT, dim, side_by_side, text_label
from napari_nodepredict.gui.controls.legend import Legend
from napari_nodepredict.gui.controls.measured_panel import MeasuredPanel
from napari_nodepredict.gui.controls.plot import Plot
from napari_nodepredict.gui.controls.table_view import TableView
from napari_nodepredict.gui.layers import adapter, drawn_shapes, roles
from napari_nodepredict.gui.layers.nucleus_colours import GRADES, LEFT_OUT_COLOUR
from napari_nodepredict.gui.work.derived import Job
from napari_nodepredict.progress import Progress
from napari_nodepredict.stain.settings import is_ihc
from napari_nodepredict.workflow.areas import HOTSPOT, named_areas

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_HEADINGS = {
    "covers": "Covers",
    "percent_positive": "% pos.",
    "h_score": "H-score",
    "allred": "Allred",
    "positive_count": "Pos.",
    "negative_count": "Neg.",
    "weak_count": "1+",
    "moderate_count": "2+",
    "strong_count": "3+",
    "analysed_mm2": "mm²",
}


class IhcScoring(MeasuredPanel):
    """`scores` has a row for all that was segmented, then one for each drawn area."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self._scores = self.derive(self._plan, self._show)
        self._coloured: Any = None
        self.area_choice = self.add_layer_choice(
            "Drawn areas",
            Shapes,
            "Each shape of this layer gets its own scores. Outline the invasive tumour.",
            none="(none)",
            prefer=roles.SCORED_AREAS,
            accept=lambda layer: adapter.may_serve(
                self.viewer, layer, self.image, roles.SCORED_AREAS, roles.LIMIT
            ),
        )
        self.thresholds = self.add(self.form("ihc"))
        self.plot = self.add(Plot(self, height=105))
        self.colour_box, self.legend = QCheckBox("Colour"), Legend()
        self.colour_box.setToolTip("Colour each nucleus by its grade. Key: Alt+G.")
        self.colour_box.setShortcut("Alt+G")
        self.colour_box.clicked.connect(self._colour)
        self.add(side_by_side(self.colour_box, self.legend)).layout().setStretch(1, 1)
        self.table = self.add(TableView(height=105))
        self.table.setStyleSheet(COMPACT)
        self.coverage = self.add(text_label())
        self.export_button = self.button(
            "Export…",
            partial(self.ask_save, "Export scores", "ihc_scores.csv", TABLES_OUT, self.export),
            "Write these scores as CSV, xlsx or Parquet.",
            blocker=self._why_unscored,
            main=True,
        )
        self.draw_button = self.button(
            "Draw area",
            self.draw_area,
            "Outline an area, such as the invasive tumour, to score it alone.",
            blocker=lambda: None if self.image else "Find nuclei first.",
        )
        self.add(side_by_side(self.draw_button, self.export_button, self.defaults_button()))
        self.listen(self.viewer.layers.events, self._area_renamed)
        self.refresh()

    @property
    def scores(self) -> pd.DataFrame | None:
        return scored[1] if (scored := self._scores.latest) else None

    def draw_area(self) -> None:
        """Hand the user the lasso, in a new layer unless one is chosen."""
        self.area_choice.layer = drawn_shapes.start_lasso(
            self.viewer, self.image, roles.SCORED_AREAS, "#009e73", chosen=self.area_choice.layer
        )

    def export(self, path: Path) -> None:
        (_, job), areas = self.session.measurement(self.layer).histology_job(), self._areas()

        def make(progress: Progress) -> Any:
            measured = job(progress)
            return measured.score_table(areas), measured.region.view.slide, measured.recipe

        self.write_table(path, make)

    def refresh(self) -> None:
        super().refresh()
        dim(self.table, self.coverage, is_stale=not self.measured or self._scores.is_working)
        colours = self.colours
        is_coloured = colours is not None and colours.column == "intensity"
        self.colour_box.setEnabled(self.scores is not None)
        self.colour_box.setChecked(is_coloured)
        self.legend.show_entries(colours.legend if colours and is_coloured else [])

    def _area_renamed(self, event: Any) -> None:
        if event.type == "features" and self.area_choice.layer in event.sources:
            self.refresh()

    def _why_unscored(self) -> str | None:
        if self.measured is None:
            return self.why_unmeasured()
        if self.measured.recipe.stain and is_ihc(self.measured.recipe.stain):
            return None
        if self.measured.is_ours:
            return "These nuclei were found as H&E. Choose an IHC stain, and find them again."
        return "Choose the IHC stain above."

    def _areas(self) -> dict[str, shapely.Geometry]:
        shapes, image = self.area_choice.layer, self.image
        if shapes is None or image is None:
            return {}
        texts = shapes.features.reindex(range(shapes.nshapes), columns=["name", "classification"])
        rows = texts.astype(object).fillna("").astype(str).itertuples(index=False)
        drawn = zip(drawn_shapes.polygons_on(shapes, image), rows, strict=True)
        return named_areas([Annotation(polygon, *names) for polygon, names in drawn])

    def _plan(self) -> "Job[tuple[lazy.RegionAnalysis, pd.DataFrame]] | None":
        if (measured := self.latest) is None or "dab_od" not in measured.nuclei:
            return None
        areas = self._areas()
        return (measured, areas), lambda progress: (measured, measured.score_table(areas))

    def _show(self) -> None:
        if (scored := self._scores.latest) is None:
            self.table.show_table(None)
            self.plot.draw(None)
            self.coverage.setText("")
        else:
            measured, scores = scored
            shown = scores[list(_HEADINGS)].round({"percent_positive": 1, "h_score": 0})
            self.table.show_table(shown.rename(columns=_HEADINGS))
            self.table.resizeColumnsToContents()
            self.coverage.setText(_coverage(scores))
            self.plot.draw(lambda figure: _draw_dab(figure, measured))
            if self._coloured is not self.measurement:
                self._coloured = self.measurement
                self._colour(True)
        self.session.record(self.image, scores=self.scores if self._scores.current else None)

    def _colour(self, is_on: bool) -> None:
        if self.colours:
            self.colours.colour_by("intensity" if is_on else None)


def _coverage(scores: pd.DataFrame) -> str:
    whole, areas = scores.iloc[0], scores.iloc[1:]
    lines = [f"Scores count {whole['scored_nuclei']}, tumour or not."]
    if whole["covers"].startswith(HOTSPOT):
        lines.append("A hotspot overstates the whole tumour's score.")
    partial = areas[areas["analysed_percent"] < 99]
    lines += [
        f"Only {area.analysed_percent:.0f}% of '{area.covers}' was segmented."
        for area in partial.head(3).itertuples()
    ]
    if len(partial) > 3:
        lines.append(f"So were only parts of {len(partial) - 3} more areas.")
    return " ".join([*lines, "For research use only."])


def _draw_dab(figure: "Figure", measured: "lazy.RegionAnalysis") -> None:
    settings, nuclei = measured.recipe.ihc, measured.nuclei
    dab, grades = nuclei.loc[nuclei["kept"], ["dab_od", "intensity"]].to_numpy(float).T
    edges = np.linspace(dab.min(initial=0), max(dab.max(initial=0.1), 1.2 * settings.strong_od), 81)
    axes = figure.subplots()
    # On a plain scale, the negative nuclei would dwarf all others.
    for grade, colour in reversed(list(enumerate(GRADES.values()))):
        heights = np.sqrt(np.histogram(dab[grades <= grade], edges)[0])
        axes.stairs(heights, edges, fill=True, color=colour)
    stain = lazy.adapt_stain(measured.recipe.chosen_stain(), measured.region.view.slide)
    for threshold in settings.thresholds(stain.strongest_dab):
        axes.axvline(threshold, color=LEFT_OUT_COLOUR, linewidth=0.8)
    axes.set(xlabel="Mean DAB in the nucleus (OD)", ylabel="√ nuclei", yticks=[])
    axes.margins(x=0)
