"""Case tables of random numbers, whose best possible AUC is known."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtri

from napari_nodepredict.columns import CASE, HISTOLOGY_COLUMNS, NODE_STATUS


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
