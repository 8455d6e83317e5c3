"""The watershed as a segmenter, and its settings."""

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from napari_nodepredict.nuclei.segmenter import Nuclei, Segmenter, Wanted, everywhere
from napari_nodepredict.progress import Progress, silent
from napari_nodepredict.settings import Place

if TYPE_CHECKING:
    from napari_nodepredict.slides.slide import SlideView
    from napari_nodepredict.stain.adapt import SlideStain
    from napari_nodepredict.tiling import Box

MAX_OFFSET_UM = 1.0


class WatershedSettings(Segmenter):
    """How stained pixels become nuclei."""

    method: Literal["refined", "plain"] = Field(
        "refined",
        title="Method",
        description="Refined follows each nucleus's edge and drops objects that have none. Plain "
        "is the method of Zarella 2015: a watershed on the stain classifier's pixels.",
    )
    diameter_um: Annotated[float, Place.MAIN] = Field(
        8.0,
        ge=5,
        le=14,
        title="Typical nucleus",
        description="The diameter of a typical nucleus. Raise it if large nuclei fall into pieces, "
        "lower it if small neighbours are joined.",
    )
    sensitivity: Annotated[float, Place.MAIN] = Field(
        0.5,
        ge=0,
        le=1,
        title="Sensitivity",
        description="Raise it to find paler nuclei, lower it if cytoplasm or stroma is outlined. "
        "The plain method does not use it.",
    )
    outline_offset_um: float = Field(
        0.0,
        ge=-MAX_OFFSET_UM,
        le=MAX_OFFSET_UM,
        title="Outline offset",
        description="Raise it to draw outlines outside the stain's edge, lower it to draw them "
        "inside. The plain method does not use it.",
    )
    min_area_um2: float = Field(
        4.25,
        ge=0,
        le=200,
        title="Smallest nucleus",
        description="Smaller objects are dropped. Raise it to leave out debris and fragments.",
    )

    def segment(
        self,
        view: "SlideView",
        box: "Box",
        stain: "SlideStain",
        progress: Progress = silent,
        wanted: Wanted = everywhere,
    ) -> Nuclei:
        from napari_nodepredict.nuclei.watershed.segment import segment_box

        return Nuclei(segment_box(view, box, stain, self, progress, wanted))
