"""The open images, and which of them a layer lies on."""

from napari.components import ViewerModel
from napari.layers import Image, Layer

from napari_nodepredict.gui.layers import adapter
from napari_nodepredict.gui.layers.notes import is_helper, notes


def images(viewer: ViewerModel) -> list[Image]:
    """The slides and images from the bottom up, without our maps."""
    return [x for x in viewer.layers if isinstance(x, Image) and not is_helper(x)]


def image_under(viewer: ViewerModel, layer: Layer) -> Image | None:
    """The image that a layer was made from or, for the user's own, the nearest one below it."""
    if (chosen := adapter.with_id(viewer, notes(layer).chosen_image)) is not None:
        return chosen
    if notes(layer).source_image:
        return adapter.source_of(viewer, layer)
    listed, is_image = list(viewer.layers), set(images(viewer)).__contains__
    place = listed.index(layer) if layer in listed else 0
    nearest_first = list(filter(is_image, [*reversed(listed[:place]), *listed[place:]]))
    shape = getattr(layer.data, "shape", None)
    alike = [image for image in nearest_first if image.data.shape[:2] == shape]
    return next(iter(alike or nearest_first), None)


def choose_image(layer: Layer, image: Image) -> None:
    """Overrule `image_under`."""
    notes(layer).chosen_image = adapter.id_of(image)
    adapter.announce(layer)
