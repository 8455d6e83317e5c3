"""The choice of stain: a preset, or a classifier trained on marked examples."""

from typing import ClassVar, Literal

from pydantic import Field, FiniteFloat

from napari_nodepredict.storage import Document

BACKGROUND, NUCLEUS, POSITIVE = 0, 1, 2
CLASS_NAMES = ("background", "nucleus", "positive")

Preset = Literal["he", "ihc"]


class StainModel(Document):
    """A linear SVM in HSV's cylinder. A colour belongs to the class whose plane scores it highest.

    `planes` has a row for background, nucleus and, for IHC, positive nucleus: the weights of
    s·cos h, s·sin h and v, then the offset.
    """

    KIND: ClassVar[str] = "stain classifier"

    planes: tuple[tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat], ...] = Field(
        min_length=2, max_length=3
    )


StainChoice = Preset | StainModel


def is_ihc(choice: StainChoice) -> bool:
    """Whether the choice tells positive nuclei from negative ones."""
    return len(choice.planes) == 3 if isinstance(choice, StainModel) else choice == "ihc"
