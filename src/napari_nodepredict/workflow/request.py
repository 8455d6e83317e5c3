"""All that can be asked of a validation, for the command line, the widget and Python alike."""

from pathlib import Path
from typing import TypeVar

from pydantic import Field, field_validator

from napari_nodepredict.outcome.estimators.settings import ModelSettings
from napari_nodepredict.outcome.validation.settings import EvidenceSettings, ValidationSettings
from napari_nodepredict.settings import Settings

Part = TypeVar("Part", bound=Settings)


class ColumnChoice(Settings):
    """The part that each column of the case table plays. Lists may be given as 'a,b'."""

    target: str | None = Field(
        None,
        title="Outcome",
        description="The column to predict. If not set, node_status or diagnosis.",
    )
    features: tuple[str, ...] = Field(
        (),
        title="Features",
        description="Predictors, as in A,B: columns, or features such as circularity for all "
        "their statistics. If not set, the measured features and nothing else.",
    )
    clinical: tuple[str, ...] = Field(
        (),
        title="Clinical columns",
        description="More predictors, numeric or categorical, as in A,B. The features alone and "
        "these alone are then validated too.",
    )
    patient: str | None = Field(
        None,
        title="Patient",
        description="The column that ties a patient's cases together. If not set, patient or case.",
    )
    site: str | None = Field(
        None,
        title="Site to leave out",
        description="A column such as site or scanner. Its values replace the folds.",
    )
    describe: tuple[str, ...] = Field(
        (),
        title="Tabulate by call",
        description="Columns to tabulate by call, beside the grade and the markers, as in A,B.",
    )

    @field_validator("features", "clinical", "describe", mode="before")
    @classmethod
    def _split_at_commas(cls, names: str | tuple[str, ...]) -> list[str]:
        text = names if isinstance(names, str) else ",".join(names)
        return [name.strip() for name in text.split(",") if name.strip()]


class Request(EvidenceSettings, ValidationSettings, ModelSettings, ColumnChoice):
    """The columns, the model, the folds and the extras. One seed serves them all."""

    saved_model: Path | None = Field(
        None,
        title="Saved model",
        description="Score this model, unchanged, on the table as an outside cohort.",
    )

    def parts(self) -> tuple[ModelSettings, ValidationSettings, EvidenceSettings]:
        part = self._part
        return part(ModelSettings), part(ValidationSettings), part(EvidenceSettings)

    def _part(self, kind: type[Part]) -> Part:
        return kind(**{name: getattr(self, name) for name in kind.model_fields})
