"""Settings of the IHC scores."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from napari_nodepredict.settings import Section, Stage


class IhcSettings(Section):
    """The mean DAB optical density from which a nucleus is 1+, 2+ and 3+."""

    AFFECTS = Stage.SCORES

    # It picks the positive nuclei, from which the features come.
    weak_od: Annotated[float, Stage.FEATURES] = Field(
        0.2,
        ge=0,
        le=3,
        title="Positive (1+) from",
        description="A nucleus with this much DAB is positive. Raising it lowers percent positive.",
    )
    moderate_od: float = Field(
        0.4,
        ge=0,
        le=3,
        title="Moderate (2+) from",
        description="Raising it turns 2+ nuclei into 1+, and lowers the H-score.",
    )
    strong_od: float = Field(
        0.6,
        ge=0,
        le=3,
        title="Strong (3+) from",
        description="Raising it turns 3+ nuclei into 2+, and lowers the H-score.",
    )

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if not self.weak_od <= self.moderate_od <= self.strong_od:
            raise ValueError("The DAB thresholds must not fall from 1+ to 2+ to 3+.")
        return self
