"""The analysis options that several commands share. They are the recipe's own fields."""

from pathlib import Path
from typing import Annotated, Self

from cyclopts import Parameter
from pydantic import Field, field_validator, model_validator

from napari_nodepredict.classes.settings import ClassSettings
from napari_nodepredict.features.ihc.settings import IhcSettings
from napari_nodepredict.stain.settings import StainModel
from napari_nodepredict.workflow.recipe import Recipe

Switch = Annotated[bool, Parameter(negative=())]
Overwrite = Annotated[
    Switch,
    Parameter(help="Replace files that are not this command's own earlier, unedited output."),
]


class _ClassOptions(ClassSettings):
    classifier: Annotated[None, Parameter(parse=False)] = None  # It comes with a recipe.


class _IhcOptions(IhcSettings):
    @model_validator(mode="after")
    def _in_order(self) -> Self:
        """The check waits until `to_recipe`, since a recipe may hold the other thresholds."""
        return self


@Parameter(name="*", group="Analysis")
class AnalysisOptions(Recipe):
    """`--stain` or `--recipe`, and any settings that are to differ from the recipe's."""

    stain: str | None = Field(  # type: ignore[assignment]
        None, description="he, ihc, or the file of a trained stain classifier."
    )
    classes: _ClassOptions = _ClassOptions()
    ihc: _IhcOptions = _IhcOptions()
    recipe: Path | None = Field(
        None, description="A saved recipe. It stands in for --stain and all other settings."
    )

    @field_validator("stain", mode="before")
    @classmethod
    def _known_preset(cls, stain: object) -> object:
        """Replaces the recipe's check until `to_recipe`, since the text may name a file."""
        return stain

    def files(self) -> list[Path | None]:
        """The files that the settings are read from."""
        return [self.recipe, Path(self.stain) if self.stain else None]

    def to_recipe(self) -> Recipe:
        """The recipe file's settings, or the defaults, under those that were typed."""
        fields = Recipe.load(self.recipe).model_dump() if self.recipe else {}
        for name, typed in self.model_dump(exclude_unset=True, exclude={"recipe"}).items():
            fields[name] = fields.get(name, {}) | typed if isinstance(typed, dict) else typed
        if self.stain and Path(self.stain).is_file():
            fields["stain"] = StainModel.load(self.stain)
        return Recipe(**fields)
