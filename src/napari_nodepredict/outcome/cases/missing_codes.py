"""Numbers such as 999 and -99, which registries write where a value is not known."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from napari_nodepredict.arrays import Floats
from napari_nodepredict.errors import InputError
from napari_nodepredict.outcome.cases.choices import Names
from napari_nodepredict.settings import Settings
from napari_nodepredict.tables.layout import column_name
from napari_nodepredict.tables.rows import row_name

_NINES = [10**digits - 1 for digits in range(1, 8)]
_CODES = np.array(
    [-1, 99.9, 99.99, 999.9, 999.99, -99.9, -999.9, 777, 888, 8888, 998, 9998, -88, -888]
    + [sign * nines for nines in _NINES for sign in (1, -1)]
)
_MOST_ROWS_NAMED = 5


class Codes(Settings):
    """What the user has said of such numbers, each as `999` or as `tumour_size_mm=999`."""

    missing: Names = ()
    real: Names = ()

    def __or__(self, later: "Codes") -> "Codes":
        """Both, and where they disagree the later."""
        kept = [[x for x in own if x not in later.missing + later.real] for _, own in self]
        return Codes(missing=(*kept[0], *later.missing), real=(*kept[1], *later.real))

    def blanked(self, table: pd.DataFrame, columns: Iterable[str]) -> pd.DataFrame:
        """The table with the missing values of these columns emptied."""
        table = table.copy(deep=False)
        for column in set(columns) & set(table.columns):
            if values := _values(self.missing, column) - _values(self.real, column):
                numbers = pd.to_numeric(table[column], errors="coerce")
                table[column] = table[column].mask(numbers.isin(values))
        return table

    def refuse_unexplained(
        self, predictors: pd.DataFrame, table: pd.DataFrame, usual: Sequence[Floats] | None = None
    ) -> None:
        """Stop at a code that lies far from its column's other values, or from the `usual` ones."""
        values = predictors.to_numpy()
        for position in np.flatnonzero(np.isin(values, _CODES).any(axis=0)).tolist():
            column, cells = predictors.columns[position], values[:, position]
            known = np.unique(cells[~np.isnan(cells)])
            for code in set(known[np.isin(known, _CODES)]) - _values(self.real, column):
                # Codes come in families, such as 998 and 999, which must not vouch for each other.
                others = known[(known != code) & ~(np.isin(known, _CODES) & (abs(known) > 100))]
                if _stands_apart(code, others if usual is None else usual[position], usual is None):
                    raise InputError(_question(predictors[column], code, table))


def _values(declared: Iterable[str], column: str) -> set[float]:
    values = set()
    for text in declared:
        name, _, value = text.rpartition("=")
        if not re.fullmatch(r"\s*-?\d+(\.\d+)?\s*", value):
            raise InputError(f"'{text}' is no number. Write 999, or tumour_size_mm=999.")
        if not name or column_name(name) == column_name(column):
            values.add(float(value))
    return values


def _stands_apart(code: float, others: Floats, are_all: bool) -> bool:
    if not len(others):
        return False
    low, high = others.min(), others.max()
    if code == 9:  # Among grades it is a code, and among counts a count.
        return 1 <= high <= 4 and low >= 0 and not (others % 1).any()
    if code == -1:  # Scales of -1, 0 and 1 are common, and so are standardised values.
        return low >= 0 and high > 1 and (len(others) > 2 or not are_all)
    return code < 0 <= low or max(low - code, code - high) > (high - low) / 2


def _question(values: pd.Series, code: float, table: pd.DataFrame) -> str:
    rows = [row_name(table, row).removeprefix("row ") for row in values.index[values == code]]
    where = f"row{'s' * (len(rows) > 1)} {', '.join(rows[:_MOST_ROWS_NAMED])}"
    if len(rows) > _MOST_ROWS_NAMED:
        where += f" and {len(rows) - _MOST_ROWS_NAMED} more"
    declared = f"{values.name}={code:.8g}"
    return (
        f"{values.name} is {code:.8g} in {where}, far from its other values: it may be a code for "
        f"'not known'. Declare it missing (--missing {declared}) or real (--real {declared})."
    )
