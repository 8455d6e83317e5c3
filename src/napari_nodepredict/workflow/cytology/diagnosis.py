"""The diagnosis of one aspirate, for the widget, the command line and Python alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import shapely

from napari_nodepredict.arrays import Array, Outline
from napari_nodepredict.columns import CASE
from napari_nodepredict.errors import InputError
from napari_nodepredict.features.cytology.measure import MIN_SUMMARIZED, usable_nuclei, worst
from napari_nodepredict.formats.annotations.reading import read_annotations
from napari_nodepredict.nuclei.snake.settings import SnakeSettings
from napari_nodepredict.outcome.diagnosis.bundled import SIZE
from napari_nodepredict.outcome.diagnosis.settings import Preparation
from napari_nodepredict.outcome.diagnosis.verdict import (
    MAX_NUCLEI,
    MIN_NUCLEI,
    TYPICAL_NUCLEI,
    Verdict,
    bundled_verdict,
    describe_model,
    own_verdict,
)
from napari_nodepredict.outcome.trained import TrainedModel
from napari_nodepredict.overwriting import Outputs
from napari_nodepredict.progress import Progress, silent, stage
from napari_nodepredict.slides.slide import PixelSize, Slide
from napari_nodepredict.storage import PathLike, write_json
from napari_nodepredict.tables.files import write_table
from napari_nodepredict.workflow.cytology.measure import (
    cytology_measured_with,
    cytology_row,
    left_out,
    measure_tracings,
    refine_on_slide,
)
from napari_nodepredict.workflow.cytology.traced import Tracing
from napari_nodepredict.workflow.recipe import Recipe
from napari_nodepredict.workflow.region.outputs import TABLE
from napari_nodepredict.workflow.results import provenance

MAX_OUTLINES = 20_000
CASE_ROW, DIAGNOSIS_FILE = "features.csv", "diagnosis.json"


@dataclass(frozen=True, eq=False)
class AspirateDiagnosis:
    """For research use only.

    Attributes
    ----------
    tracings, nuclei
        The outlines, and a row of features for each.
    row
        The case's row with its 30 values, or None with too few nuclei.
    size_um
        The worst radius that the bundled model judges, which is that of 15 nuclei if there are
        over 20.
    model
        The model's name and its held-out figures, in words.
    """

    tracings: Sequence[Tracing]
    nuclei: pd.DataFrame
    row: dict[str, Any] | None
    size_um: float | None
    verdict: Verdict
    model: str

    @property
    def headline(self) -> str:
        probability, call = self.verdict.probability, self.verdict.call
        if probability is None or call is None:
            return "No call"
        percent = round(100 * probability)
        chance = "under 1%" if percent < 1 else "over 99%" if percent > 99 else f"{percent}%"
        return f"{call.capitalize()}: probability of malignancy {chance}"

    @property
    def details(self) -> str:
        """Why there is no call, if there is none, and which nuclei count."""
        count = len(usable_nuclei(self.nuclei))
        counted = f"Nuclei counted: {count}"
        if self.size_um:
            subsets = f" per {TYPICAL_NUCLEI} nuclei" if count > MAX_NUCLEI else ""
            counted += f", with a worst radius of {self.size_um:.2f} µm{subsets}"
        losses = ", ".join(f"{n} {reason}" for reason, n in left_out(self.nuclei).items())
        notes = [self.verdict.withheld, f"{counted}.", losses and f"Left out: {losses}."]
        return " ".join(filter(None, [*notes, self.verdict.note]))


def diagnose_aspirate(
    image: Slide | Array,
    rough: Sequence[Array],
    *,
    preparation: Preparation | None,
    mpp: PixelSize | None = None,
    settings: SnakeSettings | None = None,
    model: TrainedModel | None = None,
    progress: Progress = silent,
) -> AspirateDiagnosis:
    """Refine rough outlines of 10 to 20 nuclei, measure them, and judge the case.

    Parameters
    ----------
    image
        A slide or an RGB array.
    rough
        One array of (row, column) points per nucleus, as for `refine_outlines`.
    preparation
        The bundled model gives a call only for ``"alcohol-fixed-he"``.
    mpp
        µm per pixel. Needed unless the slide has a pixel size.
    settings
        The snake's.
    model
        One trained on your own cases, in place of the bundled one.
    progress
        Called often. It cancels by raising.
    """
    slide = image if isinstance(image, Slide) else Slide.from_arrays([image])
    slide = slide if mpp is None else slide.calibrated(mpp)
    tracings = refine_on_slide(slide, rough, settings or SnakeSettings(), stage(progress, 0, 0.5))
    return diagnose_tracings(slide, tracings, preparation, model, stage(progress, 0.5, 1))


def diagnose_tracings(
    slide: Slide,
    tracings: Sequence[Tracing],
    preparation: Preparation | None,
    model: TrainedModel | None = None,
    progress: Progress = silent,
) -> AspirateDiagnosis:
    """Measure outlines as they are, and judge the case."""
    nuclei = measure_tracings(slide, tracings, progress)
    radii = usable_nuclei(nuclei)["cyto_radius_um"].to_numpy()
    row = size = None
    if len(radii) >= MIN_SUMMARIZED:
        case = slide.path.stem if slide.path else slide.name
        row = cytology_row(case, nuclei, cytology_measured_with(tracings, preparation))
        size = worst(radii, among=TYPICAL_NUCLEI if len(radii) > MAX_NUCLEI else None)
    if row is None or len(radii) < MIN_NUCLEI:
        verdict = Verdict(withheld=f"Outline {MIN_NUCLEI} to {MAX_NUCLEI} nuclei.")
    elif model is None:
        verdict = bundled_verdict(row | {SIZE: size}, preparation)
    else:
        verdict = own_verdict(model, row)
    return AspirateDiagnosis(tracings, nuclei, row, size, verdict, describe_model(model))


def read_rough_outlines(path: PathLike, slide: Slide) -> list[Outline]:
    """Each polygon, stroke and point of an annotation file, in slide pixels."""
    drawn = [a.geometry for a in read_annotations(path, slide) if not a.is_negative]
    # Reading cuts a stroke that crosses itself into parts that touch. They are one nucleus.
    whole = [g.buffer(0.01) if g.geom_type == "MultiPolygon" else g for g in drawn]
    parts = shapely.get_parts(shapely.get_parts(whole)) if whole else []
    if not 0 < len(parts) <= MAX_OUTLINES:
        raise InputError(
            f"{Path(path).name} holds {len(parts):,} outlines, and 1 to {MAX_OUTLINES:,} can be "
            f"used. Outline {MIN_NUCLEI} to {MAX_NUCLEI} nuclei."
        )
    return [shapely.get_coordinates(getattr(part, "exterior", part)) for part in parts]


def diagnosis_outputs(out: PathLike, inputs: Sequence[Path | None], overwrite: bool) -> Outputs:
    """The files of `write_diagnosis`, checked."""
    files = [Path(out, name) for name in (TABLE, CASE_ROW, DIAGNOSIS_FILE)]
    return Outputs("diagnosis", files, inputs, overwrite=overwrite)


def write_diagnosis(
    out: PathLike,
    found: AspirateDiagnosis,
    slide: Slide,
    recipe: Recipe,
    *,
    overwrite: bool = False,
) -> None:
    """Write nuclei.csv, features.csv and, last, diagnosis.json."""
    with diagnosis_outputs(out, [slide.path], overwrite):
        _write_files(Path(out), found, slide, recipe)


def _write_files(folder: Path, found: AspirateDiagnosis, slide: Slide, recipe: Recipe) -> None:
    write_table(folder / TABLE, found.nuclei)
    write_table(folder / CASE_ROW, pd.DataFrame([found.row or {CASE: slide.name}]))
    result = found.verdict._asdict() | {
        "model": found.model,
        "left_out": left_out(found.nuclei),
        "features": found.row,
        "outlines": [tracing.outline.round(2) for tracing in found.tracings],
    }
    write_json(folder / DIAGNOSIS_FILE, result | provenance(slide, recipe))
