"""A stain choice adapted to one slide."""

from dataclasses import dataclass

import numpy as np

from napari_nodepredict.arrays import Array, Floats, Rgb
from napari_nodepredict.slides.slide import Slide
from napari_nodepredict.stain.hsv import class_scores, hsv_cylinder
from napari_nodepredict.stain.lookup import look_up, table_colours
from napari_nodepredict.stain.settings import StainChoice, StainModel, is_ihc


@dataclass(frozen=True, eq=False)
class SlideStain:
    """A stain choice adapted to one slide."""

    choice: StainChoice
    white: Floats
    class_table: Array
    score_table: Array

    @property
    def is_ihc(self) -> bool:
        return is_ihc(self.choice)

    def classify(self, rgb: Rgb) -> Array:
        """0 for background, 1 for nucleus and 2 for positive nucleus."""
        return look_up(self.class_table, rgb)

    def score(self, rgb: Rgb) -> Array:
        """How much each pixel looks like a nucleus, from 0 to 255."""
        return look_up(self.score_table, rgb)

    def dab(self, rgb: Rgb) -> Floats:
        """The optical density of DAB in each pixel."""
        return _dab(rgb, self.white)


def _dab(rgb: Array, white: Floats) -> Floats:
    density = np.log10((white + 1) / (rgb + np.float32(1)))
    return np.maximum(density @ np.array([-0.7, 0.1, 1.4], np.float32), 0)


def adapt_stain(choice: StainChoice, slide: Slide) -> SlideStain:
    """Adapt to a slide."""
    sample = slide.overview(512).reshape(-1, 3)
    white = np.maximum(np.percentile(sample, 95, axis=0), 200).astype(np.float32)
    colours = table_colours()
    if isinstance(choice, StainModel):
        classes = class_scores(choice, hsv_cylinder(colours)).argmax(0)
        score = classes > 0
    else:
        score = (white[0] - colours[:, 0]) / 160
        classes = (score > (0.5 if choice == "he" else 0.2)).astype(np.uint8)
        if choice == "ihc":
            classes[_dab(colours, white) > 0.2] = 2
    score = np.clip(score * 160, 0, 255)
    return SlideStain(choice, white, classes.astype(np.uint8), score.astype(np.uint8))
