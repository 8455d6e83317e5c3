"""Settings of the nested validation and of the evidence that is built on it."""

from typing import Literal

from pydantic import Field

from napari_nodepredict.settings import Settings


class ValidationSettings(Settings):
    """How cases are held out, and how sure a model must be to make a call."""

    scheme: Literal["k-fold", "leave-one-out"] = Field(
        "k-fold",
        title="Scheme",
        description="Hold out a share of the patients at a time, or one patient at a time (slow).",
    )
    folds: int = Field(
        5,
        ge=2,
        le=50,
        title="Folds",
        description="More folds train each model on more of the patients, and take longer.",
    )
    repeats: int = Field(
        1,
        ge=1,
        le=100,
        title="Repeats",
        description="More repeats of the k-fold split average out the luck of one split.",
    )
    certainty_percent: float = Field(
        70,
        ge=50,
        le=99,
        title="Certainty for a call",
        description="The calibrated probability that a call needs. Raising it calls fewer cases.",
    )
    seed: int = Field(
        0, ge=0, le=2**31 - 1, title="Seed", description="Another seed gives other folds."
    )
