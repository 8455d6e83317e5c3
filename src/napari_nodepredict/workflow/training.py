"""The cases that a request means, and training on them, for the command and the widget alike."""

from pathlib import Path
from typing import Any

import pandas as pd

from napari_nodepredict.columns import DIAGNOSIS, NODE_STATUS
from napari_nodepredict.errors import InputError
from napari_nodepredict.outcome.cases.choices import NONE
from napari_nodepredict.outcome.cases.predictors import statistics_of
from napari_nodepredict.outcome.cases.record import Cases
from napari_nodepredict.outcome.cases.selection import select_cases
from napari_nodepredict.outcome.trained import TrainedModel
from napari_nodepredict.outcome.training import train_model
from napari_nodepredict.progress import Progress, silent
from napari_nodepredict.tables.files import find_column
from napari_nodepredict.tables.layout import column_name
from napari_nodepredict.workflow.prediction import remember_study
from napari_nodepredict.workflow.request import Request


def train_on_request(
    table: pd.DataFrame, request: Request, path: Path, progress: Progress = silent
) -> TrainedModel:
    """Train on the table that was read from `path`, and keep the recipe of a study there."""
    settings, validation, _ = request.parts()
    model = train_model(requested_cases(table, request), settings, progress, validation=validation)
    return remember_study(model, path)


def requested_cases(table: pd.DataFrame, request: Request) -> Cases:
    """The cases of a request whose column names are as the user typed them."""

    def predictor(typed: str) -> str:
        feature = column_name(typed)
        return feature if statistics_of(table, feature) else find_column(table, typed)

    return select_cases(
        table,
        find_column(table, request.target or default_target(table)),
        features=list(map(predictor, request.features)),
        clinical=list(map(predictor, request.clinical)),
        **grouping_columns(table, request),
        missing=request.missing,
        real=request.real,
    )


def grouping_columns(table: pd.DataFrame, request: Request) -> dict[str, Any]:
    """The `patient` and the `site` that a request names."""

    def column(typed: str) -> str:
        return NONE if typed.strip().casefold() == NONE else find_column(table, typed)

    return {
        "patient": column(request.patient) if request.patient else None,
        "site": list(map(column, request.site.split(","))) if request.site else [],
    }


def default_target(table: pd.DataFrame) -> str:
    for name in (NODE_STATUS, DIAGNOSIS):
        if name in table:
            return name
    raise InputError(f"The table has no {NODE_STATUS} or {DIAGNOSIS}. Name the target column.")
