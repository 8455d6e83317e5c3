"""Settings of the nuclear segmentation."""

from typing import Literal

from pydantic import Field

from napari_nodepredict.settings import Settings


class WatershedSettings(Settings):
    """How stained pixels become nuclei."""

    method: Literal["refined", "plain"] = Field(
        "refined",
        title="Method",
        description="Refined follows each nucleus's edge and drops objects that have none. Plain "
        "is the method of Zarella 2015: a watershed on the stain classifier's pixels.",
    )
    diameter_um: float = Field(
        8.0,
        ge=4,
        le=16,
        title="Typical nucleus",
        description="The diameter of a typical nucleus. Raise it if large nuclei fall into pieces, "
        "lower it if small neighbours are joined.",
    )
    sensitivity: float = Field(
        0.5,
        ge=0,
        le=1,
        title="Sensitivity",
        description="Raise it to find paler nuclei, lower it if cytoplasm or stroma is outlined.",
    )
    min_area_um2: float = Field(
        4.25,
        ge=0,
        le=200,
        title="Smallest nucleus",
        description="Smaller objects are dropped. Raise it to leave out debris and fragments.",
    )
