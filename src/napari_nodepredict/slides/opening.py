"""Open a slide or image file with the library that reads it best."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import openslide

from napari_nodepredict.arrays import Rgb
from napari_nodepredict.slides.colour import as_rgb
from napari_nodepredict.slides.dicom import from_ycbcr, hides_ycbcr
from napari_nodepredict.slides.files import damage_reported, load_picture, recorded_pixel_size
from napari_nodepredict.slides.planes import TiledPlane
from napari_nodepredict.slides.slide import PixelSize, Slide
from napari_nodepredict.storage import PathLike

TIFF_SUFFIXES = (".svs", ".tif", ".tiff", ".btf", ".tf2", ".tf8", ".qptiff")
_SCANNER_SUFFIXES = (
    ".ndpi",
    ".vms",
    ".vmu",
    ".scn",
    ".mrxs",
    ".svslide",
    ".bif",
    ".czi",
    ".dcm",
    ".avs",
)
_PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".bmp", ".tga", ".webp", ".jp2")
SLIDE_SUFFIXES = TIFF_SUFFIXES + _SCANNER_SUFFIXES + _PICTURE_SUFFIXES

_OPENSLIDE_TILE = 512


def open_slide(path: PathLike, mpp: PixelSize | None = None) -> Slide:
    """Open a whole-slide scan, a TIFF or a plain image. Large files are read only as needed.

    Parameters
    ----------
    path
        The file, or the folder of a DICOM slide.
    mpp
        µm per pixel, or a pixel's (height, width). It overrides the file's. With neither, the
        slide opens uncalibrated.

    Examples
    --------
    >>> slide = open_slide("case-1.svs")  # doctest: +SKIP
    >>> rgb = slide.at(0.5)[2000:3000, 4000:5000]  # doctest: +SKIP
    """
    given = Path(path).expanduser().absolute()
    # A DICOM folder's largest file is its finest level.
    file = max(given.glob("*.dcm"), key=lambda part: part.stat().st_size, default=given)
    with file.open("rb") as stream:
        is_tiff = stream.read(4) in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
    with damage_reported(given):
        vendor = openslide.OpenSlide.detect_format(file)
        slide = None
        if is_tiff and vendor in (None, "aperio", "generic-tiff"):
            from napari_nodepredict.slides.tiff import open_tiff

            slide = open_tiff(file)
        if slide is None:
            slide = _open_scan(file) if vendor else _open_picture(file)
    slide = replace(slide, name=given.name, path=given)
    return slide if mpp is None else slide.calibrated(mpp)


def _open_scan(path: Path) -> Slide:
    scan = openslide.OpenSlide(path)
    about = scan.properties
    is_ycbcr = hides_ycbcr(path, about)

    def plane(level: int) -> TiledPlane:
        side, step = _OPENSLIDE_TILE, _OPENSLIDE_TILE * scan.level_downsamples[level]

        # OpenSlide interpolates coarse levels from where a read starts, hence fixed tiles.
        def tile(row: int, column: int) -> Rgb:
            with damage_reported(path):
                corner = round(column * step), round(row * step)
                pixels = scan.read_region(corner, level, (side, side))
            return as_rgb(np.asarray(from_ycbcr(pixels) if is_ycbcr else pixels))

        return TiledPlane((*scan.level_dimensions[level][::-1], 3), (side, side), tile)

    return Slide(
        [plane(level) for level in range(scan.level_count)],
        pixel_size=recorded_pixel_size(about.get("openslide.mpp-y"), about.get("openslide.mpp-x")),
        bounds_origin=(
            int(about.get("openslide.bounds-y", 0)),
            int(about.get("openslide.bounds-x", 0)),
        ),
        is_fluorescence=about["openslide.vendor"] == "hamamatsu" and _is_fluorescent_ndpi(path),
    )


def _is_fluorescent_ndpi(path: Path) -> bool:
    if path.suffix.lower() != ".ndpi":
        return False
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        return bool((tiff.pages.first.ndpi_tags or {}).get("Fluorescence"))


def _open_picture(path: Path) -> Slide:
    with load_picture(path) as picture:
        if picture.format == "PNG":
            import imagecodecs  # Pillow drops the low byte of 16-bit colours.

            pixels = imagecodecs.png_decode(path.read_bytes())
        elif picture.mode in ("L", "RGB", "F") or picture.mode.startswith("I"):
            pixels = np.array(picture)
        else:
            pixels = np.array(picture.convert("RGBA"))
        across, down = (25_400 / dots if dots else None for dots in picture.info.get("dpi", (0, 0)))
    return Slide.from_arrays([as_rgb(pixels)], recorded_pixel_size(down, across))
