"""A whole slide's nuclei as an OME-Zarr label pyramid, written tile by tile."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from zarr.codecs import BloscCodec

from napari_nodepredict.arrays import Array
from napari_nodepredict.errors import InputError
from napari_nodepredict.progress import Progress, stage
from napari_nodepredict.slides.slide import SlideView
from napari_nodepredict.storage import PathLike
from napari_nodepredict.tiling import Box, map_on_threads, tiles

_CHUNK = 1024


class LabelWriter:
    """Takes tiles in reading order. What a nucleus spills over a seam waits for the later tile."""

    def __init__(self, path: Path, view: SlideView, provenance: dict[str, Any]) -> None:
        shapes = [view.shape[:2]]
        while max(shapes[-1]) > _CHUNK:
            shapes.append(tuple(-(-side // 2) for side in shapes[-1]))
        attributes = {"ome": _ome(view, len(shapes)), "nodepredict": provenance}
        group = zarr.create_group(path, attributes=attributes)
        self._levels = [
            group.create_array(
                str(level),
                shape=shape,
                chunks=(_CHUNK, _CHUNK),
                dtype="int32",
                compressors=BloscCodec(cname="zstd", clevel=1, shuffle="noshuffle"),
                dimension_names=("y", "x"),
            )
            for level, shape in enumerate(shapes)
        ]
        self._spilled = np.empty((0, 4), np.int32)
        self._written: list[Box] = []

    def add(self, tile: Box, spans: Array) -> None:
        """Write a tile, given the (row, first column, end column, label) runs of its own nuclei."""
        spans = np.vstack([self._spilled, spans], dtype=np.int32)
        row, start, end, label = spans.T
        first, last = start.clip(tile.left, tile.right), end.clip(tile.left, tile.right)
        lengths = (last - first) * ((row >= tile.top) & (row < tile.bottom))
        self._spilled = spans[(lengths < end - start) & (row >= tile.top)]
        if not lengths.any():
            return
        offsets = (row - tile.top) * tile.shape[1] + first - tile.left
        places = np.arange(lengths.sum()) + np.repeat(offsets - lengths.cumsum() + lengths, lengths)
        labels = np.zeros(tile.shape, np.int32)
        labels.put(places, np.repeat(label, lengths))
        self._levels[0][tile.slices] = labels
        self._written.append(tile)

    def finish(self, progress: Progress) -> None:
        """Fill each coarser level with every second pixel of the one before."""
        for level in range(1, len(self._levels)):
            whole, shrink = Box.of(self._levels[level].shape), 2**level
            chunks = {
                chunk
                for top, left, bottom, right in self._written
                for chunk in _chunks_under(
                    Box(top // shrink, left // shrink, -(-bottom // shrink), -(-right // shrink))
                )
            }
            part = stage(progress, 1 - 4.0 ** (1 - level), 1 - 4.0**-level)
            boxes = sorted(chunk.clipped(whole) for chunk in chunks)
            list(map_on_threads(partial(self._halve, level), boxes, part, "Saving the labels"))

    def _halve(self, level: int, box: Box) -> None:
        finer = self._levels[level - 1][Box(*(2 * edge for edge in box)).slices]
        self._levels[level][box.slices] = np.asarray(finer)[::2, ::2]


def read_label_pyramid(path: PathLike) -> tuple[list[Any], float, tuple[float, float]]:
    """The lazy levels, finest first, their pixel size in µm and the slide µm of pixel (0, 0)."""
    try:
        group: Any = zarr.open_group(Path(path), mode="r")
        datasets = group.attrs["ome"]["multiscales"][0]["datasets"]
        scale, shift = datasets[0]["coordinateTransformations"]
        levels = [group[dataset["path"]] for dataset in datasets]
        return levels, scale["scale"][0], tuple(shift["translation"])
    except (FileNotFoundError, LookupError, ValueError) as error:
        raise InputError(
            f"{path} holds no labels of a whole slide, or is damaged. Analyse the slide again."
        ) from error


def _chunks_under(box: Box) -> list[Box]:
    corners = ((part.top // _CHUNK, part.left // _CHUNK) for part in tiles(box, _CHUNK))
    return [Box(*(_CHUNK * n for n in (i, j, i + 1, j + 1))) for i, j in corners]


def _ome(view: SlideView, levels: int) -> dict[str, Any]:
    datasets = [
        {
            "path": str(level),
            "coordinateTransformations": [
                {"type": "scale", "scale": [view.mpp * 2**level] * 2},
                {"type": "translation", "translation": list(view.origin_um)},
            ],
        }
        for level in range(levels)
    ]
    axes = [{"name": name, "type": "space", "unit": "micrometer"} for name in "yx"]
    return {
        "version": "0.5",
        "multiscales": [{"name": "nuclei", "axes": axes, "datasets": datasets}],
        "image-label": {},
    }
