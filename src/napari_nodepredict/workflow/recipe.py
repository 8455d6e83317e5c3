"""A recipe: every setting of an analysis, in one readable, versioned file."""

import hashlib
from typing import ClassVar

from pydantic import Field, field_validator

from napari_nodepredict.errors import InputError
from napari_nodepredict.features.ihc.settings import IhcSettings
from napari_nodepredict.features.settings import MeasureSettings
from napari_nodepredict.nuclei.snake.settings import SnakeSettings
from napari_nodepredict.nuclei.watershed.settings import WatershedSettings
from napari_nodepredict.settings import Settings, describe
from napari_nodepredict.stain.settings import (
    CHOOSE_A_STAIN,
    StainChoice,
    StainModel,
    checked_stain,
    is_ihc,
)
from napari_nodepredict.storage import Document
from napari_nodepredict.tissue.settings import HotspotSettings

ALGORITHMS = 1
"""Raise it when a change of code changes the features, so that older models refuse them."""


class Recipe(Document, Settings):
    """The settings from which the viewer, the command line and Python give the same numbers.

    Examples
    --------
    >>> recipe = Recipe(stain="he", watershed={"diameter_um": 10})
    >>> recipe.watershed.diameter_um
    10.0
    """

    KIND: ClassVar[str] = "recipe"

    stain: StainChoice | None = Field(
        None, title="Stain", description="'he', 'ihc' or a trained stain classifier."
    )
    resolution_um: float = Field(
        0.5,
        ge=0.1,
        le=2,
        title="Working pixel size",
        description="Slides are analysed at this pixel size, whatever the scan's, so that their "
        "features compare. Raising it is faster, and gives coarser outlines.",
    )
    hotspot: HotspotSettings = HotspotSettings()
    watershed: WatershedSettings = WatershedSettings()
    measure: MeasureSettings = MeasureSettings()
    ihc: IhcSettings = IhcSettings()
    snake: SnakeSettings = SnakeSettings()

    @field_validator("stain", mode="before")
    @classmethod
    def _known_preset(cls, stain: object) -> object:
        return checked_stain(stain) if isinstance(stain, str) else stain

    def chosen_stain(self) -> StainChoice:
        """The stain, which has no default."""
        if self.stain is None:
            raise InputError(CHOOSE_A_STAIN)
        return self.stain

    def with_stain(self, stain: StainChoice | None) -> "Recipe":
        """This recipe with another stain, if one is given."""
        return self if stain is None else self.model_copy(update={"stain": checked_stain(stain)})

    def measured_with(self, *, other_labels_mpp: float | None = None) -> str:
        """The settings that shape a case's histology features, as one line for its row.

        Give `other_labels_mpp`, their pixel size, for labels that our watershed did not make.
        """
        values: dict[str, object] = {"algorithms": ALGORITHMS, "stain": _stain_name(self.stain)}
        if other_labels_mpp is None:
            values["resolution_um"] = self.resolution_um
            sections = ["hotspot", "watershed", "measure"]
        else:
            values |= {"resolution_um": round(other_labels_mpp, 2), "watershed.method": "other"}
            sections = ["measure"]
        for section in sections:
            values |= {f"{section}.{name}": value for name, value in getattr(self, section)}
        if self.stain is not None and is_ihc(self.stain):
            # It picks the positive nuclei, from which the features come.
            values["ihc.weak_od"] = self.ihc.weak_od
        return describe(values)

    def segments_like(self, other: "Recipe") -> bool:
        """Whether both recipes find the same nuclei in a region."""
        deciding = ("stain", "resolution_um", "watershed")
        return all(getattr(self, name) == getattr(other, name) for name in deciding)


def _stain_name(stain: StainChoice | None) -> str | None:
    if isinstance(stain, StainModel):
        return f"trained {hashlib.sha256(stain.model_dump_json().encode()).hexdigest()[:8]}"
    return stain
