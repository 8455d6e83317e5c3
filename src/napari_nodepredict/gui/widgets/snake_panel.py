"""What the Snake and Diagnosis widgets share: an image, and the outlines that lie on it."""

from typing import Any

from napari.layers import Image, Layer, Shapes

from napari_nodepredict.gui import layers
from napari_nodepredict.gui.measurements import image_under
from napari_nodepredict.gui.panel import Panel
from napari_nodepredict.gui.widgets.snake_layer import ROLE


class OutlinesPanel(Panel):
    """Offers only the chosen image's outlines, so that two open cases are never mixed."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self.image = self.add_layer_choice("Image", Image, "The aspirate.")
        self.outlines = self.add_layer_choice(
            "Outlines",
            Shapes,
            "A Shapes layer with one outline per nucleus, above this image in the layer list.",
            prefer=ROLE,
            accept=lambda layer: layers.role_of(layer) in (None, ROLE) and self.is_on_image(layer),
        )
        self.listen(self.viewer.layers.events.reordered, self._layers_changed)
        self.image.changed.disconnect()
        self.image.changed.connect(self._layers_changed)

    def is_on_image(self, layer: Layer) -> bool:
        return layer.ndim == 2 and image_under(self.viewer, layer) is self.image.layer
