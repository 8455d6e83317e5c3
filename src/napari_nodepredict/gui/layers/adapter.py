"""The one adapter between napari's layers and our arrays, slides and geometry.

What our layers keep in `metadata`:

- An image has `SLIDE` if our reader opened it, and `PIXEL_SIZE` once the user has typed one.
- Any layer has a `LAYER_ID` once another refers to it.
- A result has its `ROLE` and the `SOURCE` image's id. A preview or map is also a `HELPER`.
- A hotspot and nuclei have the `RECIPE` and `PIXEL_SIZE` that made them, and the `GEOMETRY` that
  was searched or segmented, in slide pixels.
- Nuclei also have their `SCOPE` in words, the id of their `REGION`'s layer, and the `ORIGINAL`
  labels from before any correction.
"""

import uuid
import weakref
from functools import cache
from typing import Any

import numpy as np
from napari.layers import Image, Layer
from napari.utils.transforms import Affine
from qtpy.QtCore import QTimer

from napari_nodepredict.arrays import Floats, Outline
from napari_nodepredict.errors import USER_ERRORS, InputError, explain
from napari_nodepredict.gui.layers import roles
from napari_nodepredict.slides.slide import Slide
from napari_nodepredict.tiling import Box

SLIDE, PIXEL_SIZE, LAYER_ID, REGION = "slide", "pixel_size_um", "image_id", "region_layer"
ROLE, SOURCE, HELPER = "role", "source_image", "helper"
RECIPE, SCOPE, GEOMETRY, ORIGINAL = "recipe", "scope", "geometry", "original_labels"

MOVES = ("scale", "translate", "rotate", "shear", "affine", "units")
"""The events of a layer that changes its place."""

CLICK_SCREEN_PIXELS = 4
"""A press that moves less than this is a click."""

# napari-wsi's "resolution" is in µm per pixel. A value past this is some other reader's dpi.
_COARSEST_RESOLUTION_UM = 20

_slides: weakref.WeakKeyDictionary[Image, tuple[Any, Any, Slide]] = weakref.WeakKeyDictionary()


def role_of(layer: Layer) -> str | None:
    return layer.metadata.get(ROLE)


def is_helper(layer: Layer) -> bool:
    return bool(layer.metadata.get(HELPER))


def pixel_size(image: Image) -> tuple[float, float] | None:
    """µm per pixel along rows and columns: as typed, as in the file, or from the layer's units."""
    if typed := image.metadata.get(PIXEL_SIZE):
        return typed[0], typed[1]
    if isinstance(slide := image.metadata.get(SLIDE), Slide):
        return slide.pixel_size
    if micrometres := _micrometres_per_unit(image):
        rows, columns = np.hypot(*to_world(image)[:2, :2]) * micrometres
        return float(rows), float(columns)
    stated = np.ravel(image.metadata.get("resolution", ()))
    is_numeric = stated.dtype.kind in "fi" and stated.size in (1, 2)
    if is_numeric and stated.min() > 0 and stated.max() < _COARSEST_RESOLUTION_UM:
        return float(stated[-1]), float(stated[0])
    return None


def set_pixel_size(viewer: Any, image: Image, size_um: tuple[float, float]) -> None:
    """Record a typed pixel size, and show the image in µm unless drawings would slip off it."""
    if all(isinstance(layer, Image) or layer.metadata.get(SOURCE) for layer in viewer.layers):
        image.scale = size_um
        image.units = ("um", "um")
        for result in results_of(viewer, image):
            result.units = image.units
    image.metadata[PIXEL_SIZE] = size_um
    announce(image)


def is_settled(event: Any) -> bool:
    """A drawing in progress also emits data events, with an action that ends in "ing"."""
    return not str(getattr(event, "action", "")).endswith("ing")


def announce(layer: Layer) -> None:
    """Tell the widgets that a layer's metadata has changed."""
    layer.events.metadata()


def slide_of(image: Image) -> Slide:
    """The image as a slide, with its pixel size if it has one. Nothing is read or copied."""
    if image.ndim != 2:
        raise InputError(
            f"'{image.name}' is a stack or has several channels. "
            "Choose a single brightfield colour image."
        )
    size = pixel_size(image)
    data, known_size, slide = _slides.get(image, (None, None, None))
    if slide is None or data is not image.data or known_size != size:
        slide = image.metadata.get(SLIDE)
        if not isinstance(slide, Slide) or slide.shape != tuple(image.data.shape[:2]):
            levels = list(image.data) if image.multiscale else [image.data]
            slide = Slide.from_arrays(levels, name=image.name)
        if size is not None and size != slide.pixel_size:
            slide = slide.calibrated(size)
        _slides[image] = image.data, size, slide
    return slide


