"""Label images: a calibrated TIFF out, and those of other tools in."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from napari_nodepredict.arrays import Array, Floats, Labels
from napari_nodepredict.errors import InputError
from napari_nodepredict.geometry.labels import as_labels
from napari_nodepredict.slides.files import damage_reported, load_picture
from napari_nodepredict.slides.slide import PixelSize, Slide
from napari_nodepredict.slides.tiff_images import tiff_images
from napari_nodepredict.storage import PathLike, atomic_path
from napari_nodepredict.tiling import Box, refuse_large_region, thread_count

LABEL_SUFFIXES = (".tif", ".tiff", ".png", ".npy")

_LABEL_WORDS = {"label", "labels", "mask", "masks", "seg", "segmentation"}
_STAMP = "nodepredict_labels"
_UM_PER_CM = 10_000


@dataclass(frozen=True, eq=False)
class LabelImage:
    """Labels, and what their file says about where they lie.

    `origin_um` is the centre of pixel (0, 0) in slide µm. Only our own files have one.
    """

    labels: Labels
    name: str
    pixel_size: tuple[float, float] | None = None
    origin_um: tuple[float, float] | None = None

    def to_slide_pixels(self, slide: Slide | None) -> Floats:
        """The 3 × 3 matrix that lays the labels on `slide`. With no origin, they cover it all."""
        if self.pixel_size and self.origin_um:
            if slide is None or slide.pixel_size is None:
                if any(self.origin_um):
                    raise InputError(
                        f"{self.name} is placed in µm, so it needs its slide and that slide's "
                        "pixel size. Open the slide first, or give --slide and --mpp."
                    )
                return self._covering(slide)
            steps = np.divide(self.pixel_size, slide.pixel_size)
            return _matrix(steps, np.divide(self.origin_um, slide.pixel_size))
        return self._covering(slide)

    def _covering(self, slide: Slide | None) -> Floats:
        if slide is None:
            return np.eye(3)
        shape = self.labels.shape
        step = max(slide.shape) / shape[int(np.argmax(slide.shape))]
        if self.pixel_size and slide.pixel_size:  # A crop must not be stretched over the slide.
            step = self.pixel_size[0] / slide.pixel_size[0]
        for candidate in (max(round(step), 1), step):
            if np.abs(np.divide(slide.shape, candidate) - shape).max() < 1:
                return _matrix(np.full(2, candidate), np.full(2, (candidate - 1) / 2))
        raise InputError(
            f"{self.name} has {shape[1]} × {shape[0]} pixels, and does not match the "
            f"{slide.shape[1]} × {slide.shape[0]} of {slide.name} in extent. Export labels "
            "of the whole image, or export the objects as GeoJSON."
        )


def _matrix(steps: Floats, origin: Floats) -> Floats:
    return np.array([[steps[0], 0, origin[0]], [0, steps[1], origin[1]], [0, 0, 1]])


def write_label_tiff(
    path: PathLike,
    labels: Array,
    mpp: PixelSize | None,
    origin_um: tuple[float, float] = (0, 0),
    provenance: dict[str, Any] | None = None,
) -> None:
    """Write labels with their pixel size, as a compressed TIFF that ImageJ and QuPath read.

    `origin_um`, the slide µm of the centre of pixel (0, 0), goes into the description as JSON,
    with the `provenance`.
    """
    values = as_labels(labels)
    size = None if mpp is None else np.broadcast_to(mpp, 2).astype(float).tolist()
    place = {"pixel_size_um": size, "origin_um": list(map(float, origin_um))} if size else {}
    with atomic_path(path) as partial:
        tifffile.imwrite(
            partial,
            values.astype(np.uint16) if values.max(initial=0) < 2**16 else values.view(np.uint32),
            photometric="minisblack",
            compression="zlib",
            compressionargs={"level": 1},
            maxworkers=thread_count(),
            resolution=(_UM_PER_CM / size[1], _UM_PER_CM / size[0]) if size else None,
            resolutionunit="CENTIMETER" if size else None,
            metadata={_STAMP: place, "provenance": provenance},
            ome=False,
        )


def read_label_image(path: PathLike) -> LabelImage:
    """Read labels from a TIFF, PNG or NumPy file. A mask's separate pieces get a label each."""
    file = Path(path)
    size = stamp = None
    with damage_reported(file):
        if file.suffix.lower() == ".npy":
            values = _read_npy(file)
        elif file.suffix.lower() == ".png":
            with load_picture(file) as picture:
                values = np.array(picture)
        else:
            with tifffile.TiffFile(file) as tiff:
                series = tiff.series[0]
                refuse_large_region(Box(0, 0, series.size // series.shape[-1], series.shape[-1]))
                values, stamp = series.asarray(), _stamp(tiff)
                size = tiff_images(tiff)[0].pixel_size
        if stamp:
            (height, width), (y, x) = stamp["pixel_size_um"], stamp["origin_um"]
            return LabelImage(as_labels(values), file.name, (height, width), (y, x))
    values = values.squeeze() if values.ndim > 2 else values
    if values.shape[2:] in ((3,), (4,)) and np.all(values[..., :3] == values[..., :1]):
        values = values[..., 0]
    labels = as_labels(values)
    if stamp is None and np.all((labels == 0) | (labels == labels.max(initial=0))):
        from scipy import ndimage

        labels = ndimage.label(labels)[0]
    return LabelImage(labels, file.name, size)


def is_label_image(path: Path) -> bool:
    """Whether a file is our label TIFF, or is named as other tools name labels and is grey."""
    is_named_so = not _LABEL_WORDS.isdisjoint(re.findall("[a-z]+", path.stem.lower()))
    with damage_reported(path):
        if path.suffix.lower() in (".tif", ".tiff"):
            with tifffile.TiffFile(path) as tiff:
                return _stamp(tiff) is not None or (is_named_so and tiff.series[0].ndim == 2)
        if path.suffix.lower() == ".png" and is_named_so:
            with load_picture(path) as picture:
                return len(picture.getbands()) == 1
    return False


def _stamp(tiff: tifffile.TiffFile) -> dict[str, list[float]] | None:
    return (tiff.shaped_metadata or [{}])[0].get(_STAMP)


def _read_npy(path: Path) -> Array:
    try:
        return np.load(path, mmap_mode="c", allow_pickle=False)
    except ValueError as error:
        raise InputError(
            f"{path.name} is damaged or holds Python objects, which are unsafe to load. "
            "Save the labels as PNG or TIFF."
        ) from error
