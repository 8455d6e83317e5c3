"""Heat maps of a whole slide: the nuclei per mm², and the mean of each feature."""

from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import tifffile
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw

from napari_nodepredict.arrays import Floats
from napari_nodepredict.columns import NUCLEAR_FEATURES
from napari_nodepredict.features.nuclear.colour import cut_at_green
from napari_nodepredict.storage import PathLike
from napari_nodepredict.tissue.maps import colour_limits

BIN_UM = 100.0
DENSITY = "nuclei_per_mm2"

_PANEL, _CAPTION, _ACROSS = 400, 56, 4


class HeatMaps:
    """Sums up the kept nuclei in square bins that start at the slide's corner."""

    def __init__(self, size_um: Floats, corner_um: Floats) -> None:
        self._corner_um = corner_um
        # tifffile would take a last axis of 1 for the samples of a pixel.
        self._shape = tuple(np.ceil(size_um / BIN_UM).astype(int).clip(2))
        self._sums: dict[str, Floats] = defaultdict(lambda: np.zeros(self._shape))

    def add(self, nuclei: pd.DataFrame) -> None:
        kept = nuclei[nuclei["kept"]]
        values: dict[str, ArrayLike] = {DENSITY: 1.0}
        if "positive" in kept:
            values |= {"percent_positive": 100.0 * kept["positive"], "dab_od": kept["dab_od"]}
        values |= {feature: kept[feature] for feature in NUCLEAR_FEATURES}
        values["hue"] = cut_at_green(kept["hue"].to_numpy())
        bins = (kept[["y_um", "x_um"]].to_numpy() - self._corner_um) // BIN_UM
        for name, value in values.items():
            np.add.at(self._sums[name], tuple(bins.astype(int).T), np.asarray(value))

    def write(self, path: Path, description: str) -> None:
        """Write an OME-TIFF with a channel per map, and a PNG that shows them all beside it."""
        counts = self._sums[DENSITY]
        occupied = np.where(counts, counts, np.nan)
        maps: dict[str, Floats] = {name: sums / occupied for name, sums in self._sums.items()}
        maps[DENSITY] = counts * (1000 / BIN_UM) ** 2
        metadata = {
            "axes": "CYX",
            "Channel": {"Name": list(maps)},
            "PhysicalSizeX": BIN_UM,
            "PhysicalSizeY": BIN_UM,
            "Description": description,
        }
        stack = np.array(list(maps.values()), np.float32)
        tifffile.imwrite(
            path, stack, photometric="minisblack", compression="zlib", metadata=metadata
        )
        _sheet(maps).save(path.with_name(path.name.removesuffix(".ome.tif") + ".png"))


def read_heat_maps(path: PathLike) -> dict[str, Floats]:
    """Each map by name, with BIN_UM to a pixel. A mean is NaN where there are no nuclei."""
    with tifffile.TiffFile(path) as tiff:
        channels = tifffile.xml2dict(tiff.ome_metadata or "")["OME"]["Image"]["Pixels"]["Channel"]
        planes = tiff.asarray()
    return {channel["Name"]: plane for channel, plane in zip(channels, planes, strict=True)}


def _sheet(maps: dict[str, Floats]) -> Image.Image:
    rows, columns = maps[DENSITY].shape
    zoom = (_PANEL - 20) / max(rows, columns)
    size = max(round(columns * zoom), 1), max(round(rows * zoom), 1)
    height = size[1] + _CAPTION
    sheet = Image.new("RGB", (_ACROSS * _PANEL, -(-len(maps) // _ACROSS) * height + 10), "white")
    pen, scale = ImageDraw.Draw(sheet), _coloured(np.linspace(0, 1, 120)[None].repeat(10, axis=0))
    for place, (name, values) in enumerate(maps.items()):
        x, y = place % _ACROSS * _PANEL + 10, place // _ACROSS * height + 10
        low, high = colour_limits(values)
        shown = np.where(maps[DENSITY] > 0, (values - low) / (high - low), np.nan)
        sheet.paste(_coloured(shown).resize(size, Image.Resampling.NEAREST), (x, y + 42))
        sheet.paste(scale, (x, y + 25))
        span = " to ".join(f"{end:,.0f}" if end >= 100 else f"{end:.3g}" for end in (low, high))
        pen.text((x, y), name, "black", font_size=16)
        pen.text((x + 128, y + 22), span, "black", font_size=13)
    return sheet


def _coloured(shares: Floats) -> Image.Image:
    levels = (255 * np.nan_to_num(shares).clip(0, 1)).astype(np.uint8)
    rgb = cv2.applyColorMap(levels, cv2.COLORMAP_VIRIDIS)[..., ::-1]
    return Image.fromarray(np.where(np.isnan(shares)[..., None], np.uint8(235), rgb))
