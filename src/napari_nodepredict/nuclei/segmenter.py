"""What every way of finding nuclei takes and gives."""

from abc import abstractmethod
from typing import TYPE_CHECKING, NamedTuple

from napari_nodepredict.progress import Progress, silent
from napari_nodepredict.settings import Section, Stage

if TYPE_CHECKING:
    import pandas as pd

    from napari_nodepredict.arrays import Labels
    from napari_nodepredict.slides.slide import SlideView
    from napari_nodepredict.stain.adapt import SlideStain
    from napari_nodepredict.tiling import Box

MAX_NUCLEUS_UM = 40.0
"""No nucleus is wider or taller than this."""

OUTLINE = "outline_"
"""Before a name of `geometry.shape.POWERS`: that measure in µm, of an outline finer than labels."""


class Nuclei(NamedTuple):
    """A box's nuclei, numbered from 1, and what only their segmenter knows of them."""

    labels: "Labels"
    table: "pd.DataFrame | None" = None
    """Columns for the table of nuclei, indexed by `Runs.identities`.

    A row thus follows its nucleus through any renumbering, and lapses once the nucleus is edited.
    """


class Segmenter(Section):
    """A section of the recipe that finds nuclei. Its heavy imports wait until it runs.

    A field of `Recipe` that holds one offers it everywhere, under that field's name.
    """

    AFFECTS = Stage.NUCLEI

    @abstractmethod
    def segment(
        self, view: "SlideView", box: "Box", stain: "SlideStain", progress: Progress = silent
    ) -> Nuclei:
        """The nuclei in a box of a slide.

        The box's surroundings are read too, so a nucleus has the same pixels through whichever
        box it is seen. Nuclei that cross the box's edge are cut there.
        """
