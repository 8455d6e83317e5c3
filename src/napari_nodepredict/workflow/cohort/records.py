"""What a study stores: its plan, each case's result, and the user's corrections."""

import hashlib
from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic import Field, JsonValue

from napari_nodepredict.settings import ALGORITHMS_KEY, Stage
from napari_nodepredict.storage import Document
from napari_nodepredict.workflow.cohort.case_list import Case, Cells
from napari_nodepredict.workflow.cohort.settings import CohortSettings
from napari_nodepredict.workflow.recipe import ALGORITHMS, Recipe, StoredRecipe

State = Literal["waiting", "running", "done", "no summary", "skipped", "failed"]

_BLOCK_BYTES, _BLOCKS = 2**16, 64
_SMALL_FILE_BYTES = 2**25


class Plan(Document):
    """What the last run was asked to do. Paths are absolute, with forward slashes."""

    KIND: ClassVar[str] = "cohort"
    FORMAT_VERSION: ClassVar[int] = 2

    version: str
    folder: str
    """Where the study was then, so that files that have moved with it can be found."""
    source: str
    clinical: str | None = None
    recipe: StoredRecipe
    decided_by: dict[str, JsonValue]
    """`deciding(recipe)` as it was then. The results' folders are named after it."""
    settings: CohortSettings
    cases_without_row: list[str] = Field(default_factory=list)
    rows_without_case: list[str] = Field(default_factory=list)
    cases: list[Case]

    @classmethod
    def migrated(cls, fields: dict[str, Any], version: int) -> dict[str, Any]:
        if version == 1 and isinstance(recipe := fields.get("recipe"), dict):
            fields["decided_by"] = {name: x for name, x in recipe.items() if name != "snake"}
        return fields


def deciding(recipe: Recipe) -> dict[str, JsonValue]:
    """All of a recipe, and of this release, that decides a case's result."""
    return {ALGORITHMS_KEY: ALGORITHMS} | recipe.affecting(Stage.HISTOLOGY)


class CaseResult(Document):
    """One case's outcome. It is written last, so a case that has one is complete."""

    KIND: ClassVar[str] = "case result"

    state: State
    problem: str | None = None
    stamps: list[str | None] = Field(default_factory=list)
    """`file_stamp` of each input file, from before it was read."""
    unreadable: list[str] = Field(default_factory=list)
    """Each slide that could not be used, with the reason."""
    slide: int | None = None
    """Which of the case's usable slides was analysed."""
    mpp: float | None = None
    fallback_mpp: float | None = None
    """The cohort's pixel size, if a slide had none of its own."""
    window: str | None = None
    """The area that was analysed, as WKT in (row, column) slide pixels."""
    corrected: bool = False
    corrections_unused: bool = False
    blur_um: float | None = None
    row: Cells = Field(default_factory=dict)
    quantiles: dict[str, list[float]] = Field(default_factory=dict)


class Correction(Document):
    """What the user chose for a case. One without a slide withdraws those before it."""

    KIND: ClassVar[str] = "correction"

    slide: str | None = None
    """The `fingerprint` of the slide that it was made on."""
    window: str | None = None
    """The region, as WKT in (row, column) slide pixels."""
    scope: str = ""
    to_slide_pixels: list[list[float]] | None = None
    """Where the edited labels lie, if there are any. They are in the .npz file beside this one."""


def fingerprint(path: Path) -> str:
    """A digest of a slide's content, whatever its name. Large files are sampled."""
    digest = hashlib.sha256()
    for part in _parts(path):
        size = part.stat().st_size
        digest.update(str(size).encode())
        with part.open("rb") as file:
            if size <= _SMALL_FILE_BYTES:
                digest.update(file.read())
                continue
            for block in range(_BLOCKS):
                file.seek(block * (size - _BLOCK_BYTES) // (_BLOCKS - 1))
                digest.update(file.read(_BLOCK_BYTES))
    return digest.hexdigest()[:32]


def file_stamp(path: Path) -> str | None:
    """What changes whenever a file does, or None if the file cannot be reached."""
    try:
        # A change may fall between the samples of a large file, so its date counts too.
        large = [s for part in _parts(path) if (s := part.stat()).st_size > _SMALL_FILE_BYTES]
        return "-".join([fingerprint(path), *(str(int(stat.st_mtime)) for stat in large)])
    except OSError:
        return None


def _parts(path: Path) -> list[Path]:
    """The files that make up a slide."""
    if path.is_dir():
        return sorted(path.glob("*.dcm"))
    is_mirax = path.suffix.lower() == ".mrxs"
    return [path, *sorted(path.with_suffix("").glob("*.dat"))] if is_mirax else [path]
