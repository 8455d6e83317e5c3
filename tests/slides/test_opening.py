import gc
import struct
import zlib

import imagecodecs
import numpy as np
import openslide
import pytest
import tifffile
from PIL import Image

from napari_nodepredict.errors import InputError
from napari_nodepredict.slides.opening import open_slide
from napari_nodepredict.tiling import Box, map_on_threads, tiles

RGB = np.random.default_rng(0).integers(100, 256, (100, 150, 3), np.uint8)
PLANAR = np.moveaxis(RGB, 2, 0)
CLEAR = np.dstack([RGB, np.full(RGB.shape[:2], 255, np.uint8)])
CLEAR[:10] = 0


def pixels(path):
    slide = open_slide(path)
    return slide.read(Box.of(slide.shape))


def by_openslide(path, level=0):
    with openslide.OpenSlide(path) as scan:
        return np.asarray(scan.read_region((0, 0), level, scan.level_dimensions[level]))[..., :3]


@pytest.mark.parametrize(
    ("name", "mpp"),
    [
        ("CMU-1-Small-Region.svs", 0.499),
        ("tcga-cr-7395-01a-01-ts1.svs", None),
    ],
)
def test_real_scans_match_openslide(data, name, mpp):
    path = data / "slides" / name
    assert np.array_equal(pixels(path), by_openslide(path))
    assert open_slide(path).mpp == mpp


@pytest.mark.parametrize("part", ["", "level-3-frames-0-1.dcm"])
def test_a_dicom_conversion_that_mislabels_its_colours_looks_like_its_source(data, part):
    converted = data / "slides/dicom-cmu-1-small-region" / part
    source = pixels(data / "slides/CMU-1-Small-Region.svs")
    assert np.abs(pixels(converted) - source.astype(int)).mean() < 4
    assert open_slide(converted).mpp == 0.499


def test_a_dicom_folder_may_be_named_in_capitals(data, tmp_path):
    for file in (data / "slides/dicom-cmu-1-small-region").glob("*.dcm"):
        (tmp_path / file.name.upper()).write_bytes(file.read_bytes())
    assert open_slide(tmp_path).shape == (2967, 2220)


def test_other_real_files(data):
    assert open_slide(data / "slides/dicom-cmu-1-small-region").shape == (2967, 2220)
    plain = data / "slides/kidney-48-5.tif"
    assert np.array_equal(pixels(plain), tifffile.imread(plain))
    assert open_slide(plain).mpp is None
    with pytest.raises(InputError, match="fluorescence scan"):
        open_slide(data / "slides/test3-DAPI-2-(387).ndpi").at(0.5)


def test_every_level_of_a_jpeg_pyramid_matches_openslide_on_threads(tmp_path, yardsticks):
    path = tmp_path / "slide.svs"
    yardsticks.write_slide(path, [np.tile(RGB, (6, 4, 1))], np.zeros((2, 3), int))
    slide = open_slide(path)
    assert (slide.downsamples, slide.mpp) == ([1, 4, 16], 0.5)
    for number, level in enumerate(slide.levels):
        expected, boxes = by_openslide(path, number), tiles(Box.of(level.shape), 100)
        parts = map_on_threads(lambda box, level=level: level[box.slices], boxes)
        assert all(np.array_equal(x, expected[b.slices]) for b, x in zip(boxes, parts, strict=True))


@pytest.mark.parametrize(
    ("stored", "options"),
    [
        (RGB, {"tile": (32, 48), "compression": "lzw", "predictor": True}),
        (RGB, {"rowsperstrip": 7, "compression": "zlib"}),
        (RGB.astype(np.uint16) * 257, {"byteorder": ">"}),
        (PLANAR, {"planarconfig": "separate"}),
        (PLANAR, {"planarconfig": "separate", "rowsperstrip": 30, "compression": "zlib"}),
        (PLANAR.astype(np.uint16) * 257, {"planarconfig": "separate", "rowsperstrip": 30}),
        (PLANAR, {"planarconfig": "separate", "tile": (32, 32)}),
        (PLANAR, {"photometric": "minisblack", "ome": True, "metadata": {"axes": "CYX"}}),
        (PLANAR, {"photometric": "minisblack", "imagej": True, "metadata": {"axes": "CYX"}}),
        (np.dstack([RGB, RGB[..., 0] * 0]), {"extrasamples": ["unspecified"]}),
        ((RGB / 255).astype(np.float32), {}),
    ],
)
def test_tiff_layouts_give_the_same_pixels(tmp_path, stored, options):
    tifffile.imwrite(tmp_path / "a.tif", stored, **{"photometric": "rgb"} | options)
    assert np.array_equal(pixels(tmp_path / "a.tif"), RGB)


@pytest.mark.parametrize("name", ["a.gif", "a.png", "a.tga", "a.tif", "a.bmp"])
def test_palette_images(tmp_path, name):
    picture = Image.fromarray(RGB).quantize(16)
    picture.save(tmp_path / name)
    assert np.array_equal(pixels(tmp_path / name), picture.convert("RGB"))


