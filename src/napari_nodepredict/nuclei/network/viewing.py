"""The network's view of a slide: fixed tiles of it, in standard colours.

The tiles are anchored to the slide, so a nucleus is the same through whichever box it is seen.
"""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from itertools import product
from typing import Generic, TypeVar
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from napari_nodepredict.arrays import Array
from napari_nodepredict.nuclei.network.runtime import CELL, NETWORK_MPP, STRIDE, Maps, Network
from napari_nodepredict.slides.slide import Slide
from napari_nodepredict.stain.sampling import sample_slide
from napari_nodepredict.stain.standard import standard_colours
from napari_nodepredict.tiling import Box

SIDE = 512
MARGIN = 32

_FAINTEST = 18
"""By how many grey levels even the palest nucleus stands out from its surroundings."""

Value = TypeVar("Value")


class Recent(Generic[Value]):
    """The last results for each slide. Threads that want the same one work it out once."""

    def __init__(self, count: int) -> None:
        self._count, self._lock = count, threading.Lock()
        self._slides: WeakKeyDictionary[Slide, OrderedDict[Hashable, _Entry[Value]]]
        self._slides = WeakKeyDictionary()

    def get(self, slide: Slide, key: Hashable, make: Callable[[], Value]) -> Value:
        with self._lock:
            known = self._slides.setdefault(slide, OrderedDict())
            entry = known.setdefault(key, _Entry())
            known.move_to_end(key)
            # Other slides give way first, so that memory does not grow with the open ones.
            while sum(map(len, self._slides.values())) > self._count:
                others = (x for x in self._slides.values() if x and x is not known)
                next(others, known).popitem(last=False)
        with entry.lock:
            if not entry.value:
                entry.value.append(make())
        return entry.value[0]


class _Entry(Generic[Value]):
    def __init__(self) -> None:
        self.lock, self.value = threading.Lock(), list[Value]()


_maps = Recent[tuple[Box, Maps]](24)


class NetworkView:
    """Boxes here are in the network's own pixels."""

    def __init__(self, slide: Slide, is_ihc: bool, network: Network) -> None:
        self.slide, self.view = slide, slide.at(NETWORK_MPP)
        self.is_ihc, self.key = is_ihc, (network.sha256, is_ihc)
        self._network, self._standard = network, standard_colours(slide, is_ihc)
        self._orientation = sample_slide(slide).orientation
        # The grid starts at the corner that the network sees as the top left one.
        self._corner = np.where(self._orientation[:2], self.view.shape[:2], 0)

    def tile_of(self, points: Array) -> Array:
        """The corner of the tile that holds each (row, column) pixel."""
        return (points - self._corner) // SIDE * SIDE + self._corner

    def tile_at(self, corner: Array) -> Box:
        return Box(*corner.tolist(), *(corner + SIDE).tolist()).clipped(Box.of(self.view.shape))

    def tiles(self, box: Box) -> list[Box]:
        """The whole tiles that meet a box."""
        if not (box := box.clipped(Box.of(self.view.shape))).area:
            return []
        top, left = self.tile_of(np.array(box[:2])).tolist()
        corners = product(range(top, box.bottom, SIDE), range(left, box.right, SIDE))
        return [self.tile_at(np.array(corner)) for corner in corners]

    def maps(self, tile: Box) -> tuple[Box, Maps]:
        """The maps of a tile and its margin, less any bare glass, and the box that they fill."""
        return _maps.get(self.slide, (*self.key, tile), lambda: self._forward(tile))

    def _forward(self, tile: Box) -> tuple[Box, Maps]:
        seen, turn = tile.grown(MARGIN).clipped(Box.of(self.view.shape)), self._orientation
        rgb = self._standard(turn.apply(self.view.read(seen)))
        part = _stained_part(rgb)
        found = self._network.forward(rgb[part.slices], features=True)

        def undone(channels: Array, step: int = 1) -> Array:
            image = turn.undo(np.moveaxis(channels, 0, -1))
            # Mirrored, a last cell that is mostly past the image's edge would come first.
            is_spare = np.multiply(image.shape[:2], step) - size > step / 2
            spare = (is_spare & turn[:2]).astype(int)
            image = np.pad(
                image[spare[0] :, spare[1] :], [(0, spare[0]), (0, spare[1]), (0, 0)], "edge"
            )
            return np.ascontiguousarray(np.moveaxis(image, -1, 0))

        first, size = np.array([part[:2], part.shape])[:, :: -1 if turn.swaps else 1]
        first = np.where(turn[:2], seen.shape - first - size, first) + seen[:2]
        assert found.features is not None
        maps = Maps(
            undone(found.pixels[:2]), undone(found.classes, CELL), undone(found.features, CELL)
        )
        return Box(*first.tolist(), *(first + size).tolist()), maps


def _stained_part(rgb: Array) -> Box:
    grey = cv2.blur(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), (4, 4))[::4, ::4]
    contrast = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))
    left, top, width, height = cv2.boundingRect((contrast > _FAINTEST).view(np.uint8))
    box = Box(
        4 * top // STRIDE * STRIDE,
        4 * left // STRIDE * STRIDE,
        4 * (top + height),
        4 * (left + width),
    )
    return box.grown(MARGIN).clipped(Box.of(rgb.shape))
