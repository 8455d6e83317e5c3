"""The ways in which a table's columns group its rows, and how alike the rows of a group are."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from napari_nodepredict.arrays import Array, Floats
from napari_nodepredict.columns import split_column
from napari_nodepredict.outcome.cases.predictors import as_text
from napari_nodepredict.tables.layout import column_name

CLEAR = 0.001
"""A table has many columns, so a pattern in one of them counts only below this P."""

_MOST_PARTS = 12
_GAP = re.compile(r"(?<=[^\W_])[\W_]")


class Grouping(NamedTuple):
    """A key for each row, from a column or from the start of the names in it. NaN is no key."""

    column: str
    keys: pd.Series
    is_start: bool = False

    @property
    def label(self) -> str:
        if self.is_start:
            return f"the start of '{self.column}', such as '{self.keys.mode()[0]}'"
        return f"'{self.column}'"

    @property
    def numbers(self) -> pd.Series | None:
        """The keys as numbers, if all are."""
        numbers = pd.to_numeric(self.keys, errors="coerce")
        return numbers if numbers.count() == self.keys.count() else None

    def is_named(self, words: str) -> bool:
        """Whether the column's name has one of these words, given as a pattern."""
        return not self.is_start and bool(re.search(f"(^|_)({words})(_|$)", _words(self.column)))

    @property
    def describes_cases(self) -> bool:
        """Whether the name is that of a finding, of the clinic's or of our own analysis."""
        return self.is_named(
            r"age|sex|gender|race|ethnicity|menopaus\w*|grade|hng|\w*type|histolog\w*|size|stage"
            r"|[ycp]{0,2}[tnm]$|tnm|nodes?|nodal|status|lvi|invasion|margins?|side|laterality"
            r"|er|pr|her|ki|bcl|marker|\w*therapy|treatment|surgery|diagnosis|outcome|recur\w*"
            r"|metasta\w*|surviv\w*|death|days|months|years|time|percent|score|allred|nuclei"
            r"|cells|count|mm|cm|analysis|review|covers|corrected|lymphocyte|looks|measured"
        )


def _words(column: str) -> str:
    return re.sub(r"(?<=[a-z]{2})\d+", "", column_name(column))


def keys_of(cells: pd.Series) -> pd.Series:
    """Names in which letter case and the zeros that a spreadsheet drops make no difference."""
    text = as_text(cells).astype("string").str.casefold()
    return text.str.replace(r"^0+(\d+)$", r"\1", regex=True).astype(object).where(text.notna())


def starts_of(keys: pd.Series) -> list[pd.Series]:
    """Names without their last letters, then their first parts: 'p1_2b' gives 'p1_2' and 'p1'."""
    names = keys.dropna().astype(object)
    ends = [[gap.start() for gap in _GAP.finditer(name)] for name in names]
    starts = [[re.sub(r"(?<=\d)[^\W\d_]+\d*(\.\w+)?$", "", name) for name in names]]
    for parts in range(min(max(map(len, ends), default=0), _MOST_PARTS)):
        cut = zip(names, ends, strict=True)
        starts.append([name[: at[parts]] if parts < len(at) else name for name, at in cut])
    return [pd.Series(each, names.index, object).reindex(keys.index) for each in starts]


def groupings_of(table: pd.DataFrame, skipped: Iterable[str]) -> Iterator[Grouping]:
    """Each way to part the rows in which some share a key. Measured features give none."""
    for column in table.columns.difference(list(skipped), sort=False):
        is_measured = table[column].dtype.kind == "f" and table[column].is_unique
        if is_measured or split_column(str(column)):
            continue
        keys = keys_of(table[column])
        found = [Grouping(column, keys)]
        if table[column].dtype.kind not in "biufM" and keys.nunique() > len(keys) / 5:
            found += [Grouping(column, start, is_start=True) for start in starts_of(keys)]
        yield from (each for each in found if 1 < each.keys.nunique() < each.keys.count())


def feature_differences(features: pd.DataFrame, groups: Array, outcome: Array) -> pd.DataFrame:
    """By column, the `share` of its variance that lies between groups, and its `p`.

    It is an analysis of covariance on ranks, so what the outcome explains does not count.
    """
    ranks = features.rank(pct=True).fillna(0.5).to_numpy()
    (overall, free), (within, left) = (
        _unexplained(ranks, outcome, each) for each in (np.zeros(len(groups)), groups)
    )
    if not 0 < left < free:
        return pd.DataFrame({"share": 0.0, "p": 1.0}, index=features.columns)
    # The floor makes a column that the outcome explains wholly show no difference.
    overall, within = overall + 1e-12, within + 1e-12
    ratio = (overall - within) / (free - left) / (within / left)
    share = (1 - within / left / (overall / free)).clip(0)
    return pd.DataFrame(
        {"share": share, "p": stats.f.sf(ratio, free - left, left)}, index=features.columns
    )


def _unexplained(values: Floats, outcome: Array, groups: Array) -> tuple[Floats, int]:
    """Each column's sum of squares after the groups and the outcome, and its degrees of freedom."""
    rest = centred(np.column_stack([outcome, values]), groups)
    spread, free = rest[:, 0] @ rest[:, 0], len(rest) - len(pd.unique(groups))
    squares = (rest[:, 1:] ** 2).sum(0)
    if spread < 1e-9:
        return squares, free
    return (squares - (rest[:, 0] @ rest[:, 1:]) ** 2 / spread).clip(0), free - 1


def centred(values: Array, groups: Array) -> Floats:
    """Each row less the mean of its group."""
    table = pd.DataFrame(values, dtype=float)
    return (table - table.groupby(groups).transform("mean")).to_numpy().reshape(values.shape)


def features_differ(differences: pd.DataFrame) -> bool:
    """Whether any column clearly differs, given how many there are."""
    return bool(differences["p"].min() * len(differences) < CLEAR)


def outcome_difference(outcome: Floats, groups: Array) -> tuple[float, float]:
    """The share of the outcome's variance that lies between groups, and its chi-squared P."""
    count, levels, total = len(outcome), len(pd.unique(groups)), np.var(outcome)
    if total < 1e-12 or not 1 < levels < count:
        return 0.0, 1.0
    within = np.var(centred(outcome, groups)) / total
    share = 1 - within * (count - 1) / (count - levels)
    return float(share), float(stats.chi2.sf((count - 1) * (1 - within), levels - 1))
