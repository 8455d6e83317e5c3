"""TIFF, OME-TIFF and Aperio SVS, decoded tile by tile without OpenSlide's slower compositing."""

import re
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from defusedxml import ElementTree
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from napari_nodepredict.arrays import Array
from napari_nodepredict.errors import InputError
from napari_nodepredict.slides.files import damage_reported, recorded_pixel_size
from napari_nodepredict.slides.planes import CACHE_BYTES, TiledPlane
from napari_nodepredict.slides.slide import Slide
from napari_nodepredict.tiling import MAX_REGION_PIXELS

_UM_PER_UNIT = {"nm": 1e-3, "um": 1, "µm": 1, "μm": 1, "\\u00b5m": 1, "micron": 1, "microns": 1}
_UM_PER_UNIT |= {"mm": 1e3, "cm": 1e4, "centimeter": 1e4, "millimeter": 1e3, "micrometer": 1}
_UM_PER_UNIT |= {"m": 1e6, "inch": 25_400}
_STRIP_ROWS_CACHED = 3072
_MAPPED_TILE = 512

_Tiles = tuple[tuple[int, int], Callable[[int, int], list[Any]]]
"""A tile's shape, and a reader of its separately stored channels: None where unscanned."""


def open_tiff(path: Path) -> Slide | None:
    """The file as a slide, or None if its colours need converting by another library."""
    tiff = tifffile.TiffFile(path)
    try:
        levels = _level_pages(tiff)
        if not _has_plain_colours(levels[0][0].keyframe):
            tiff.close()
            return None
        tiff.filehandle.set_lock(True)
        planes = [_plane(path, pages) for pages in levels]
        slide = Slide.from_arrays(planes, tiff_pixel_size(tiff))
    except BaseException:
        tiff.close()
        raise
    # Views and display pyramids outlive the slide, but they all hold on to its finest level.
    weakref.finalize(planes[0], tiff.close)
    return slide


def tiff_pixel_size(tiff: tifffile.TiffFile) -> tuple[float, float] | None:
    """The pixel size in Aperio's description, in OME's XML, or in the resolution tags."""
    page = tiff.pages.first
    if tiff.is_svs and (found := re.search(r"\|\s*MPP\s*=\s*([\d.,]+)", page.description)):
        return recorded_pixel_size(*[found[1].replace(",", ".")] * 2)
    if tiff.is_ome:
        pixels = ElementTree.fromstring(tiff.ome_metadata).find(".//{*}Pixels").attrib
        sizes = [
            float(pixels.get(size, 0)) * _UM_PER_UNIT.get(pixels.get(f"{size}Unit", "µm"), 0)
            for size in ("PhysicalSizeY", "PhysicalSizeX")
        ]
        if all(sizes):
            return recorded_pixel_size(*sizes)
    unit = (tiff.imagej_metadata or {}).get("unit", tifffile.RESUNIT(page.resolutionunit).name)
    length = _UM_PER_UNIT.get(str(unit).lower(), 0)
    across, down = (length / dots if dots else None for dots in page.resolution)
    return recorded_pixel_size(down, across) if "XResolution" in page.tags else None


def _level_pages(tiff: tifffile.TiffFile) -> list[list[Any]]:
    """For each level, its page, or its three pages if red, green and blue are stored apart."""
    if tiff.is_svs and tiff.pages.first.is_tiled:
        # Thumbnail, label and macro are in strips. Further focal planes repeat a size.
        pages = [page.aspage() for page in reversed(tiff.pages)]
        by_width = {page.shape[1]: page for page in pages if page.is_tiled}
        return [[by_width[width]] for width in sorted(by_width, reverse=True)]
    series = max(tiff.series, key=lambda series: series.keyframe.size)
    count = len(series.pages)
    is_split_rgb = count == 3 and series.axes == "CYX"
    if count > 1 and not is_split_rgb:
        raise _not_brightfield(tiff.filename, count)
    return [list(level.pages) for level in series.levels]


def _has_plain_colours(page: Any) -> bool:
    if page.compression == COMPRESSION.APERIO_JP2000_YCBC or page.bitspersample < 8:
        return False
    if page.photometric == PHOTOMETRIC.YCBCR:
        return page.compression == COMPRESSION.JPEG
    return page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.PALETTE)


