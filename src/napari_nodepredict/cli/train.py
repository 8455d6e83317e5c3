"""`nodepredict train`."""

from pathlib import Path

from cyclopts import Parameter

from napari_nodepredict.cli.options import Overwrite
from napari_nodepredict.cli.terminal import progress_bar
from napari_nodepredict.outcome.estimators.settings import ModelSettings
from napari_nodepredict.outcome.validation.settings import ValidationSettings
from napari_nodepredict.overwriting import Outputs
from napari_nodepredict.workflow.request import Request


@Parameter(name="*", group="Model")
class TrainingOptions(ValidationSettings, ModelSettings):
    """The classifier and the folds of its validation. One seed serves both."""


def train(
    table: Path,
    /,
    *,
    out: Path,
    target: str | None = None,
    features: str = "",
    clinical: str = "",
    patient: str | None = None,
    site: str | None = None,
    missing: str = "",
    real: str = "",
    overwrite: Overwrite = False,
    options: TrainingOptions | None = None,
) -> None:
    """Train a model on a case table, with nested validation, and save it.

    Parameters
    ----------
    table
        A case table. A cohort's features.csv also gives the model its recipe, for scoring slides.
    out
        The model file, such as model.json.
    target
        The column to predict. If not set, node_status or diagnosis.
    features
        Predictors, as in A,B: columns, or features such as circularity for all their statistics.
        If not set, the measured features and nothing else.
    clinical
        Numeric or categorical columns, as in A,B, for a clinical model that the features add to.
    patient
        The column that ties a patient's cases together, or none. If not set, any that does.
    site
        The column of hospitals, scanners or batches, or none. If not set, any that is named so.
    missing
        Numbers that stand for a missing value, as in 999 or tumour_size_mm=999.
    real
        Numbers that look like such codes and are not, as in age=99.
    """
    from napari_nodepredict.outcome.trained import TrainedModel
    from napari_nodepredict.report.outputs import outlook
    from napari_nodepredict.report.wording import RESEARCH_USE
    from napari_nodepredict.tables.files import read_table
    from napari_nodepredict.workflow.cohort.study import PLAN
    from napari_nodepredict.workflow.training import train_on_request

    columns = {"target": target, "features": features, "clinical": clinical, "patient": patient}
    columns |= {"site": site, "missing": missing, "real": real}
    request = Request(**dict(options or TrainingOptions()) | columns, permutations=0)
    rows = read_table(table)
    outputs = Outputs(TrainedModel.KIND, [out], [table, table.parent / PLAN], overwrite=overwrite)
    print(said := outlook(rows, request), flush=True)
    with progress_bar() as progress:
        model = train_on_request(rows, request, table, progress)
    with outputs:
        model.save(out)
    print(model.summary(), *(note for note in model.notes if note not in said), sep="\n")
    print("Whether it beats chance takes a permutation test: see nodepredict validate.")
    print(f"Model: {out}. {RESEARCH_USE}")
