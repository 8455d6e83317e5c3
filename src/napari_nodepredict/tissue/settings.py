"""Settings of the hotspot search."""

from typing import Annotated

from pydantic import Field

from napari_nodepredict.settings import Place, Section, Stage


class HotspotSettings(Section):
    """How a slide's most stained window is chosen."""

    AFFECTS = Stage.REGION

    window_mm: Annotated[float, Place.MAIN] = Field(
        3.0,
        ge=0.1,
        le=8.0,
        title="Window",
        description="The side of the square that is analysed. A larger one holds more nuclei, "
        "and follows the densest spot less closely.",
    )
    lymphocyte_area_um2: float = Field(
        30.0,
        ge=0.0,
        le=100.0,
        title="Lymphocyte size",
        description="On H&E, where all nuclei are scored, those up to this area count only a tenth "
        "towards the hotspot. Raising it steers the window away from lymphoid aggregates.",
    )
