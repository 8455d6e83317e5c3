"""One case of a cohort: choose its slide, analyse it under any corrections, store the result."""

import errno
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from pydantic_core import to_jsonable_python

from napari_nodepredict.arrays import Labels
from napari_nodepredict.errors import InputError, UncalibratedError, explain
from napari_nodepredict.formats.annotations.reading import Annotation, read_annotations, region_of
from napari_nodepredict.formats.labels.images import write_label_tiff
from napari_nodepredict.overwriting import private_folder
from napari_nodepredict.progress import Progress, silent, stage
from napari_nodepredict.slides.opening import open_slide
from napari_nodepredict.slides.slide import Slide
from napari_nodepredict.stain.adapt import adapt_stain
from napari_nodepredict.tables.files import write_table
from napari_nodepredict.tissue.hotspot import survey_slide
from napari_nodepredict.workflow.areas import Region, named_areas, region_on
from napari_nodepredict.workflow.cohort.records import CaseResult, Correction, fingerprint
from napari_nodepredict.workflow.cohort.review import blur_um, write_thumbnail
from napari_nodepredict.workflow.cohort.study import CaseJob
from napari_nodepredict.workflow.region.analysis import (
    analyze_nuclei,
    hotspot_region,
    segment_region,
)
from napari_nodepredict.workflow.region.outputs import write_summary
from napari_nodepredict.workflow.region.resegment import Segmentation, carry_over
from napari_nodepredict.workflow.results import Analysis, provenance

_DISK_FULL = (errno.ENOSPC, errno.EDQUOT)
_SAMPLE_UM = 400


@dataclass(frozen=True, eq=False)
class CaseSlide:
    """One of a case's slides, opened, with its annotations."""

    number: int
    slide: Slide
    annotations: list[Annotation]
    within: shapely.Geometry | None
    lacked_pixel_size: bool

    def admits(self, correction: Correction) -> bool:
        """Whether a corrected region still lies in the annotations, which may have changed."""
        return self.within is None or (self.within & shapely.from_wkt(correction.window)).area > 0


def open_case_slide(job: CaseJob, number: int) -> CaseSlide:
    """Open a slide with the table's pixel size, or else the file's, or else the cohort's."""
    entry = job.slides[number]
    slide = open_slide(entry.path, entry.mpp)
    if lacks_size := slide.pixel_size is None:
        if job.settings.mpp is None:
            raise UncalibratedError(
                "It has no pixel size. Give one in the case table's mpp column, or for all such "
                "slides with --mpp or in the Cohort widget."
            )
        slide = slide.calibrated(job.settings.mpp)
    drawn = read_annotations(entry.annotation, slide) if entry.annotation else []
    within = region_of(drawn, slide) if entry.annotation else None
    return CaseSlide(number, slide, drawn, within, lacks_size)


@private_folder()
def run_case(job: CaseJob, progress: Progress = silent) -> CaseResult:
    """Analyse a case and store its result. Only a full disk or Cancel reaches past the case."""
    job.folder.mkdir(parents=True, exist_ok=True)
    stamps, unreadable = job.stamps(), list[str]()
    try:
        fields = _analyse_best_slide(job, unreadable, progress)
    except Exception as error:
        _raise_if_disk_full(error)
        fields = {"state": "failed", "problem": explain(error)}
    plain = to_jsonable_python(fields, inf_nan_mode="null", fallback=lambda value: value.tolist())
    result = CaseResult(**plain, stamps=stamps, unreadable=unreadable)
    result.save(job.result_file)
    return result


def _analyse_best_slide(job: CaseJob, unreadable: list[str], progress: Progress) -> dict[str, Any]:
    """Try the slides from the most stained down, and note in `unreadable` those that fail."""
    if not job.slides:
        return {
            "state": "skipped",
            "problem": "It has no slide, or only slides of skipped markers.",
        }

    def note(number: int, error: Exception) -> None:
        _raise_if_disk_full(error)
        name, reason = job.slides[number].name, explain(error).rstrip(".")
        unreadable.append(f"{reason}." if name in reason else f"{name}: {reason}.")

    correction = load_correction(job)
    pinned = None if job.settings.whole_slide else corrected_slide(job, correction)
    numbers = range(len(job.slides)) if pinned is None else [pinned]
    ranking = 0.1 * min(len(numbers) - 1, 5)
    ranked = []
    for i, number in enumerate(numbers):
        try:
            opened = open_case_slide(job, number)
            step = stage(progress, ranking * i / len(numbers), ranking * (i + 1) / len(numbers))
            ranked.append((_stained_share(job, opened, step) if ranking else 0.0, opened))
        except Exception as error:
            note(number, error)
    fallback_mpp = job.settings.mpp if any(one.lacked_pixel_size for _, one in ranked) else None
    for _, opened in sorted(ranked, key=lambda pair: -pair[0]):
        applied = (
            correction if correction and pinned is not None and opened.admits(correction) else None
        )
        try:
            step = stage(progress, ranking, 1)
            if job.settings.whole_slide:
                fields = _analyse_whole_slide(job, opened, step)
            else:
                fields = _analyse_region(job, opened, applied, step)
        except Exception as error:
            note(opened.number, error)
            continue
        return fields | {
            "state": "no summary" if fields["problem"] else "done",
            "slide": opened.number,
            "mpp": opened.slide.mpp,
            "fallback_mpp": fallback_mpp,
            "corrected": applied is not None,
            "corrections_unused": applied is not correction,
        }
    return {"state": "failed"}


