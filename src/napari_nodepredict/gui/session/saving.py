"""From a viewer's layers to a saved analysis, and back."""

import uuid
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from napari.layers import Image, Labels, Layer
from napari.utils.colormaps import AVAILABLE_COLORMAPS, DirectLabelColormap
from qtpy.QtWidgets import QFileDialog, QWidget

from napari_nodepredict.errors import USER_ERRORS, InputError
from napari_nodepredict.gui.layers import adapter, roles
from napari_nodepredict.gui.layers.nuclei import nuclei_colours
from napari_nodepredict.gui.layers.slide import slide_layer
from napari_nodepredict.gui.session.measurements import live_measurement
from napari_nodepredict.gui.session.viewer_recipe import recipe_of
from napari_nodepredict.slides.opening import open_slide
from napari_nodepredict.slides.slide import Slide
from napari_nodepredict.tiling import MAX_REGION_PIXELS
from napari_nodepredict.workflow.saved.analysis import SavedAnalysis, SavedLayer
from napari_nodepredict.workflow.saved.values import is_storable

# Only these are ever set from a file. napari takes the first group when it makes a layer.
_COMMON = ("name", "visible", "opacity", "blending", "scale", "translate", "rotate", "shear")
_OPTIONS = {
    "image": ("rgb", "contrast_limits", "gamma"),
    "labels": ("features",),
    "shapes": ("features", "ndim", "shape_type", "edge_color", "face_color", "edge_width"),
    "points": ("features", "ndim", "size", "face_color", "border_color"),
}
_CONVERTED = ("affine", "units", "metadata", "colormap")
_SET_AFTERWARDS = ("contour", "current_edge_color", "current_face_color", "current_edge_width")


def snapshot(viewer: Any) -> tuple[SavedAnalysis, list[str]]:
    """A copy of the analysis that a thread can save, and the names of layers that do not fit.

    Previews and maps are passed over, since their widgets make them again.
    """
    saved, left_out = [], []
    for layer in viewer.layers:
        if adapter.is_helper(layer):
            continue
        kind: Any = type(layer).__name__.lower()
        if kind in _OPTIONS and (data := _data(layer)) is not None:
            saved.append(SavedLayer(data, _options(layer, kind), kind))
        else:
            left_out.append(layer.name)
    return SavedAnalysis(recipe_of(viewer).value, saved), left_out


def _data(layer: Layer) -> Any:
    if isinstance(layer.data, list):
        return [np.array(points) for points in layer.data]
    if isinstance(layer, Image) and (slide := _slide_file(layer)):
        return slide
    pixels = layer.data[0] if getattr(layer, "multiscale", False) else layer.data
    fits = np.prod(pixels.shape[: layer.ndim]) <= MAX_REGION_PIXELS
    if isinstance(layer, Image) and not fits and not adapter.role_of(layer):
        raise InputError(
            f"'{layer.name}' is too large to store, and is in no slide file. "
            "Open it with Open slide, or remove its layer."
        )
    return np.array(pixels) if fits else None


def _slide_file(image: Image) -> Slide | None:
    """The image as a slide with a path, unless it is in memory and may differ from its file."""
    slide = image.metadata.get(adapter.SLIDE)
    if (
        not isinstance(slide, Slide)
        and image.source.path
        and not isinstance(image.data, np.ndarray)
    ):
        with suppress(*USER_ERRORS):
            slide = open_slide(image.source.path)
    is_file = isinstance(slide, Slide) and slide.path and slide.shape == tuple(image.data.shape[:2])
    return slide if is_file else None


def _options(layer: Layer, kind: str) -> dict[str, Any]:
    options = {name: getattr(layer, name) for name in _COMMON + _OPTIONS[kind]}
    options |= {name: getattr(layer, name) for name in _SET_AFTERWARDS if hasattr(layer, name)}
    options["affine"] = layer.affine.affine_matrix
    options["units"] = [str(unit) for unit in layer.units]
    options["metadata"] = {k: v for k, v in layer.metadata.items() if is_storable((k, v))}
    if kind == "image":
        options["colormap"] = layer.colormap.name
        with suppress(*USER_ERRORS):  # A typed or other reader's size outranks the file's.
            if adapter.SLIDE not in layer.metadata and (size := adapter.pixel_size(layer)):
                options["metadata"][adapter.PIXEL_SIZE] = size
    else:
        options["features"] = layer.features.copy()
    if kind == "labels":
        # Labels are clear while a colouring stands in for them, and that is not saved.
        options["opacity"] = layer.opacity or 0.7
        if isinstance(layer.colormap, DirectLabelColormap):
            options["colormap"] = {k: v.tolist() for k, v in layer.colormap.color_dict.items()}
    elif kind != "image" and not len(layer.data):  # napari refuses styles for no shapes at all.
        options = {k: v for k, v in options.items() if k not in _OPTIONS[kind][2:]}
    return options


def restore(viewer: Any, analysis: SavedAnalysis) -> list[Layer]:
    """Add the saved layers to those that are open, and take over the saved settings."""
    # Opened twice, an analysis must not mix its layers up with those of its other copy.
    taken = {x.metadata.get(adapter.LAYER_ID) for x in viewer.layers} - {None}
    new_ids = {image_id: uuid.uuid4().hex for image_id in taken}
    try:
        made = [_layer(saved, new_ids) for saved in analysis.layers]
    except (LookupError, ValueError, TypeError, AttributeError) as error:
        raise InputError(f"The saved layers are damaged ({error}). Restore a copy.") from error
    recipe_of(viewer).replace(analysis.recipe)
    images = {x.metadata.get(adapter.LAYER_ID): x for x in made if isinstance(x, Image)}
    for layer in made:
        if (source := layer.metadata.get(adapter.SOURCE)) and source in images:
            adapter.add_result(viewer, images[source], layer)
        else:
            viewer.add_layer(layer)
    for layer in made:
        if isinstance(layer, Labels) and {"area_um2", "included"} <= set(layer.features):
            live_measurement(viewer, layer)  # Or the saved values would go stale under the brush.
    return made


def _layer(saved: SavedLayer, new_ids: dict[str, str]) -> Layer:
    data, kind = saved.data, saved.kind
    known = _COMMON + _OPTIONS[kind] + _CONVERTED
    options = {name: saved.options[name] for name in known if name in saved.options}
    options["metadata"] = {
        key: new_ids.get(value, value) if isinstance(value, str) else value
        for key, value in options["metadata"].items()
    }
    if isinstance(data, Slide):
        data, own, _ = slide_layer(data)
        options = own | options | {"metadata": options["metadata"] | own["metadata"], "rgb": True}
    if kind == "labels" and "colormap" in options:
        options["colormap"] = DirectLabelColormap(color_dict=options["colormap"])
    elif options["metadata"].get(adapter.ROLE) == roles.NUCLEI:
        options["colormap"] = nuclei_colours()
    elif options.get("colormap") not in AVAILABLE_COLORMAPS:
        options.pop("colormap", None)
    layer = Layer.create(data, options, kind)
    for name in _SET_AFTERWARDS:
        if name in saved.options:
            setattr(layer, name, saved.options[name])
    return layer


def ask_for_slide(parent: QWidget | None, saved_path: str) -> Path:
    """Ask where a slide is now."""
    name = PureWindowsPath(saved_path).name
    chosen, _ = QFileDialog.getOpenFileName(parent, f"{name} has moved. Where is it now?", name)
    if not chosen:
        raise InputError(f"Nothing was reopened, since the slide is no longer at {saved_path}.")
    return Path(chosen)
