"""A study's cases and their slides, from a folder or a case table, with clinical data joined."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import pandas as pd
from pydantic import BaseModel

from napari_nodepredict.columns import CASE, DIAGNOSIS, MARKER, NODE_STATUS
from napari_nodepredict.errors import InputError, listed
from napari_nodepredict.tables.files import read_table
from napari_nodepredict.tables.rows import row_name
from napari_nodepredict.tables.values import is_id_column

MAX_SLIDES = 50_000

Cells = dict[str, Any]

_CASE_COLUMNS = (CASE, "patient", "patient_id", "id")
_SLIDE_COLUMNS = ("slide", "slide_path", "slide_file", "file", "filename", "path", "image")
_MPP_COLUMNS = ("mpp", "pixel_size", "pixel_size_um", "um_per_pixel", "um_px", "mpp_um")
_ANNOTATION_COLUMNS = ("annotation", "annotations", "annotation_file")
_ONE_PER_CASE = (NODE_STATUS, DIAGNOSIS, "patient")


class SlideEntry(BaseModel, frozen=True):
    """One slide of a case. Paths are absolute, with forward slashes."""

    path: str
    mpp: float | None = None
    marker: str | None = None
    annotation: str | None = None
    cells: Cells = {}
    """The slide's row of the case table."""

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def files(self) -> list[str]:
        """All that is read for this slide."""
        return [path for path in (self.path, self.annotation) if path]


class Case(BaseModel, frozen=True):
    """A case, its slides, and the cells that belong to no single slide."""

    id: str
    slides: list[SlideEntry]
    cells: Cells = {}

    def usable_slides(self, excluded_markers: str, is_ihc: bool) -> list[SlideEntry]:
        """The slides without an excluded marker. Of H&E and IHC slides, those of the stain."""
        excluded = set(map(_marker_key, re.split("[,;]", excluded_markers))) - {""}
        kept = [slide for slide in self.slides if _marker_key(slide.marker) not in excluded]
        return [slide for slide in kept if (_marker_key(slide.marker) == "he") != is_ihc] or kept


class Joined(NamedTuple):
    """Cases with their clinical cells, and the ids on either side that found no partner."""

    cases: list[Case]
    cases_without_row: list[str]
    rows_without_case: list[str]


def case_key(case_id: str) -> str:
    """What two spellings of one id share. Leading zeros count."""
    return unicodedata.normalize("NFKC", case_id).strip().casefold()


def read_cases(source: Path) -> list[Case]:
    """The cases of a table, or of a folder whose slides are named after their cases."""
    table = _list_folder(source) if source.is_dir() else read_table(source)
    slide, mpp, annotation = (
        _first_column(table, names) for names in (_SLIDE_COLUMNS, _MPP_COLUMNS, _ANNOTATION_COLUMNS)
    )
    if slide is None:
        raise InputError(
            f"{source.name} has no column 'slide', only {listed(list(table.columns), 8)}. "
            "Add one with the path of each slide."
        )
    if not 0 < len(table) <= MAX_SLIDES:
        raise InputError(f"{source.name} lists {len(table):,} slides. List 1 to {MAX_SLIDES:,}.")
    if mpp and not pd.api.types.is_numeric_dtype(table[mpp]):
        raise InputError(f"Column {mpp} of {source.name} holds words. Give numbers only, in µm.")
    rows = _records(table)
    typed_paths = {str(row[c]) for row in rows for c in (slide, annotation) if c and row[c]}
    paths = _locate(typed_paths, source if source.is_dir() else source.parent)
    id_column = _first_column(table, _CASE_COLUMNS)
    by_case: dict[str, list[tuple[str, Cells]]] = defaultdict(list)
    for position, row in enumerate(rows):
        case_id = row[id_column] if id_column else PureWindowsPath(str(row[slide] or "")).stem
        if not case_id:
            raise InputError(f"{source.name} has no case in {row_name(table, position)}. Add it.")
        by_case[case_key(case_id)].append((case_id, row))

    def entry(row: Cells) -> SlideEntry:
        return SlideEntry(
            path=paths[str(row[slide])],
            mpp=row.get(mpp or ""),
            marker=None if row.get(MARKER) is None else str(row[MARKER]),
            annotation=paths.get(str(row.get(annotation or ""))),
            cells=row,
        )

    cases = []
    for group in by_case.values():
        case_id, case_rows = group[0][0], [row for _, row in group]
        shared = _shared_cells(case_id, case_rows, own={slide, mpp, annotation, MARKER})
        cases.append(
            Case(id=case_id, slides=[entry(r) for r in case_rows if r[slide]], cells=shared)
        )
    return cases


