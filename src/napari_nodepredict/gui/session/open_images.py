"""Which of the open images the user works on, and which one a layer lies on."""

import itertools
import weakref
from typing import Any

from napari.layers import Image, Layer

from napari_nodepredict.gui.layers import adapter, roles

_clock = itertools.count()
_last_used: weakref.WeakKeyDictionary[Image, int] = weakref.WeakKeyDictionary()
_put_away: weakref.WeakSet[Layer] = weakref.WeakSet()
_chosen: weakref.WeakKeyDictionary[Layer, weakref.ref[Image]] = weakref.WeakKeyDictionary()


def images(viewer: Any) -> list[Image]:
    """The slides and images from the bottom up, without our maps."""
    return [x for x in viewer.layers if isinstance(x, Image) and not adapter.is_helper(x)]


def image_in_use(viewer: Any) -> Image | None:
    """The image that was selected last, itself or through a result, or else the top one."""
    listed, active = images(viewer), viewer.layers.selection.active
    is_chosen = active is not None and not adapter.is_helper(active)
    if is_chosen and (selected := adapter.source_of(viewer, active) or active) in listed:
        _last_used[selected] = next(_clock)
    return max(reversed(listed), key=lambda image: _last_used.get(image, -1), default=None)


def show_only(viewer: Any, image: Image) -> None:
    """Slides lie on top of each other, so hide the others and what is on them, until their turn."""
    owners = {x: x if x in images(viewer) else image_under(viewer, x) for x in viewer.layers}
    if not image.visible:  # It may have been hidden before the analysis was saved.
        _put_away.update(adapter.results_of(viewer, image, roles.NUCLEI))
    for layer, owner in owners.items():
        if owner is image and (layer is image or layer in _put_away):
            _put_away.discard(layer)
            if not layer.visible:  # Setting it anew would read the view again.
                layer.visible = True
    others = [x for x, owner in owners.items() if owner not in (image, None) and x.visible]
    _put_away.update(others)
    for layer in others:
        layer.visible = False
    viewer.layers.selection.active = image
    shape = image.level_shapes[0][-2:]
    adapter.go_to(viewer, image, shape / 2, span=max(shape))


def image_under(viewer: Any, layer: Layer) -> Image | None:
    """The image that a layer was made from or, for the user's own, the nearest one below it."""
    if (chosen := _chosen.get(layer)) and chosen() in viewer.layers:
        return chosen()
    if layer.metadata.get(adapter.SOURCE):
        return adapter.source_of(viewer, layer)
    listed, is_image = list(viewer.layers), set(images(viewer)).__contains__
    place = listed.index(layer) if layer in listed else 0
    nearest_first = list(filter(is_image, [*reversed(listed[:place]), *listed[place:]]))
    shape = getattr(layer.data, "shape", None)
    alike = [image for image in nearest_first if image.data.shape[:2] == shape]
    return next(iter(alike or nearest_first), None)


def choose_image(layer: Layer, image: Image) -> None:
    """Overrule `image_under`."""
    _chosen[layer] = weakref.ref(image)
    adapter.announce(layer)