def why_unfit(image: Image | None, *, calibrated: bool = True) -> str | None:
    """Why this image cannot be analysed, or None: a blocker for buttons."""
    if image is None:
        return "Open a slide or image first."
    try:
        slide = slide_of(image)
    except USER_ERRORS as error:
        return explain(error)
    if calibrated and slide.pixel_size is None:
        return f"'{image.name}' has no pixel size. Type one in Open slide."
    return None


def to_world(layer: Layer) -> Floats:
    """The 3 × 3 matrix from a layer's last two axes to the world, in the layer's own units."""
    lead = [0] * (layer.ndim - 2)
    origin, row, column = (
        np.array(layer.data_to_world([*lead, *point])[-2:]) for point in ((0, 0), (1, 0), (0, 1))
    )
    return np.vstack([np.column_stack([row - origin, column - origin, origin]), [0, 0, 1]])


def between(source: Layer, target: Layer) -> Floats:
    """The 3 × 3 matrix from one layer's data coordinates to another's."""
    units = _micrometres_per_unit(source), _micrometres_per_unit(target)
    factor = units[0] / units[1] if units[0] and units[1] else 1.0
    return np.linalg.solve(to_world(target), np.diag([factor, factor, 1]) @ to_world(source))


def moved(points: Any, matrix: Floats) -> Outline:
    """(row, column) points under a 3 × 3 matrix. Leading axes of the points are dropped."""
    return np.asarray(points, float)[..., -2:] @ matrix[:2, :2].T + matrix[:2, 2]


def field_of_view(viewer: Any, image: Image) -> Box:
    """The image's pixels that are on the screen. Its area is 0 if there are none."""
    camera = viewer.scene.camera
    half = np.array(viewer.canvas.size) / camera.zoom / 2
    corners = np.array(camera.center[-2:]) + half * [[-1, -1], [-1, 1], [1, -1], [1, 1]]
    pixels = moved(corners, np.linalg.inv(_to_screen_world(viewer, image))) + 0.5
    box = Box(
        *np.floor(pixels.min(0)).astype(int).tolist(), *np.ceil(pixels.max(0)).astype(int).tolist()
    )
    return box.clipped(Box.of(image.data.shape))


def go_to(viewer: Any, layer: Layer, point: Any, *, span: float | None = None) -> None:
    """Centre the view on a point of a layer, and show `span` of its pixels if given."""
    matrix = _to_screen_world(viewer, layer)
    camera = viewer.scene.camera
    camera.center = (0, *moved(point, matrix))
    if span:
        camera.zoom = min(viewer.canvas.size) / (span * np.hypot(*matrix[:2, 0]))


def placement(image: Image, to_pixels: Floats | None = None) -> dict[str, Any]:
    """Layer options that lay data exactly on `image`, given the matrix from it to its pixels."""
    matrix = to_world(image) if to_pixels is None else to_world(image) @ to_pixels
    scale, units = np.diag(matrix)[:2], tuple(image.units[-2:])
    if not matrix[0, 1] and not matrix[1, 0] and scale.min() > 0:
        return {"scale": scale, "translate": matrix[:2, 2], "affine": np.eye(3), "units": units}
    return {"scale": (1, 1), "translate": (0, 0), "affine": matrix, "units": units}


def id_of(layer: Layer) -> str:
    """What other layers call this one by. Unlike its name, it survives renaming and saving."""
    return layer.metadata.setdefault(LAYER_ID, uuid.uuid4().hex)


def with_id(viewer: Any, wanted: str | None) -> Any:
    """The open layer that has this id, or None."""
    return next((x for x in viewer.layers if wanted and x.metadata.get(LAYER_ID) == wanted), None)


def results_of(viewer: Any, image: Image, role: str | None = None) -> list[Layer]:
    """The layers made from `image`, or those of them with a role."""
    image_id = image.metadata.get(LAYER_ID)
    made = [x for x in viewer.layers if image_id and x.metadata.get(SOURCE) == image_id]
    return [layer for layer in made if role in (None, role_of(layer))]


def result_of(viewer: Any, image: Image | None, role: str) -> Any:
    """The layer with this role that was made from `image`, or None."""
    return next(iter(results_of(viewer, image, role)), None) if image is not None else None


