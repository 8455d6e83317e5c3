"""The drop-down list that picks the viewer's stain, wherever a widget needs one."""

from qtpy.QtWidgets import QComboBox
from superqt.utils import signals_blocked

from napari_nodepredict.gui.controls.panel import Panel
from napari_nodepredict.stain.settings import StainChoice, StainModel, is_ihc

_PRESETS: dict[str, StainChoice] = {"H&E": "he", "IHC (brown DAB on haematoxylin)": "ihc"}


class StainList(QComboBox):
    """Offers the presets and the last trained classifier. It starts with no stain chosen."""

    def __init__(self, panel: Panel) -> None:
        super().__init__()
        self._session = panel.session
        self._stains = list(_PRESETS.values())
        self.addItems(list(_PRESETS))
        self.setPlaceholderText("Choose…")
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setToolTip("A preset adapts to each slide. Train your own in Stain classifier.")
        self._show_stain()
        self.currentIndexChanged.connect(self._choose)
        panel.listen(panel.session.events.recipe, self._show_stain)

    def why_unset(self) -> str | None:
        """A blocker for buttons."""
        return "Choose the stain first." if self._session.recipe.stain is None else None

    def _choose(self, index: int) -> None:
        self._session.update_recipe(stain=self._stains[index])

    def _show_stain(self) -> None:
        stain = self._session.recipe.stain
        with signals_blocked(self):
            if isinstance(stain, StainModel):
                self._stains[len(_PRESETS) :] = [stain]
                self.removeItem(len(_PRESETS))
                self.addItem("Trained (with positives)" if is_ihc(stain) else "Trained")
            self.setCurrentIndex(-1 if stain is None else self._stains.index(stain))