def _plane(path: Path, pages: Sequence[Any]) -> TiledPlane:
    layout = pages[0].keyframe
    separate, _, rows, columns, interleaved = layout.shaped
    for page in pages:
        if np.add(page.dataoffsets, page.databytecounts).max() > page.parent.filehandle.size:
            raise EOFError("its pixels run past the end of the file")
    is_raw = layout.is_final and not layout.is_tiled
    tile_shape, read_parts = (_mapped_tiles if is_raw else _decoded_tiles)(path, pages)
    palette = None
    if layout.photometric == PHOTOMETRIC.PALETTE:
        palette = (layout.colormap.T >> 8).astype(np.uint8)
    alpha = layout.extrasamples[0] if layout.extrasamples else None
    samples = len(pages) * separate * interleaved
    if alpha == EXTRASAMPLE.UNSPECIFIED:
        if layout.photometric != PHOTOMETRIC.RGB and samples != 3:
            raise _not_brightfield(path.name, samples)
        samples = 3
    channels, dtype = (samples, layout.dtype) if palette is None else (3, palette.dtype)
    white = np.iinfo(dtype).max if dtype.kind in "ui" else np.nan

    def tile(row: int, column: int) -> Array:
        with damage_reported(path):
            parts = read_parts(row, column)
        if any(part is None for part in parts):
            return np.full((*tile_shape, channels), white, dtype)
        pixels = (parts[0] if len(parts) == 1 else np.dstack(parts))[..., :samples]
        if alpha == EXTRASAMPLE.ASSOCALPHA:  # Colours are stored darkened by their opacity.
            opaque = 1 if dtype.kind == "f" else white
            return np.minimum(pixels + (opaque - pixels[..., -1:].astype(float)), opaque)
        return pixels if palette is None else palette[pixels[..., 0]]

    # Strips span the image, so a row of boxes has to stay cached to be decoded only once.
    band_rows = 0 if layout.is_tiled or is_raw else _STRIP_ROWS_CACHED
    cache_bytes = max(CACHE_BYTES, band_rows * columns * channels * dtype.itemsize)
    return TiledPlane((rows, columns, channels), tile_shape, tile, dtype, cache_bytes)


def _mapped_tiles(path: Path, pages: Sequence[Any]) -> _Tiles:
    """Uncompressed pixels, often one huge strip, of which any part can be read alone."""
    layout, side = pages[0].keyframe, _MAPPED_TILE
    stored = layout.dtype.newbyteorder(layout.parent.byteorder)
    maps = [np.memmap(path, stored, "r", page.dataoffsets[0], layout.shaped) for page in pages]

    def parts(row: int, column: int) -> list[Any]:
        top, left = row * side, column * side
        return [x[0, top : top + side, left : left + side] for planes in maps for x in planes]

    return (side, side), parts


def _decoded_tiles(path: Path, pages: Sequence[Any]) -> _Tiles:
    """The file's own tiles or strips."""
    layout = pages[0].keyframe
    separate, _, rows, columns, _ = layout.shaped
    height, width = (
        layout.tile[-2:] if layout.is_tiled else (min(layout.rowsperstrip, rows), columns)
    )
    if height * width > MAX_REGION_PIXELS:
        raise InputError(
            f"{path.name} compresses over {MAX_REGION_PIXELS // 10**6} million pixels in one "
            "piece. Export it as a tiled TIFF or OME-TIFF, which may have any size."
        )
    across, down = -(-columns // width), -(-rows // height)
    # Making the decoder reads from the file with no lock, so it must happen before threads do.
    decode = layout.decode

    def part(page: Any, index: int) -> Any:
        if not page.databytecounts[index]:
            return None
        file = page.parent.filehandle
        with file.lock:
            file.seek(page.dataoffsets[index])
            encoded = file.read(page.databytecounts[index])
        return decode(encoded, index, jpegtables=page.jpegtables)[0][0]

    def parts(row: int, column: int) -> list[Any]:
        indices = range(row * across + column, separate * down * across, down * across)
        return [part(page, index) for page in pages for index in indices]

    return (height, width), parts


def _not_brightfield(name: str, planes: int) -> InputError:
    return InputError(
        f"{name} holds {planes} planes, like a stack or a fluorescence image. "
        "Export one brightfield plane as RGB."
    )