def source_of(viewer: Any, layer: Layer) -> Image | None:
    """The open image that a result was made from."""
    return with_id(viewer, layer.metadata.get(SOURCE))


def may_serve(viewer: Any, layer: Layer, image: Image | None, *own_roles: str) -> bool:
    """Whether a layer is the user's or has one of these roles, and belongs to no other image."""
    is_here = source_of(viewer, layer) in (None, image)
    return is_here and layer.ndim == 2 and role_of(layer) in (*roles.USERS, *own_roles)


def show_result(
    viewer: Any,
    image: Image,
    role: str,
    kind: type[Layer],
    data: Any,
    *,
    to_pixels: Floats | None = None,
    metadata: dict[str, Any] | None = None,
    helper: bool = False,
    **options: Any,
) -> Any:
    """Put `data` on `image` in the layer of this role, which is added if there is none.

    `to_pixels` leads from the data to the image's pixels. `options` style a new layer only, so
    the user's changes of style last. A `helper` is never offered as input, nor selected.
    """
    metadata = {ROLE: role, SOURCE: id_of(image), HELPER: helper, **(metadata or {})}
    layer = result_of(viewer, image, role)
    if layer is None:
        options.setdefault("name", f"{role.capitalize()} · {image.name}")
        layer = kind(data, metadata=metadata, **placement(image, to_pixels), **options)
        add_result(viewer, image, layer)
    else:
        layer.metadata.update(metadata)
        _place(layer, image, to_pixels)
        layer.data = data
    return layer


def add_result(viewer: Any, image: Image, layer: Layer) -> None:
    """Add a layer that lies on `image`, and keep it there when the image is moved."""
    selected = list(viewer.layers.selection)
    viewer.layers.events.inserted.connect(_tell_copy_apart, position="first")
    viewer.add_layer(layer)
    if is_helper(layer) and selected:
        viewer.layers.selection = selected
    keep_on(image, layer)


def discard(viewer: Any, helper: Layer) -> None:
    """Remove a helper layer once the event loop is back: napari may be removing another now."""
    helper.metadata[ROLE] = None
    QTimer.singleShot(0, lambda: helper in viewer.layers and viewer.layers.remove(helper))


def keep_on(image: Image, layer: Layer) -> None:
    """Move `layer` along whenever `image` is moved."""
    follower, leader, last = weakref.ref(layer), weakref.ref(image), [to_world(image)]

    def follow(event: Any) -> None:
        if (result := follower()) is not None and (source := leader()) is not None:
            _place(result, source, np.linalg.solve(last[0], to_world(result)))
            last[0] = to_world(source)

    for name in MOVES:
        getattr(image.events, name).connect(follow, position="first")


def _tell_copy_apart(event: Any) -> None:
    """napari's Duplicate copies the metadata, but an id or a role must belong to one layer."""
    copy = event.value
    if copy.source.parent is None:
        return
    for key in (LAYER_ID, HELPER):
        copy.metadata.pop(key, None)
    if source := copy.metadata.get(SOURCE):
        copy.metadata[ROLE] = roles.COPY
        copy.opacity = copy.opacity or 0.7  # Nuclei are clear while colours stand in for them.
        for image in (x for x in event.source if x.metadata.get(LAYER_ID) == source):
            keep_on(image, copy)


def _place(layer: Layer, image: Image, to_pixels: Floats | None) -> None:
    wanted = placement(image, to_pixels)
    for name in ("scale", "translate"):
        if not np.array_equal(getattr(layer, name), wanted[name]):
            setattr(layer, name, wanted[name])
    if not np.array_equal(layer.affine.affine_matrix, wanted["affine"]):
        layer.affine = Affine(affine_matrix=wanted["affine"])


def _micrometres_per_unit(layer: Layer) -> float | None:
    return _micrometres_in(layer.units[-1])


@cache
def _micrometres_in(unit: Any) -> float | None:
    length = 1.0 * unit
    return float(length.to("um").magnitude) if length.check("[length]") else None


def _to_screen_world(viewer: Any, layer: Layer) -> Floats:
    # Where all layers are in lengths, napari draws them in one common unit.
    shown, own = viewer.layers.units, layer.units[-1]
    factor = (1.0 * own).to(shown[-1]).magnitude if shown and shown[-1] != own else 1.0
    return np.diag([factor, factor, 1]) @ to_world(layer)