def test_other_encodings(tmp_path):
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(RGB.astype(np.uint16) * 16))
    assert np.abs(pixels(tmp_path / "a.png") - RGB.astype(int)).max() <= 1
    Image.fromarray(RGB).convert("CMYK").save(tmp_path / "cmyk.tif")
    assert np.array_equal(pixels(tmp_path / "cmyk.tif"), RGB)
    tifffile.imwrite(tmp_path / "inverse.tif", 255 - RGB[..., 0], photometric="miniswhite")
    assert np.array_equal(pixels(tmp_path / "inverse.tif")[..., 1], RGB[..., 0])


@pytest.mark.parametrize("name", ["a.png", "a.tga", "a.tif", "premultiplied.tif"])
def test_transparent_areas_are_white(tmp_path, name):
    if name == "premultiplied.tif":
        tifffile.imwrite(tmp_path / name, CLEAR, photometric="rgb", extrasamples=["assocalpha"])
    else:
        Image.fromarray(CLEAR).save(tmp_path / name)
    found = pixels(tmp_path / name)
    assert np.all(found[:10] == 255)
    assert np.array_equal(found[10:], RGB[10:])


def test_tiles_that_were_not_scanned_are_white(tmp_path):
    stored = iter([RGB[:32, :32], None])
    tifffile.imwrite(tmp_path / "a.tif", stored, shape=(32, 64, 3), dtype="u1", tile=(32, 32))
    assert np.all(pixels(tmp_path / "a.tif")[:, 32:] == 255)


def test_an_ome_pyramid_with_pixels_that_are_not_square(tmp_path):
    sizes = {"PhysicalSizeX": 250, "PhysicalSizeXUnit": "nm", "PhysicalSizeY": 0.5}
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as tiff:
        tiff.write(RGB, tile=(32, 32), subifds=1, metadata=sizes)
        tiff.write(RGB[::2, ::2], tile=(32, 32), subfiletype=1)
    slide = open_slide(tmp_path / "a.ome.tif")
    assert (slide.pixel_size, slide.at(0.5).shape) == ((0.5, 0.25), (100, 75, 3))
    assert np.array_equal(slide.levels[1][:, :], RGB[::2, ::2])
    assert open_slide(tmp_path / "a.ome.tif", mpp=2).pixel_size == (2, 2)


@pytest.mark.parametrize(
    ("options", "size"),
    [
        ({"resolution": (40_000, 20_000), "resolutionunit": "centimeter"}, (0.5, 0.25)),
        ({"resolution": (50_800, 50_800), "resolutionunit": "inch"}, (0.5, 0.5)),
        ({"resolution": (4, 4), "imagej": True, "metadata": {"unit": "micron"}}, (0.25, 0.25)),
        ({"resolution": (4, 4), "resolutionunit": "none"}, None),
        ({"ome": True}, None),
    ],
)
def test_recorded_pixel_sizes(tmp_path, options, size):
    tifffile.imwrite(tmp_path / "a.tif", RGB, **options)
    assert open_slide(tmp_path / "a.tif").pixel_size == size


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.bmp"])
@pytest.mark.parametrize("dpi", [72, 96, 300, 1200, 2400])
def test_a_screen_or_print_resolution_is_no_pixel_size(tmp_path, name, dpi):
    Image.fromarray(RGB).save(tmp_path / name, dpi=(dpi, dpi))
    assert open_slide(tmp_path / name).mpp is None


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.gif", "a.tga"])
@pytest.mark.parametrize("share", [0, 0.001, 0.5])
def test_a_file_that_is_cut_short_is_called_damaged(tmp_path, name, share):
    path = tmp_path / name
    Image.fromarray(RGB).save(path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match="damaged"):
        open_slide(path)


def test_a_broken_tile_is_reported_when_it_is_read(tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, RGB, tile=(32, 32), compression="zlib")
    path.write_bytes(path.read_bytes()[:-500] + bytes(500))
    with pytest.raises(InputError, match="damaged"):
        pixels(path)


def test_stacks_and_huge_pictures_are_refused(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((5, 20, 20), np.uint8))
    with pytest.raises(InputError, match="5 planes"):
        open_slide(tmp_path / "a.tif")
    tifffile.imwrite(tmp_path / "b.tif", CLEAR, photometric="minisblack", planarconfig="contig")
    with pytest.raises(InputError, match="4 planes"):
        open_slide(tmp_path / "b.tif")
    small = imagecodecs.png_encode(RGB)
    header = b"IHDR" + struct.pack(">II", 50_000, 50_000) + small[24:29]
    (tmp_path / "a.png").write_bytes(
        small[:12] + header + zlib.crc32(header).to_bytes(4) + small[33:]
    )
    with pytest.raises(InputError, match="tiled TIFF"):
        open_slide(tmp_path / "a.png")


def test_a_pyramid_outlives_its_slide(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", RGB, tile=(32, 32))
    [level] = open_slide(tmp_path / "a.tif").pyramid()
    gc.collect()
    assert np.array_equal(level.compute(), RGB)
