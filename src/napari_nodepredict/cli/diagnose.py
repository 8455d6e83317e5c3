"""`nodepredict diagnose`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from napari_nodepredict.cli.options import Overwrite, Switch
from napari_nodepredict.cli.terminal import print_cautions, progress_bar
from napari_nodepredict.columns import CYTOLOGY_FEATURES, CYTOLOGY_STATISTICS
from napari_nodepredict.errors import InputError
from napari_nodepredict.nuclei.snake.settings import SnakeSettings
from napari_nodepredict.outcome.diagnosis.settings import Preparation
from napari_nodepredict.workflow.recipe import Recipe

if TYPE_CHECKING:
    from napari_nodepredict.workflow.cytology.diagnosis import AspirateDiagnosis


def diagnose(
    image: Path,
    outlines: Path | None = None,
    /,
    *,
    mpp: float | None = None,
    scene: str | None = None,
    preparation: Preparation | None = None,
    model: Path | None = None,
    as_drawn: Switch = False,
    out: Path | None = None,
    overwrite: Overwrite = False,
    recipe: Path | None = None,
    snake: Annotated[SnakeSettings | None, Parameter(group="Snake")] = None,
) -> int:
    """Measure an aspirate's nuclei, and give a probability and a call.

    The exit status is 3 if the case was measured but gets no call.

    Parameters
    ----------
    image
        A slide or image file.
    outlines
        Outlines around, or points in, 10 to 20 nuclei: GeoJSON, napari's CSV, XML or ImageJ ROIs.
        Without them, up to 20 nuclei are chosen by a fixed rule.
    mpp
        The pixel size in µm. Needed if the file has none; it replaces the file's.
    scene
        Of a file with several scanned regions, the one's name or number.
    preparation
        How the sample was prepared. The bundled model gives a call only for alcohol-fixed-he.
    model
        A model trained on your own cases, in place of the bundled one.
    as_drawn
        Measure the outlines as they are, without the snake.
    out
        A folder for diagnosis.json, features.csv (the case's row), nuclei.csv and nuclei.png.
    recipe
        A saved recipe, for its snake settings.
    """
    from napari_nodepredict.outcome.trained import TrainedModel
    from napari_nodepredict.slides.opening import open_slide
    from napari_nodepredict.workflow.cytology import diagnosis as workflow
    from napari_nodepredict.workflow.cytology.traced import Tracing

    if as_drawn and outlines is None:
        raise InputError("--as-drawn needs a file of outlines. Give one after the image.")
    if out:
        workflow.diagnosis_outputs(out, [image, outlines, model, recipe], overwrite)
    saved = (Recipe.load(recipe) if recipe else Recipe()).snake
    settings = saved.model_copy(update=snake.model_dump(exclude_unset=True) if snake else {})
    trained = TrainedModel.load(model) if model else None
    slide = open_slide(image, mpp, scene)
    print_cautions(slide, scene)
    rough = workflow.read_rough_outlines(outlines, slide) if outlines else None
    with progress_bar() as progress:
        if as_drawn and rough:
            tracings = [Tracing(outline) for outline in rough]
            found = workflow.diagnose_tracings(slide, tracings, preparation, trained, progress)
        else:
            found = workflow.diagnose_aspirate(
                slide,
                rough,
                preparation=preparation,
                settings=settings,
                model=trained,
                progress=progress,
            )
    if out:
        workflow.write_diagnosis(out, found, slide, Recipe(snake=settings), overwrite=overwrite)
    hint = "" if preparation or not found.verdict.withheld else " See --preparation."
    print(*_feature_lines(found), f"{found.headline}.", found.details + hint, sep="\n")
    print(f"{found.model} For research use only.")
    return 3 if found.verdict.withheld else 0


def _feature_lines(found: "AspirateDiagnosis") -> list[str]:
    if found.row is None:
        return []
    lines = [" " * 22 + "".join(f"{statistic:>11}" for statistic in CYTOLOGY_STATISTICS)]
    for feature in CYTOLOGY_FEATURES:
        values = (found.row[f"{feature}_{statistic}"] for statistic in CYTOLOGY_STATISTICS)
        lines.append(f"{feature:22}" + "".join(f"{value:11.4f}" for value in values))
    return [*lines, ""]
