"""Case tables of random numbers, whose best possible AUC is known."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtri

from napari_nodepredict.columns import CASE, COLOUR_FEATURES, HISTOLOGY_COLUMNS, NODE_STATUS


def random_case_table(
    cases: int = 101,
    seed: int = 0,
    *,
    positive_share: float = 0.5,
    best_auc: float = 0.5,
    planted_in: Sequence[str] = ("area_um2_mean",),
) -> pd.DataFrame:
    """The 44 histology columns as independent normal noise, with an effect if one is asked for.

    Parameters
    ----------
    best_auc
        The AUC of a model that knew the truth. At 0.5 the table is pure noise.
    planted_in
        The columns that share the effect equally. More columns make it harder to find.
    """
    rng = np.random.default_rng(seed)
    positive = rng.permutation(cases) < round(positive_share * cases)
    table = pd.DataFrame(rng.normal(size=(cases, len(HISTOLOGY_COLUMNS))), None, HISTOLOGY_COLUMNS)
    table.loc[positive, list(planted_in)] += ndtri(best_auc) * np.sqrt(2 / len(planted_in))
    table.insert(0, CASE, [f"random-{number + 1:03}" for number in range(cases)])
    table.insert(1, NODE_STATUS, np.where(positive, "positive", "negative"))
    return table


def with_fields(table: pd.DataFrame, fields: int = 4, seed: int = 0) -> pd.DataFrame:
    """Each case as a `patient` with several fields, which differ by half as much as patients do."""
    rows = table.loc[table.index.repeat(fields)].reset_index(drop=True)
    noise = np.random.default_rng([seed, 1]).normal(0, 0.5, (len(rows), len(HISTOLOGY_COLUMNS)))
    rows[list(HISTOLOGY_COLUMNS)] += noise
    return rows.assign(patient=rows[CASE], case=[f"field-{row + 1:03}" for row in rows.index])


def site_case_table(cases: int = 101, seed: int = 0, sites: int = 4) -> pd.DataFrame:
    """Noise in which each `site` has its own tint, and from 15% to 85% positive cases."""
    rng, table = np.random.default_rng([seed, 2]), random_case_table(cases, seed)
    site = rng.permutation(cases) % sites
    colour = [name for name in HISTOLOGY_COLUMNS if name.startswith(COLOUR_FEATURES)]
    table[colour] += rng.normal(0, 1.5, (sites, len(colour)))[site]
    positive = rng.random(cases) < np.linspace(0.15, 0.85, sites)[site]
    table[NODE_STATUS] = np.where(positive, "positive", "negative")
    return table.assign(site=[f"hospital {number + 1}" for number in site])