def _stained_share(job: CaseJob, opened: CaseSlide, progress: Progress) -> float:
    stain = adapt_stain(job.recipe.chosen_stain(), opened.slide)
    survey = survey_slide(
        opened.slide, stain, job.recipe.hotspot, within=opened.within, progress=progress
    )
    return survey.stained_share


def load_correction(job: CaseJob) -> Correction | None:
    """The correction that stands for this case, if any."""
    correction = job.correction_file and Correction.load(job.correction_file)
    return correction if correction and correction.slide else None


def corrected_slide(job: CaseJob, correction: Correction | None) -> int | None:
    """Which slide a correction was made on. On other pixels it would be misplaced."""
    for number, entry in enumerate(job.slides if correction else ()):
        path = Path(entry.path)
        if correction and path.exists() and fingerprint(path) == correction.slide:
            return number
    return None


def window_region(job: CaseJob, opened: CaseSlide, window: str, scope: str) -> Region:
    """The part of a stored window that lies in the slide's annotations."""
    area = shapely.from_wkt(window)
    if opened.within is not None:
        area = area.intersection(opened.within)
        if not area.area:
            raise InputError("The region lies outside the slide's annotations. Move it onto them.")
    return region_on(opened.slide, area, job.recipe, scope=scope)


def case_nuclei(
    job: CaseJob, region: Region, correction: Correction | None, fresh: Labels
) -> Segmentation:
    """A region's nuclei, with the user's edits in their place."""
    if not (correction and correction.to_slide_pixels and job.correction_file):
        return Segmentation(fresh, fresh, region.to_slide_pixels)
    with np.load(job.correction_file.with_suffix(".npz")) as stored:
        placed = np.array(correction.to_slide_pixels)
        edited = Segmentation(stored["labels"], stored["original"], placed)
    return carry_over(edited, region, fresh)[0]


def _analyse_region(
    job: CaseJob, opened: CaseSlide, correction: Correction | None, progress: Progress
) -> dict[str, Any]:
    if correction and correction.window:
        window = correction.window
        region = window_region(job, opened, window, correction.scope)
    else:
        region = hotspot_region(opened.slide, job.recipe, opened.within, stage(progress, 0, 0.3))
        window = shapely.to_wkt(region.geometry.envelope, rounding_precision=-1)
    fresh = segment_region(region, job.recipe, stage(progress, 0.3, 0.8))
    labels = case_nuclei(job, region, correction, fresh.labels).labels
    nuclei = fresh._replace(labels=labels)
    analysis = analyze_nuclei(region, nuclei, job.recipe, stage(progress, 0.8, 1))
    write_table(job.folder / "nuclei.parquet", analysis.nuclei)
    origin = provenance(opened.slide, job.recipe)
    write_label_tiff(job.labels_file, labels, region.view.mpp, region.origin_um, origin)
    write_summary(job.folder, analysis, named_areas(opened.annotations))
    write_thumbnail(job.thumbnail, analysis.rgb, labels)
    return _fields(analysis) | {"window": window, "blur_um": blur_um(analysis.rgb, region.view.mpp)}


def _analyse_whole_slide(job: CaseJob, opened: CaseSlide, progress: Progress) -> dict[str, Any]:
    from napari_nodepredict.workflow.whole_slide.analysis import analyze_whole_slide

    slide, areas = opened.slide, named_areas(opened.annotations)
    analysis = analyze_whole_slide(
        slide, job.recipe, job.folder, within=opened.within, areas=areas, progress=progress
    )
    nuclei = analysis.read_nuclei(["y_um", "x_um"])
    fields = _fields(analysis)
    if len(nuclei):
        y, x = nuclei.iloc[len(nuclei) // 2] / np.array(slide.pixel_size)
        around = shapely.Point(y, x).buffer(_SAMPLE_UM / 2 / (slide.mpp or 1)).envelope
        sample = region_on(slide, around, job.recipe)
        rgb = sample.view.read(sample.box)
        labels = segment_region(sample, job.recipe).labels
        write_thumbnail(job.thumbnail, rgb, labels, slide.overview(256))
        fields["blur_um"] = blur_um(rgb, sample.view.mpp)
    return fields


def _fields(analysis: Analysis) -> dict[str, Any]:
    quantiles = {
        name: [float(f"{value:.6g}") for value in np.percentile(values, range(101))]
        for name, values in analysis.measurement.distributions.items()
        if analysis.summary
    }
    problem = analysis.measurement.problem
    return {"row": analysis.case_row(), "problem": problem, "quantiles": quantiles}


def _raise_if_disk_full(error: Exception) -> None:
    if isinstance(error, OSError) and error.errno in _DISK_FULL:
        raise error
