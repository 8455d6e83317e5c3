"""The settings that all the widgets of one viewer share, as one recipe."""

import weakref
from typing import Any

from psygnal import Signal

from napari_nodepredict.workflow.recipe import Recipe


class ViewerRecipe:
    """Holds the current recipe, so that a form, a loaded file and a run cannot disagree."""

    changed = Signal()

    def __init__(self) -> None:
        self.value = Recipe()

    def replace(self, recipe: Recipe) -> None:
        if recipe != self.value:
            self.value = recipe
            self.changed.emit()

    def section(self, name: str | None) -> Any:
        """The settings of one step, or for None the whole recipe."""
        return getattr(self.value, name) if name else self.value

    def replace_section(self, name: str | None, settings: Any) -> None:
        self.replace(self.value.model_copy(update={name: settings}) if name else settings)

    def update(self, **fields: Any) -> None:
        """Replace some of the recipe's fields, as in `update(stain="he")`."""
        self.replace(Recipe.model_validate(dict(self.value) | fields))


_recipes: dict[int, ViewerRecipe] = {}


def recipe_of(viewer: Any) -> ViewerRecipe:
    """The recipe of this viewer. It lasts as long as the viewer does."""
    if id(viewer) not in _recipes:
        _recipes[id(viewer)] = ViewerRecipe()
        weakref.finalize(viewer, _recipes.pop, id(viewer))
    return _recipes[id(viewer)]
