"""The first half of the one path from nuclei to numbers: measure, classify and select.

A region, a tile of a whole slide, a cohort's case, given labels and the viewer all take it.
`features.summary` then sums the table up, and `workflow.results` makes a case's row of it.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_nodepredict.arrays import Rgb
from napari_nodepredict.classes.classifying import classify, overrule
from napari_nodepredict.classes.marks import Mark
from napari_nodepredict.features.batch import Batch
from napari_nodepredict.features.ihc.grading import grade
from napari_nodepredict.features.measure import among_others, measure_batch
from napari_nodepredict.features.selection import mark_included
from napari_nodepredict.geometry.runs import Runs
from napari_nodepredict.geometry.shape import POWERS
from napari_nodepredict.nuclei.network.segment import INNER, PROBABILITIES, describe_nuclei
from napari_nodepredict.nuclei.segmenter import OUTLINE
from napari_nodepredict.progress import Progress, silent, stage
from napari_nodepredict.settings import Stage
from napari_nodepredict.slides.slide import Slide, SlideView
from napari_nodepredict.stain.adapt import adapt_stain
from napari_nodepredict.stain.sampling import sample_slide
from napari_nodepredict.stain.standard import standard_strength
from napari_nodepredict.tiling import Box
from napari_nodepredict.tissue.mask import map_tissue
from napari_nodepredict.workflow.recipe import Recipe

_HIDDEN = (INNER, *PROBABILITIES)


class Tables(NamedTuple):
    """A row per nucleus, twice over."""

    nuclei: pd.DataFrame
    """As the user gets it."""
    measured: pd.DataFrame
    """All that is known of a nucleus before any setting is applied, inner features included."""


def tabulate(
    view: SlideView,
    box: Box,
    rgb: Rgb,
    runs: Runs,
    recipe: Recipe,
    *,
    described: pd.DataFrame | None = None,
    marks: Sequence[Mark] = (),
    earlier: tuple[Runs, pd.DataFrame] | None = None,
    progress: Progress = silent,
) -> Tables:
    """The tables of the nuclei in a box of a view, whose pixels are `rgb`.

    Parameters
    ----------
    recipe
        Without a stain, nuclei are not graded and artefacts are not sought.
    described
        The table of the segmenter's `Nuclei`.
    marks
        What the user has overruled.
    earlier
        Nuclei of the same box, with their `measured` table, under the same `source_of`. Those
        whose pixels have not changed are not measured again. The result is exactly the same.
    """
    slide = view.slide
    stain = adapt_stain(recipe.stain, slide) if recipe.stain else None
    standard = standard_strength(slide, stain.is_ihc) if stain else None
    batch = Batch(rgb, runs, view.mpp, stain, sample_slide(slide).white, standard)
    places = runs.places_in(earlier[0]) if earlier else np.full(len(runs.labels), -1)
    changed = replace(batch, runs=runs.select(places < 0))
    measured = _measure(view, box, changed, recipe, described, stage(progress, 0, 0.8))
    if earlier:
        places[places < 0] = len(earlier[1]) + np.arange(len(measured))
        both = pd.concat([x for x in (earlier[1], measured) if len(x)] or [measured])
        measured = both.take(places).reset_index(drop=True)
    measured = measured.assign(**among_others(batch))
    return Tables(judged(measured, slide, recipe, marks, stage(progress, 0.8, 1)), measured)


def judged(
    measured: pd.DataFrame,
    slide: Slide,
    recipe: Recipe,
    marks: Sequence[Mark] = (),
    progress: Progress = silent,
) -> pd.DataFrame:
    """The `nuclei` of a `measured` table: classed, graded, overruled and selected."""
    stain = adapt_stain(recipe.stain, slide) if recipe.stain else None
    table = measured[[name for name in measured if not name.startswith(_HIDDEN)]]
    if recipe.classes.enabled:
        classes = classify(measured, recipe.classes.classifier, recipe.network.weights)
        table = pd.concat([table.iloc[:, :3], classes, table.iloc[:, 3:]], axis=1)
    table = table.assign(on_artefact=False)
    if stain:
        tissue = map_tissue(slide, stain, progress)
        table["on_artefact"] = tissue.is_artefact(slide, table["y_um"], table["x_um"])
    if stain and stain.is_ihc:
        table = grade(table, recipe.ihc, stain.strongest_dab)
    return mark_included(overrule(table, marks), recipe.measure)


def source_of(view: SlideView, box: Box, recipe: Recipe) -> tuple[object, ...]:
    """All that a nucleus's measurements depend on, beside its own pixels."""
    network = recipe.classes.enabled and recipe.network.weights
    return view.slide, view.mpp, box, recipe.affecting(Stage.NUCLEI), network


def _measure(
    view: SlideView,
    box: Box,
    batch: Batch,
    recipe: Recipe,
    described: pd.DataFrame | None,
    progress: Progress,
) -> pd.DataFrame:
    known = pd.DataFrame(index=range(len(batch.runs.labels)))
    if described is not None:
        known = described.reindex(batch.runs.identities).set_axis(known.index)
    if (outlines := [OUTLINE + name for name in POWERS])[0] in known:
        batch = replace(batch, outlines_um=known[outlines].to_numpy(float))
        known = known.drop(columns=outlines)
    if recipe.classes.enabled:
        is_new = known.reindex(columns=PROBABILITIES).isna().all(axis=1).to_numpy()
        if is_new.any() or not len(known):
            new, is_ihc = batch.runs.select(is_new), bool(batch.stain and batch.stain.is_ihc)
            seen = describe_nuclei(view, box, new, is_ihc, recipe.network, stage(progress, 0, 0.7))
            known = known.reindex(columns=known.columns.union(seen.columns, sort=False))
            known[seen.columns] = known[seen.columns].astype(np.float32)
            known.loc[is_new, seen.columns] = seen.to_numpy(np.float32)
    table = measure_batch(batch, view.origin_of(box), stage(progress, 0.7, 1))
    return pd.concat([table, known], axis=1)
