"""From a case table to its evidence, and from the evidence to files."""

from pathlib import Path
from typing import Any

import pandas as pd

from napari_nodepredict import __version__
from napari_nodepredict.errors import InputError, listed
from napari_nodepredict.outcome.cases.missing_codes import Codes
from napari_nodepredict.outcome.estimators.registry import options_of
from napari_nodepredict.outcome.evidence import Evidence, gather_evidence, with_descriptions
from napari_nodepredict.outcome.outside import score_outside
from napari_nodepredict.outcome.trained import TrainedModel
from napari_nodepredict.overwriting import Outputs, is_recorded
from napari_nodepredict.progress import Progress, silent, stage
from napari_nodepredict.report import wording
from napari_nodepredict.report.exhibits import prediction_table
from napari_nodepredict.report.html import write_report
from napari_nodepredict.report.methods import methods
from napari_nodepredict.storage import PathLike, write_json
from napari_nodepredict.tables.files import find_column, read_table, write_table
from napari_nodepredict.workflow.cohort.study import Study
from napari_nodepredict.workflow.request import Request
from napari_nodepredict.workflow.training import grouping_columns, requested_cases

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
    outputs = validation_outputs(Path(out), [path, request.saved_model], overwrite)
    evidence = examine(rows, request, path, stage(progress, 0, 0.85))
    with outputs:
        write_evidence(out, evidence, path or "", stage(progress, 0.85, 1))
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
    """Which cases a request would use, and how their outcomes, patients and sites are read."""
    cases = requested_cases(table, request)
    predictors = cases.predictors.shape[1]
    lines = [f"Cases: {len(cases)}. Left out: {len(cases.left_out)}. Predictors: {predictors}."]
    for outcome, name in enumerate(cases.class_names):
        texts = [text for text, read_as in cases.mapping.items() if read_as == name]
        lines.append(f"{sum(cases.outcome == outcome)} {name}: {listed(texts, 8)}")
    lines += [
        f"Patients: {cases.groups.max() + 1}. {cases.told_apart}",
        wording.sites_found(cases),
        *wording.remarks(cases),
    ]
    return "\n".join(lines)


def _examine_outside(table: pd.DataFrame, model: TrainedModel, request: Request) -> Evidence:
    fixed = ("features", "clinical", "harmonise_colour", "compare", "paper_scoring")
    if asked := [name for name in fixed if getattr(request, name)]:
        raise InputError(f"A saved model is scored as it is, so leave out: {', '.join(asked)}.")
    target = find_column(table, request.target or model.target)
    codes = Codes(missing=request.missing, real=request.real)
    columns = grouping_columns(table, request)
    return score_outside(
        model, table, target, codes=codes, permutations=request.permutations, **columns
    )


def write_evidence(
    out: PathLike, evidence: Evidence, table: PathLike = "", progress: Progress = silent
) -> None:
    """Write report.html, metrics.json, predictions.csv and figures/ into the folder `out`."""
    out, source = Path(out), Path(table).name
    with validation_outputs(out, [Path(table) if table else None], overwrite=False):
        write_report(
            out / REPORT, evidence, source=source, figure_folder=out / FIGURES, progress=progress
        )
        write_table(out / PREDICTIONS, prediction_table(evidence))
        write_json(out / METRICS, summarize_evidence(evidence) | {"table": source})


def validation_outputs(out: Path, inputs: list[Path | None], overwrite: bool) -> Outputs:
    """The files that a validation would write into `out`, checked."""
    files = [out / name for name in (REPORT, PREDICTIONS, METRICS)]
    files += filter(is_recorded, sorted((out / FIGURES).glob("*.*")))
    return Outputs("validation", files, inputs, overwrite=overwrite)


def summarize_evidence(evidence: Evidence) -> dict[str, Any]:
    """The content of metrics.json. `better_than_chance` is None without a permutation test."""
    cases, test, paper = evidence.cases, evidence.permutation, evidence.paper
    added = evidence.image_adds
    return {
        **evidence.validation.metrics.flat(),
        "better_than_chance": test and test.better_than_chance,
        "permutation_test": test
        and {
            "p_value": test.p_value,
            "first_look_p_value": test.first_look,
            "shuffles": len(test.shuffled),
            "planned": test.planned,
        },
        "patients_told_apart": cases.told_apart,
        "patients_needed": evidence.patients_needed,
        "sites": _summarize_sites(evidence),
        "image_adds": added and added.model_dump(),
        "answer": wording.headline(evidence),
        "target": cases.target,
        "classes": cases.class_names,
        "model": {"model": evidence.model.model, **options_of(evidence.model)},
        "harmonise_colour": evidence.model.harmonise_colour,
        "validation": {
            "description": wording.scheme(evidence),
            **(evidence.settings.model_dump() if evidence.settings else {}),
        },
        "predictors": list(cases.predictors.columns),
        "measured_with": cases.measured_with,
        "left_out": [{"case": case, "reason": reason} for case, reason in cases.left_out],
        "notes": cases.remarks,
        "comparison": [
            {"model": each.model.model, "predictors": each.predictors}
            | each.validation.metrics.flat()
            for each in evidence.contenders[1:]
        ],
        "paper_scoring": paper and {way: found._asdict() for way, found in vars(paper).items()},
        "methods": methods(evidence),
        "notice": wording.RESEARCH_USE,
        "version": __version__,
    }


def _summarize_sites(evidence: Evidence) -> dict[str, Any] | None:
    sites, effects = evidence.cases.sites, evidence.site_effects
    if sites is None or effects is None:
        return None
    return {
        "columns": sites.columns,
        "held_out": evidence.holds_sites_out,
        "auc_of_site_alone": effects.auc.value,
        "variance_between_sites": effects.features["share"].to_dict(),
    }
