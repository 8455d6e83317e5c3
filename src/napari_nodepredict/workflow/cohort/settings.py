"""Settings of a cohort run. How each slide is analysed is the recipe's matter."""

from pydantic import Field

from napari_nodepredict.settings import Settings


class CohortSettings(Settings):
    """Which slides are used, and how much of each."""

    exclude_markers: str = Field(
        "HER2",
        max_length=1000,
        title="Skip markers",
        description="Slides with these markers, separated by commas, are not used. HER2 stains "
        "membranes, not nuclei.",
    )
    mpp: float | None = Field(
        None,
        ge=0.01,
        le=20,
        title="Missing pixel size",
        description="In µm, for slides that have none in their file or in the case table.",
    )
    whole_slide: bool = Field(
        False,
        title="Whole slide",
        description="Analyse all tissue of each case's slide instead of its hotspot. It takes "
        "much longer, and its nuclei cannot be corrected.",
    )
