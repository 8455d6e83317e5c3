"""The first half of the one path from nuclei to numbers: measure, classify and select.

A region, a tile of a whole slide, a cohort's case, given labels and the viewer all take it.
`features.summary` then sums the table up, and `workflow.results` writes it.
"""

import numpy as np
import pandas as pd

from napari_nodepredict.arrays import Rgb
from napari_nodepredict.features.ihc.grading import grade
from napari_nodepredict.features.measure import measure_runs
from napari_nodepredict.features.selection import mark_included
from napari_nodepredict.geometry.runs import Runs
from napari_nodepredict.progress import Progress, silent, stage
from napari_nodepredict.slides.slide import SlideView
from napari_nodepredict.stain.adapt import adapt_stain
from napari_nodepredict.tiling import Box
from napari_nodepredict.tissue.mask import map_tissue
from napari_nodepredict.workflow.recipe import Recipe


def tabulate(
    view: SlideView,
    box: Box,
    rgb: Rgb,
    runs: Runs,
    recipe: Recipe,
    *,
    described: pd.DataFrame | None = None,
    earlier: tuple[Runs, pd.DataFrame] | None = None,
    progress: Progress = silent,
) -> pd.DataFrame:
    """A row for each nucleus in a box of a view, whose pixels are `rgb`.

    Parameters
    ----------
    recipe
        Without a stain, nuclei are not graded and artefacts are not sought.
    described
        The table of the segmenter's `Nuclei`. What it says of a nucleus outranks what we measure.
    earlier
        Nuclei of the same box, stain and `described`, with their table. Those whose pixels have
        not changed since are not measured again. The result is exactly the same.
    """
    slide, origin = view.slide, view.origin_of(box)
    stain = adapt_stain(recipe.stain, slide) if recipe.stain else None
    places = runs.places_in(earlier[0]) if earlier else np.full(len(runs.labels), -1)
    changed = runs.select(places < 0)
    table = measure_runs(rgb, changed, view.mpp, origin, stain, stage(progress, 0, 0.7))
    if described is not None:
        known = described.reindex(changed.identities).reset_index(drop=True)
        table = table.assign(**{name: x.fillna(table.get(name, x)) for name, x in known.items()})
    if earlier:
        places[places < 0] = len(earlier[1]) + np.arange(len(table))
        both = pd.concat([earlier[1][table.columns], table]) if len(table) else earlier[1]
        table = both[table.columns].take(places).reset_index(drop=True)

    table["on_artefact"] = False
    if stain:
        tissue = map_tissue(slide, stain, stage(progress, 0.7, 1))
        table["on_artefact"] = tissue.is_artefact(slide, table["y_um"], table["x_um"])
    if stain and stain.is_ihc:
        table = grade(table, recipe.ihc)
    return mark_included(table, recipe.measure)
