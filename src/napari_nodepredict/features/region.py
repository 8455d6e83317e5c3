"""Everything that is measured on one region: its nuclei, distributions, moments and scores."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from napari_nodepredict.arrays import Array, Floats
from napari_nodepredict.features.ihc.grading import grade
from napari_nodepredict.features.ihc.settings import IhcSettings
from napari_nodepredict.features.measure import measure_runs
from napari_nodepredict.features.nuclear.architecture import sample_architecture
from napari_nodepredict.features.scores import Scores, score_nuclei
from napari_nodepredict.features.selection import (
    in_architecture,
    mark_included,
    nuclear_distributions,
)
from napari_nodepredict.features.settings import MeasureSettings
from napari_nodepredict.features.summary import MIN_NUCLEI, Moments, summarize
from napari_nodepredict.geometry.runs import Runs, find_runs
from napari_nodepredict.progress import Progress, silent, stage
from napari_nodepredict.stain.adapt import SlideStain


@dataclass(frozen=True, eq=False)
class RegionMeasurement:
    """What `measure_region` found."""

    nuclei: pd.DataFrame
    """The table of `measure_nuclei`, with `kept` (passes the filters) and `included`."""
    distributions: dict[str, Floats]
    """The 11 features, each with one value per included nucleus."""
    summary: dict[str, float] | None
    """Their 44 moments."""
    problem: str | None
    """Why there is no summary."""
    scores: Scores
    runs: Runs


def measure_region(
    rgb: Array,
    labels: Array,
    *,
    mpp: float,
    origin_um: tuple[float, float] = (0, 0),
    stain: SlideStain | None = None,
    settings: MeasureSettings | None = None,
    ihc: IhcSettings | None = None,
    earlier: RegionMeasurement | None = None,
    progress: Progress = silent,
) -> RegionMeasurement:
    """Measure the nuclei of a region and summarise them.

    The moments leave out nuclei that the edge cuts or the filters reject, and with IHC the
    negative ones. The other parameters are those of `measure_nuclei`.

    Parameters
    ----------
    settings : MeasureSettings, optional
        The filters, and how the architecture is sampled.
    earlier : RegionMeasurement, optional
        A measurement of the same image, pixel size, origin and stain. Nuclei whose pixels have
        not changed since are not measured again. The result is exactly the same.
    """
    settings = settings or MeasureSettings()
    runs = find_runs(np.asarray(labels), stage(progress, 0, 0.2))
    measuring = stage(progress, 0.2, 0.8)
    if earlier is None:
        table = measure_runs(rgb, runs, mpp, origin_um, stain, measuring)
    else:
        places = runs.places_in(earlier.runs)
        changed = places < 0
        fresh = measure_runs(rgb, runs.select(changed), mpp, origin_um, stain, measuring)
        places[changed] = len(earlier.nuclei) + np.arange(len(fresh))
        both = {name: np.append(earlier.nuclei[name], fresh[name]) for name in fresh}
        table = pd.DataFrame({name: values[places] for name, values in both.items()})
    if stain and stain.is_ihc:
        table = grade(table, ihc or IhcSettings())
    table = mark_included(table, settings)
    scores = score_nuclei(table, settings)
    distributions = nuclear_distributions(table) | sample_architecture(
        runs.select(in_architecture(table)),
        scores["nuclei_included"],
        mpp=mpp,
        settings=settings,
        progress=stage(progress, 0.8, 1),
    )
    summary = summarize({name: Moments.of(values) for name, values in distributions.items()})
    problem = None if summary else why_no_summary(scores)
    return RegionMeasurement(table, distributions, summary, problem, scores, runs)


def why_no_summary(scores: Scores) -> str:
    """Where the nuclei went, and what to do about it."""
    steps = [f"{scores['nuclei_found']:,} found"]
    remedy = "Choose a larger region"
    if scores["nuclei_kept"] < scores["nuclei_found"]:
        steps.append(f"{scores['nuclei_kept']:,} within the filters")
        remedy += ", or loosen the filters"
    if "positive_count" in scores:
        steps.append(f"{scores['positive_count']:,} positive")
    steps.append(f"{scores['nuclei_included']:,} of them clear of the edge")
    kind = "positive nuclei" if "positive_count" in scores else "nuclei"
    return f"A summary needs {MIN_NUCLEI} whole {kind}: {', '.join(steps)}. {remedy}."
