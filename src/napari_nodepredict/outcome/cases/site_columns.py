"""Which cases share a hospital, scanner or batch, by which a model could guess their outcome."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from napari_nodepredict.arrays import Array, Mask
from napari_nodepredict.errors import InputError, listed
from napari_nodepredict.outcome.cases.choices import NONE
from napari_nodepredict.outcome.cases.groupings import (
    Grouping,
    centred,
    feature_differences,
    features_differ,
    groupings_of,
    keys_of,
    outcome_difference,
)
from napari_nodepredict.outcome.cases.predictors import as_text

NOT_GIVEN = "not given"

# In the order in which they are preferred for holding out.
_SITE_WORDS = (
    r"(site|hospital|cent(er|re)|institut(e|ion)|clinic|lab|laboratory|facility)_?(id|name|code)?"
    r"|tss",
    r"data_?set|cohort",
    r"scanner\w*|microscope",
    r"batch\w*",
)
_IN_THE_BODY = r"tumou?r|primary|biopsy|lesion|anatomic\w*|icd|metasta\w*|recur\w*|disease|[xy]|um"
_FEWEST_PER_SITE = 2
_MOST_UNNAMED = 100
_MOST_CODES = 6


@dataclass(frozen=True, eq=False)
class Sites:
    """A column per kind of site, and a row per case. The first column is held out."""

    table: pd.DataFrame

    @property
    def columns(self) -> list[str]:
        return list(self.table.columns)

    @cached_property
    def held_out(self) -> Array:
        return self.table.iloc[:, 0].to_numpy(object)

    @cached_property
    def names(self) -> Array:
        """Cases are compared only if they agree in every column, and so share a name here."""
        return np.array([", ".join(row) for row in self.table.to_numpy(object)], dtype=object)

    @cached_property
    def codes(self) -> Array:
        return pd.factorize(self.names)[0]

    def among(self, kept: Mask) -> Self:
        return replace(self, table=self.table[kept].reset_index(drop=True))


def sites_in(rows: pd.DataFrame, columns: Sequence[str]) -> Sites:
    """The sites as written. Spellings that differ only in letter case are one."""

    def names(cells: pd.Series) -> pd.Series:
        return as_text(cells).groupby(keys_of(cells)).transform("first").fillna(NOT_GIVEN)

    return Sites(pd.DataFrame({name: names(rows[name]).to_numpy(object) for name in columns}))


def is_named_as_site(grouping: Grouping) -> bool:
    return grouping.is_named("|".join(_SITE_WORDS)) and not grouping.is_named(_IN_THE_BODY)


def find_sites(
    rows: pd.DataFrame,
    predictors: pd.DataFrame,
    outcome: Array,
    patients: Array,
    *,
    given: Sequence[str],
    skipped: Sequence[str],
) -> Sites | None:
    """The `given` columns, then those that are named as sites.

    Raises
    ------
    InputError
        If none is given and another column behaves as a site does, or no site has both outcomes.
    """
    if list(given) == [NONE]:
        return None
    for name in given:
        if keys_of(rows[name]).nunique(dropna=False) < 2:
            raise InputError(
                f"'{name}' has 1 site, so none can be held out. Choose another column."
            )
    most = len(set(patients)) / _FEWEST_PER_SITE
    candidates = [each for each in groupings_of(rows, skipped) if each.keys.nunique() <= most]
    named = [
        each.column
        for words in _SITE_WORDS
        for each in candidates
        if each.is_named(words) and is_named_as_site(each)
    ]
    columns = list(dict.fromkeys([*given, *named]))
    sites = sites_in(rows, columns) if columns else None
    if sites and pd.Series(outcome).groupby(sites.codes).nunique().max() < 2:
        raise InputError(
            f"No {' and '.join(columns)} has cases of both classes, so nothing can tell the "
            f"outcome from the site. Add such cases or, if {listed(columns)} is no site, give "
            f"'{NONE}' as the site (--site)."
        )
    for each in () if given else candidates:
        if _behaves_as_site(each, predictors, outcome, patients, sites):
            choice = "copy it into a column and name that" if each.is_start else "name it"
            raise InputError(
                f"Both the features and the outcome differ with {each.label}. If it is a hospital, "
                f"scanner or batch, {choice} as the site (--site). If it describes the tumours, "
                f"give '{columns[0] if columns else NONE}' as the site."
            )
    return sites


def _behaves_as_site(
    grouping: Grouping,
    predictors: pd.DataFrame,
    outcome: Array,
    patients: Array,
    known: Sites | None,
) -> bool:
    """Numbers cannot tell a hospital from a tumour type, so the user is asked."""
    is_predictor = any(name.partition("=")[0] == grouping.column for name in predictors)
    if is_predictor or grouping.describes_cases or grouping.keys.nunique() > _MOST_UNNAMED:
        return False
    first = ~pd.Series(patients).duplicated().to_numpy()
    keys = grouping.keys.fillna(NOT_GIVEN).to_numpy()[first]
    within = known.codes[first] if known else np.zeros(len(keys))
    rest = centred(outcome[first], within)
    if outcome_difference(rest, keys)[1] > 0.05:
        return False
    ranks = centred(predictors[first].rank(pct=True).fillna(0.5).to_numpy(), within)
    if (numbers := grouping.numbers) is not None and numbers.nunique() > _MOST_CODES:
        # A steady rise with the number marks a measurement. Sites' numbers have no order.
        order = numbers[first].rank(pct=True).fillna(0.5)
        trend = np.column_stack([order, rest, np.ones(len(keys))])
        ranks = ranks - trend @ np.linalg.lstsq(trend, ranks, rcond=None)[0]
    return features_differ(feature_differences(pd.DataFrame(ranks), keys, rest))
