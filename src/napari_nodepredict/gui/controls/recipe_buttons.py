"""Buttons that save the viewer's settings as a recipe file, and restore them from one."""

from qtpy.QtWidgets import QWidget

from napari_nodepredict.gui.controls.panel import Panel, side_by_side
from napari_nodepredict.workflow.recipe import Recipe

_KINDS = "Recipe (*.json)"


def recipe_buttons(panel: Panel) -> QWidget:
    """A row for `panel` with Save recipe and Load recipe."""

    def save() -> None:
        if path := panel.ask_save("Save recipe", "recipe.json", _KINDS):
            panel.recipe.value.save(path)
            panel.say(f"Saved {path.name}. On the command line, use it with --recipe.")

    def load() -> None:
        if path := panel.ask_open("Load recipe", _KINDS):
            panel.recipe.replace(Recipe.load(path))
            panel.say(f"All widgets now have the settings of {path.name}.")

    return side_by_side(
        panel.button("Save recipe…", save, "Save the stain and every widget's settings."),
        panel.button("Load recipe…", load, "Give every widget the settings of a saved recipe."),
    )