def join_clinical(cases: Sequence[Case], path: Path) -> Joined:
    """Add each case's row of a clinical table. A column that it has already gets a prefix."""
    table = read_table(path)
    ours = {case_key(case.id) for case in cases}
    candidates = [CASE] if CASE in table else [table.columns[0], *filter(is_id_column, table)]
    ids = max(
        (table[name].dropna().astype(str) for name in candidates),
        key=lambda column: len(ours.intersection(map(case_key, column))),
    )
    records = _records(table.drop(columns=ids.name))
    rows: dict[str, Cells] = {}
    for position, case_id in zip(ids.index, ids, strict=True):
        key = case_key(case_id)
        if key in ours and rows.setdefault(key, records[position]) != records[position]:
            raise InputError(
                f"{path.name} has a second, different row for case {case_id} in "
                f"{row_name(table, position)}. Keep one row per case."
            )
    if not rows:
        raise InputError(
            f"No id in {path.name} matches a case. It has {listed(list(ids), 3)}, and the cases "
            f"are {listed([case.id for case in cases], 3)}. Put the same ids in a column 'case'."
        )

    def with_row(case: Case) -> Case:
        row = rows.get(case_key(case.id), dict.fromkeys(records[0]))
        added = {f"clinical_{name}" if name in case.cells else name: row[name] for name in row}
        return case.model_copy(update={"cells": case.cells | added})

    return Joined(
        [with_row(case) for case in cases],
        [case.id for case in cases if case_key(case.id) not in rows],
        [case_id for case_id in ids if case_key(case_id) not in ours],
    )


def _list_folder(folder: Path) -> pd.DataFrame:
    from napari_nodepredict.slides.opening import SLIDE_SUFFIXES

    def is_slide(path: Path) -> bool:
        if path.is_dir():
            return any(path.glob("*.dcm"))
        return path.suffix.lower() in SLIDE_SUFFIXES and path.suffix.lower() != ".dcm"

    found = [p for p in sorted(folder.iterdir()) if not p.name.startswith(".") and is_slide(p)]
    if not found:
        raise InputError(
            f"{folder} holds no slides. For slides in subfolders, list them in a case table."
        )
    ids = [path.name if path.is_dir() else path.stem for path in found]
    return pd.DataFrame({CASE: ids, "slide": [path.name for path in found]})


def _first_column(table: pd.DataFrame, names: Sequence[str]) -> str | None:
    return next((name for name in names if name in table), None)


def _records(table: pd.DataFrame) -> list[Cells]:
    return table.astype(object).where(table.notna(), None).to_dict("records")


def _shared_cells(case_id: str, rows: Sequence[Cells], own: set[str | None]) -> Cells:
    """Each column's value where the case's rows agree on it or leave it blank."""
    cells: Cells = {}
    for name in rows[0]:
        values = {case_key(str(row[name])): row[name] for row in rows if row[name] is not None}
        if len(values) > 1 and name in _ONE_PER_CASE:
            raise InputError(
                f"Case {case_id} has more than one {name}: {listed(list(values.values()))}. "
                "Make its rows agree, or give them different case ids."
            )
        cells[name] = values.popitem()[1] if len(values) == 1 and name not in own else None
    return cells


def _locate(typed_paths: Iterable[str], folder: Path) -> dict[str, str]:
    """Absolute paths. One from a Windows drive that is not here is sought under `folder`."""
    paths, sought = {}, {}
    for typed in typed_paths:
        windows = PureWindowsPath(typed.strip('"'))
        path = folder.absolute() / Path(windows.as_posix()).expanduser()
        paths[typed] = path.as_posix()
        if windows.drive and not path.exists():
            tails = (folder.joinpath(*windows.parts[i:]) for i in range(1, len(windows.parts)))
            sought[typed] = next(filter(Path.exists, tails), None)
            paths[typed] = windows.as_posix()
    # Two files that share a name must not both become the one that lies beside the table.
    claims = Counter(sought.values())
    return paths | {t: p.absolute().as_posix() for t, p in sought.items() if p and claims[p] == 1}


def _marker_key(marker: str | None) -> str:
    return re.sub(r"[\W_]|neu$", "", (marker or "").casefold())
