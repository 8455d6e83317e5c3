"""Each nucleus's DAB grade, and the scores of a region."""

import numpy as np
import pandas as pd

from napari_nodepredict.arrays import Array
from napari_nodepredict.features.ihc.settings import IhcSettings


def grade(table: pd.DataFrame, settings: IhcSettings) -> pd.DataFrame:
    """The table with `intensity` (0 to 3) and `positive`, from `dab_od`.

    With a trained classifier, a positive nucleus also has at least half of its pixels classed so.
    """
    dab = table["dab_od"].to_numpy()
    thresholds = settings.weak_od, settings.moderate_od, settings.strong_od
    intensity = np.sum([dab >= threshold for threshold in thresholds], axis=0)
    if "positive_pixels_percent" in table:
        intensity *= table["positive_pixels_percent"].to_numpy() >= 50
    return table.assign(positive=intensity > 0, intensity=intensity)


def scores_from_counts(counts: Array) -> dict[str, float | None]:
    """Counts, percent positive, H-score and Allred score from the nuclei at 0, 1+, 2+ and 3+.

    Without nuclei the scores are None, which is not the same as a negative result.
    """
    negative, weak, moderate, strong = map(int, counts)
    positive = weak + moderate + strong
    total, weighted = negative + positive, weak + 2 * moderate + 3 * strong
    # Allred's steps: any, then 1/100, and over 1/10, 1/3 and 2/3. Integers keep them exact.
    proportion = 0
    if positive:
        steps = 100 * positive >= total, 10 * positive > total, 3 * positive > total
        proportion = 1 + sum(steps) + (3 * positive > 2 * total)
    intensity = (2 * weighted + positive) // (2 * positive) if positive else 0
    scores = {
        "percent_positive": 100 * positive / max(total, 1),
        "h_score": 100 * weighted / max(total, 1),
        "allred_proportion": proportion,
        "allred_intensity": intensity,
        "allred": proportion + intensity,
    }
    return {
        "negative_count": negative,
        "positive_count": positive,
        "weak_count": weak,
        "moderate_count": moderate,
        "strong_count": strong,
        **(scores if total else dict.fromkeys(scores)),
    }
