import cv2
import numpy as np
import pytest

from napari_nodepredict.slides.slide import Slide


@pytest.fixture(scope="session")
def pyramid():
    """Make a two-level slide at 0.5 µm from an image."""

    def make(rgb):
        small = cv2.resize(rgb, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
        return Slide.from_arrays([rgb, small], mpp=0.5)

    return make


@pytest.fixture(scope="session")
def scatter():
    """Draw discs into a part of an image: as many as asked for, at random."""

    def draw(part, count, radius, colour, seed=0):
        limits = np.subtract(part.shape[1::-1], radius)
        for centre in np.random.default_rng(seed).integers(radius, limits, (count, 2)).tolist():
            cv2.circle(part, centre, radius, colour, -1, cv2.LINE_AA)

    return draw
