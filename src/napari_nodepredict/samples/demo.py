"""Both analyses from end to end, on the synthetic samples."""

from pathlib import Path
from typing import Any

import pandas as pd

from napari_nodepredict.outcome.trained import WITHHELD
from napari_nodepredict.progress import Progress, silent, stage
from napari_nodepredict.report.outputs import REPORT, validate_table
from napari_nodepredict.report.wording import headline
from napari_nodepredict.samples.aspirate import synthetic_aspirate
from napari_nodepredict.samples.cohort import sample_cohort_path
from napari_nodepredict.samples.ihc_slide import sample_slide_path
from napari_nodepredict.slides.opening import open_slide
from napari_nodepredict.slides.slide import Slide
from napari_nodepredict.tables.files import read_table
from napari_nodepredict.workflow.cohort.run import run_cohort
from napari_nodepredict.workflow.cytology.diagnosis import diagnose_aspirate, write_diagnosis
from napari_nodepredict.workflow.recipe import Recipe
from napari_nodepredict.workflow.region.analysis import analyze_slide
from napari_nodepredict.workflow.region.outputs import write_analysis
from napari_nodepredict.workflow.request import Request
from napari_nodepredict.workflow.results import case_summary
from napari_nodepredict.workflow.training import train_on_request

RECIPE = Recipe(stain="ihc")
MODEL = "synthetic-model.json"


def run_demo(out: Path, progress: Progress = silent, *, overwrite: bool = False) -> list[str]:
    """Write every kind of result into `out`, and return what was found, in sentences."""
    row = _slide(out, overwrite, stage(progress, 0, 0.3))
    return [
        "All samples are synthetic: they show how the tool works, not how well it predicts.",
        f"Slide: {case_summary(row)}",
        *_cohort(row, out, overwrite, stage(progress, 0.3, 0.95)),
        _aspirate(out, overwrite, stage(progress, 0.95, 1)),
        f"Open {out / REPORT} for the validation report. For research use only.",
    ]


def _slide(out: Path, overwrite: bool, progress: Progress) -> dict[str, Any]:
    slide = open_slide(sample_slide_path(stage(progress, 0, 0.6)))
    analysis = analyze_slide(slide, RECIPE, progress=stage(progress, 0.6, 1))
    write_analysis(out / "slide", analysis, overwrite=overwrite)
    return analysis.case_row()


def _cohort(slide_row: dict[str, Any], out: Path, overwrite: bool, progress: Progress) -> list[str]:
    cases = sample_cohort_path(stage(progress, 0, 0.2))
    features = run_cohort(
        cases, RECIPE, out / "cohort", overwrite=overwrite, progress=stage(progress, 0.2, 0.4)
    ).features_path
    evidence = validate_table(
        features, out, overwrite=overwrite, progress=stage(progress, 0.4, 0.7)
    )
    model = train_on_request(read_table(features), Request(), features, stage(progress, 0.7, 1))
    model.save(out / MODEL, overwrite=overwrite)
    scored = model.predict(pd.DataFrame([slide_row])).iloc[0]
    likely = f" ({scored['probability']:.0%} likely positive)" * (WITHHELD not in scored["note"])
    return [
        f"Cohort: {' '.join(headline(evidence))}",
        f"That cohort's model calls the slide {scored['call']}{likely}.",
    ]


def _aspirate(out: Path, overwrite: bool, progress: Progress) -> str:
    sample = synthetic_aspirate()
    slide = Slide.from_arrays([sample.rgb], sample.mpp, sample.name)
    found = diagnose_aspirate(
        slide, sample.rough, preparation="alcohol-fixed-he", progress=progress
    )
    write_diagnosis(out / "aspirate", found, slide, Recipe(), overwrite=overwrite)
    return f"Aspirate: {found.headline}."
