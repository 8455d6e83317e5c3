"""A whole slide's results in the viewer: the label pyramid, and one heat map at a time."""

from pathlib import Path
from typing import Any

import numpy as np
import shapely
from napari.layers import Image, Labels, Shapes
from qtpy.QtWidgets import QComboBox

from napari_nodepredict.gui.controls.panel import Panel
from napari_nodepredict.gui.layers import adapter, roles
from napari_nodepredict.gui.layers.grid_maps import show_map
from napari_nodepredict.gui.layers.slide import LayerData
from napari_nodepredict.gui.session.outdated import making_of
from napari_nodepredict.gui.session.search_area import whole_area
from napari_nodepredict.workflow.recipe import Recipe

_MAPS, _BIN = "heat_maps", "bin_um"


def show_whole_slide(
    viewer: Any,
    image: Image,
    out: Path,
    recipe: Recipe,
    within: shapely.Geometry | None = None,
    drawn_in: Shapes | None = None,
) -> None:
    """Lay the nuclei and the density map of `analyze_whole_slide`'s folder on their slide."""
    from napari_nodepredict.workflow.whole_slide.analysis import HEAT_MAPS, LABELS
    from napari_nodepredict.workflow.whole_slide.maps import BIN_UM, DENSITY, read_heat_maps

    levels, mpp, origin_um = _lazy_pyramid(out / LABELS)
    to_pixels = np.diag([mpp, mpp, 1.0])
    to_pixels[:2, 2] = origin_um
    to_pixels[:2] /= np.array(adapter.pixel_size(image))[:, None]
    metadata = {_MAPS: read_heat_maps(out / HEAT_MAPS), _BIN: BIN_UM}
    whole = whole_area(image)
    metadata |= making_of(image, recipe, whole if within is None else within & whole, drawn_in)
    # The number of levels may differ from last time, which a layer cannot follow.
    if (earlier := adapter.result_of(viewer, image, roles.ALL_NUCLEI)) is not None:
        viewer.layers.remove(earlier)
    nuclei = adapter.show_result(
        viewer, image, roles.ALL_NUCLEI, Labels, levels, to_pixels=to_pixels, metadata=metadata,
        helper=True, opacity=0.5,
    )  # fmt: skip
    _show_heat_map(viewer, nuclei, DENSITY)
    adapter.announce(nuclei)


class HeatMapList(QComboBox):
    """Picks the heat map of the last whole slide shown. It is hidden until there is one."""

    def __init__(self, panel: Panel) -> None:
        super().__init__(panel)
        self._viewer = panel.viewer
        self.setToolTip("The nuclei per mm², or a feature's mean, in squares of 100 µm.")
        self.activated.connect(self.choose)
        panel.listen(panel.viewer.layers.events, self._follow_layers)
        self._follow_layers()

    def choose(self, index: int) -> None:
        """Show the map at this place in the list. The first entry shows none."""
        self.setCurrentIndex(index)
        _show_heat_map(self._viewer, self._nuclei(), self.itemData(index))

    def _nuclei(self) -> Labels | None:
        shown = (x for x in reversed(self._viewer.layers) if adapter.role_of(x) == roles.ALL_NUCLEI)
        return next((x for x in shown if adapter.source_of(self._viewer, x) is not None), None)

    def _follow_layers(self, event: Any = None) -> None:
        if event is not None and event.type not in ("inserted", "removed"):
            return
        nuclei = self._nuclei()
        if event is None or nuclei is None or adapter.role_of(event.value) == roles.ALL_NUCLEI:
            self.clear()
            self.addItem("No heat map")
            for name in () if nuclei is None else nuclei.metadata[_MAPS]:
                self.addItem(f"Heat map: {name}", name)
            self.setCurrentIndex(1)
        self.setHidden(nuclei is None)


def label_pyramid_layer(path: Path) -> LayerData:
    """A labels.ome.zarr in µm, where it lies on its slide if our reader opened that."""
    levels, mpp, origin_um = _lazy_pyramid(path)
    options = {
        "name": f"All nuclei · {path.resolve().parent.name}",
        "scale": (mpp, mpp),
        "translate": origin_um,
        "units": ("um", "um"),
        "opacity": 0.5,
        "metadata": {adapter.HELPER: True},
    }
    return levels, options, "labels"


def _lazy_pyramid(path: Path) -> tuple[Any, float, tuple[float, float]]:
    import dask.array as da

    from napari_nodepredict.formats.labels.pyramid import read_label_pyramid

    levels, mpp, origin_um = read_label_pyramid(path)
    # napari's brush would write into a single zarr level, so that one is copied.
    lazy = [da.from_array(level, chunks=level.chunks, name=False) for level in levels]
    return lazy if len(lazy) > 1 else np.asarray(levels[0]), mpp, origin_um


def _show_heat_map(viewer: Any, nuclei: Labels, name: str | None) -> None:
    image: Any = adapter.source_of(viewer, nuclei)
    if name is not None:
        maps = nuclei.metadata[_MAPS]
        values = np.where(next(iter(maps.values())) > 0, maps[name], np.nan)
        show_map(
            viewer, image, roles.HEAT_MAP, values, nuclei.metadata[_BIN], f"{name} · {image.name}"
        )
    elif (heat_map := adapter.result_of(viewer, image, roles.HEAT_MAP)) is not None:
        heat_map.visible = False
