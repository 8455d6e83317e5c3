"""Training as the command and the widget ask for it, with the columns that validation would use."""

from pathlib import Path

import pandas as pd

from napari_nodepredict.models.trained import TrainedModel, train_model
from napari_nodepredict.progress import Progress, silent
from napari_nodepredict.report.outputs import requested_cases
from napari_nodepredict.report.request import Request
from napari_nodepredict.workflow.prediction import remember_study


def train_on_request(
    table: pd.DataFrame, request: Request, path: Path, progress: Progress = silent
) -> TrainedModel:
    """Train on the table that was read from `path`, and keep the recipe of a study there."""
    settings, validation, _ = request.parts()
    model = train_model(requested_cases(table, request), settings, progress, validation=validation)
    return remember_study(model, path)
