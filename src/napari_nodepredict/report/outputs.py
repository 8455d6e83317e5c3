"""From a case table to its evidence, and from the evidence to files."""

from pathlib import Path
from typing import Any

import pandas as pd

from napari_nodepredict import __version__
from napari_nodepredict.errors import InputError, listed
from napari_nodepredict.outcome.estimators.registry import options_of
from napari_nodepredict.outcome.evidence import (
    Evidence,
    estimate_evidence_seconds,
    gather_evidence,
    with_descriptions,
)
from napari_nodepredict.outcome.outside import score_outside
from napari_nodepredict.outcome.trained import TrainedModel
from napari_nodepredict.outcome.validation.permutation import duration
from napari_nodepredict.overwriting import Outputs, is_recorded
from napari_nodepredict.progress import Progress, silent, stage
from napari_nodepredict.report import wording
from napari_nodepredict.report.exhibits import prediction_table
from napari_nodepredict.report.html import write_report
from napari_nodepredict.storage import PathLike, write_json
from napari_nodepredict.tables.files import find_column, read_table, write_table
from napari_nodepredict.workflow.cohort.study import Study
from napari_nodepredict.workflow.request import Request
from napari_nodepredict.workflow.training import requested_cases

REPORT, PREDICTIONS, METRICS, FIGURES = "report.html", "predictions.csv", "metrics.json", "figures"


def validate_table(
    table: PathLike | pd.DataFrame,
    out: PathLike,
    *,
    overwrite: bool = False,
    progress: Progress = silent,
    **options: Any,
) -> Evidence:
    """Do what `nodepredict validate` does.

    Parameters
    ----------
    table
        A case table, or its file.
    out
        The folder for report.html, metrics.json, predictions.csv and the figures.
    overwrite
        Replace files there that are not an earlier validation's, or have been edited.
    progress
        Called often. It cancels by raising.
    **options
        The command's options, such as ``target="node_status"``, ``model="logistic"`` or
        ``clinical=["grade"]``.
    """
    request = Request(**options)
    path = None if isinstance(table, pd.DataFrame) else Path(table)
    rows = table if path is None else read_table(path)
    outputs = _outputs(Path(out), [path, request.saved_model], overwrite)
    evidence = examine(rows, request, path, stage(progress, 0, 0.85))
    with outputs:
        write_evidence(out, evidence, path.name if path else "", stage(progress, 0.85, 1))
    return evidence


def examine(
    table: pd.DataFrame, request: Request, path: Path | None = None, progress: Progress = silent
) -> Evidence:
    """Answer a request. The cases' distributions are looked for beside the table's `path`."""
    describe = [find_column(table, name) for name in request.describe]
    study = Study.beside(path) if path else None
    quantiles = study.quantiles() if study else None
    if request.saved_model is None:
        evidence = gather_evidence(requested_cases(table, request), *request.parts(), progress)
    else:
        evidence = _examine_outside(table, TrainedModel.load(request.saved_model), request)
    return with_descriptions(evidence, quantiles, describe)


def outlook(table: pd.DataFrame, request: Request) -> str:
    """Which cases a request would use, how their outcomes are read, and how long it would take."""
    cases = requested_cases(table, request)
    seconds = estimate_evidence_seconds(cases, *request.parts())
    lines = [
        f"Cases: {len(cases)}. Left out: {len(cases.left_out)}. "
        f"Predictors: {cases.predictors.shape[1]}. Time: about {duration(seconds)}."
    ]
    for outcome, name in enumerate(cases.class_names):
        texts = [text for text, read_as in cases.mapping.items() if read_as == name]
        lines.append(f"{sum(cases.outcome == outcome)} {name}: {listed(texts, 8)}")
    return "\n".join([*lines, *cases.notes])


def _examine_outside(table: pd.DataFrame, model: TrainedModel, request: Request) -> Evidence:
    fixed = ("features", "clinical", "site", "compare", "paper_scoring")
    if asked := [name for name in fixed if getattr(request, name)]:
        raise InputError(f"A saved model is scored as it is, so leave out: {', '.join(asked)}.")
    target = find_column(table, request.target or model.target)
    patient = request.patient and find_column(table, request.patient)
    return score_outside(model, table, target, patient=patient, permutations=request.permutations)


def write_evidence(
    out: PathLike, evidence: Evidence, source: str = "", progress: Progress = silent
) -> None:
    """Write report.html, metrics.json, predictions.csv and figures/ into the folder `out`."""
    out = Path(out)
    with _outputs(out, [], overwrite=False):
        write_report(
            out / REPORT, evidence, source=source, figure_folder=out / FIGURES, progress=progress
        )
        write_table(out / PREDICTIONS, prediction_table(evidence))
        write_json(out / METRICS, summarize_evidence(evidence) | {"table": source})


def _outputs(out: Path, inputs: list[Path | None], overwrite: bool) -> Outputs:
    files = [out / name for name in (REPORT, PREDICTIONS, METRICS)]
    files += filter(is_recorded, sorted((out / FIGURES).glob("*.*")))
    return Outputs("validation", files, inputs, overwrite=overwrite)


def summarize_evidence(evidence: Evidence) -> dict[str, Any]:
    """The content of metrics.json. `better_than_chance` is None without a permutation test."""
    cases, test, paper = evidence.cases, evidence.permutation, evidence.paper
    return {
        **evidence.validation.metrics.flat(),
        "better_than_chance": test and test.better_than_chance,
        "permutation_test": test
        and {"p_value": test.p_value, "shuffles": len(test.shuffled), "planned": test.planned},
        "answer": wording.headline(evidence),
        "target": cases.target,
        "classes": cases.class_names,
        "model": {"model": evidence.model.model, **options_of(evidence.model)},
        "validation": {
            "description": wording.scheme(evidence),
            **(evidence.settings.model_dump() if evidence.settings else {}),
        },
        "predictors": list(cases.predictors.columns),
        "measured_with": cases.measured_with,
        "left_out": [{"case": case, "reason": reason} for case, reason in cases.left_out],
        "notes": cases.notes,
        "comparison": [
            {"model": each.model.model, "predictors": each.predictors}
            | each.validation.metrics.flat()
            for each in evidence.contenders[1:]
        ],
        "paper_scoring": paper and {way: found._asdict() for way, found in vars(paper).items()},
        "methods": wording.methods(evidence),
        "notice": wording.RESEARCH_USE,
        "version": __version__,
    }
