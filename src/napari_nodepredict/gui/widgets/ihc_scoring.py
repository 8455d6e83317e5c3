"""The IHC scoring widget: the global index and the hottest spot, H-score and Allred score."""

from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from napari.components import ViewerModel

from napari_nodepredict import lazy
from napari_nodepredict.classes.colours import GRADES
from napari_nodepredict.gui.controls.answers import Answer
from napari_nodepredict.gui.controls.folding import Folded
from napari_nodepredict.gui.controls.plot import Plot
from napari_nodepredict.gui.controls.scores_panel import Scored, ScoresPanel
from napari_nodepredict.gui.layers.notes import notes
from napari_nodepredict.gui.layers.nucleus_colours import LEFT_OUT_COLOUR
from napari_nodepredict.settings import Place
from napari_nodepredict.stain.settings import is_ihc
from napari_nodepredict.workflow.areas import HOTSPOT

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class IhcScoring(ScoresPanel):
    COLOUR_BY = "intensity"
    HEADINGS: ClassVar[dict[str, str]] = {
        "percent_positive": "% positive",
        "nuclei_kept": "Cells",
        "h_score": "H-score",
        "allred": "Allred",
    }

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self.thresholds, self.plot = self.form("ihc", Place.FOLDED), Plot(self, height=110)
        parts = self.thresholds, self.plot, self.defaults_button()
        self.grading = Folded("What counts as positive", *parts)
        for part in (self.form("ihc", Place.MAIN), self.grading):
            self.rows.insertRow(self.rows.getWidgetPosition(self.table)[0], part)
        self.refresh()

    def answers_to(self, row: dict[str, Any]) -> list[Answer]:
        if row.get("percent_positive") is None:
            return []
        title = "Index in the hotspot" if row["covers"].startswith(HOTSPOT) else "Global index"
        hottest = Answer("Hottest spot", "–", f"It needs {lazy.HOTTEST_CELLS} cells.")
        if row["hottest_cells"]:
            hottest = _index(hottest.title, row, "hottest_", row["hottest_cells"])
        return [_index(title, row, "", row["nuclei_kept"]), hottest]

    def why_unfit(self) -> str | None:
        own = notes(self.layer).recipe if self.layer is not None else None
        recipe = self.latest.recipe if self.latest else own
        if recipe is None or (recipe.stain and is_ihc(recipe.stain)):
            return None
        if own:
            return (
                "These nuclei were found as H&E, which Tumour areas scores. "
                "Or choose an IHC stain, and find them again."
            )
        return "Choose the IHC stain above."

    def show_scored(self, scored: Scored | None) -> None:
        super().show_scored(scored)
        self.plot.draw(scored and partial(_draw_dab, analysis=scored.analysis))


def _index(title: str, row: dict[str, Any], prefix: str, cells: int) -> Answer:
    share, low, high = (row[f"{prefix}percent_positive{end}"] for end in ("", "_low", "_high"))
    count = f"{row[f'{prefix}positive_count']:,} of {cells:,} cells"
    return Answer(title, f"{share:.1f}%", f"{count}\n95% CI {low:.1f} to {high:.1f}")


def _draw_dab(figure: "Figure", analysis: "lazy.Analysis") -> None:
    recipe, nuclei = analysis.recipe, analysis.columns
    stain = lazy.adapt_stain(recipe.chosen_stain(), analysis.region.view.slide)
    thresholds = recipe.ihc.thresholds(stain.strongest_dab)
    dab, grades = (nuclei[name][nuclei["kept"]].to_numpy() for name in ("dab_od", "intensity"))
    edges = np.linspace(dab.min(initial=0), max(dab.max(initial=0.1), 1.2 * thresholds[-1]), 81)
    axes = figure.subplots()
    # On a plain scale, the negative nuclei would dwarf all others.
    for grade, colour in reversed(list(enumerate(GRADES))):
        heights = np.sqrt(np.histogram(dab[grades <= grade], edges)[0])
        axes.stairs(heights, edges, fill=True, color=np.divide(colour, 255))
    for threshold in thresholds:
        axes.axvline(threshold, color=LEFT_OUT_COLOUR, linewidth=0.8)
    label = f"How brown (optical density). Positive from {thresholds[0]:.2f}"
    axes.set(xlabel=label, ylabel="Cells (√)", yticks=[])
    axes.margins(x=0)
