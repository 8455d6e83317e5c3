"""The drop-down list of a whole slide's heat maps."""

from qtpy.QtWidgets import QComboBox

from napari_nodepredict.features.titles import title_of
from napari_nodepredict.gui.controls.panel import Panel
from napari_nodepredict.gui.layers import roles
from napari_nodepredict.gui.layers.grid_maps import map_of
from napari_nodepredict.gui.layers.notes import notes
from napari_nodepredict.gui.layers.whole_slide import show_heat_map


class HeatMapList(QComboBox):
    """Picks the heat map of the image in use. It is hidden while that has none."""

    def __init__(self, panel: Panel) -> None:
        super().__init__(panel)
        self._session, self._nuclei = panel.session, None
        self.setToolTip("The scored nuclei in squares of 100 µm. It fades as you zoom in.")
        self.activated.connect(self.choose)
        panel.listen(panel.session.changed, self._list_maps)
        self._list_maps()

    def choose(self, index: int) -> None:
        """Show the map at this place in the list. The first entry shows none."""
        self.setCurrentIndex(index)
        show_heat_map(self._session.viewer, self._nuclei, self.itemData(index))

    def _list_maps(self) -> None:
        nuclei = self._session.result(roles.ALL_NUCLEI)
        if nuclei not in (None, self._nuclei):
            self.clear()
            self.addItem("No heat map")
            for name in notes(nuclei).heat_maps or ():
                self.addItem(f"Heat map: {title_of(name)}", name)
        self._nuclei, shown = nuclei, map_of(nuclei)
        self.setCurrentIndex(self.findData(shown.column) if shown else 0)
        self.setHidden(nuclei is None)
