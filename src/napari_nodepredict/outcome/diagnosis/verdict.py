"""From a case's cytology features to a probability and a call, or the reason why there is none."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from napari_nodepredict.columns import CYTOLOGY_COLUMNS
from napari_nodepredict.errors import InputError
from napari_nodepredict.outcome.diagnosis.bundled import (
    BENIGN,
    LOWEST_READING,
    MALIGNANT,
    MALIGNANT_ABOVE,
    NOT_EXCLUDED,
    SIZE,
    SPREAD,
    SUSPICIOUS_ABOVE,
    bundled_rule,
    held_out,
    training_table,
)
from napari_nodepredict.outcome.diagnosis.settings import VOUCHED_FOR, Preparation
from napari_nodepredict.outcome.trained import TrainedModel
from napari_nodepredict.tables.uci import XCYT

MIN_NUCLEI, MAX_NUCLEI, TYPICAL_NUCLEI = 10, 20, 15
"""How many nuclei the paper outlined per case."""

# Small sizes are called benign, so they get the narrower margin.
_BELOW_TRAINING, _ABOVE_TRAINING = 0.95, 1.25


class Verdict(NamedTuple):
    """A probability of malignancy and a call, or else why they are `withheld`."""

    probability: float | None = None
    call: str | None = None
    withheld: str | None = None
    note: str | None = None

    @property
    def headline(self) -> str:
        """The call, in words that agree with its number."""
        if self.probability is None or self.call is None:
            return "No call"
        words = self.call.capitalize()
        if self.call != BENIGN and self.probability < SUSPICIOUS_ABOVE:
            words = f"Probably benign, but {NOT_EXCLUDED}"
        elif self.call != MALIGNANT and self.probability > MALIGNANT_ABOVE:
            words = "Probably malignant"
        percent = round(100 * self.probability)
        chance = "under 1%" if percent < 1 else "over 99%" if percent > 99 else f"{percent}%"
        return f"{words}: probability of malignancy {chance}"


def bundled_verdict(sizes: Mapping[str, Any], preparation: Preparation | None) -> Verdict:
    """Judge a case by its mean and worst radius, and the standard error of its areas."""
    if preparation is None:
        return Verdict(withheld="State how the sample was prepared.")
    if preparation != VOUCHED_FOR:
        return Verdict(
            withheld="The bundled model holds only for alcohol-fixed H&E aspirates, since "
            "preparation changes nuclear size. Train a model on cases prepared like this one."
        )
    for column, name in (("cyto_radius_um_mean", "mean"), (SIZE, "worst")):
        low, high = training_table()[column].agg(["min", "max"])
        if not low * _BELOW_TRAINING <= sizes[column] <= high * _ABOVE_TRAINING:
            return Verdict(
                withheld=f"The {name} radius of {sizes[column]:.1f} µm is far outside the training "
                f"cases' {low:.1f} to {high:.1f} µm. Check the pixel size and the outlines."
            )
    rule, judged = bundled_rule(), np.array([sizes[SIZE], sizes[SPREAD]])
    call = str(rule.calls(judged))
    note = "Some cancers have nuclei like these, so size alone cannot call it benign."
    return Verdict(
        float(rule.probability(judged)), call, note=note if call == NOT_EXCLUDED else None
    )


def own_verdict(model: TrainedModel, row: Mapping[str, Any]) -> Verdict:
    """Judge a case's row by a model of the user's, unless it was measured otherwise."""
    require_cytology_model(model)
    try:
        (found,) = model.predict(pd.DataFrame([row])).itertuples()
    except InputError as error:
        return Verdict(withheld=str(error))
    seen = "This is one of the model's training cases, so it is no test." * found.in_training
    return Verdict(found.probability, found.call, note=f"{found.note} {seen}".strip() or None)


def require_cytology_model(model: TrainedModel) -> None:
    """Refuse a model that cannot judge an image of an aspirate."""
    if tuple(model.class_names) != (BENIGN, MALIGNANT):
        raise InputError(
            f"This model tells {' from '.join(model.class_names)}. Train one on a table whose "
            "diagnosis is written as benign or malignant."
        )
    if others := [name for name in model.columns if name not in CYTOLOGY_COLUMNS]:
        raise InputError(
            f"This model needs {others[0]}, which outlines do not give. "
            "Train one on the cytology features alone."
        )
    if not model.measured_with or model.measured_with == XCYT:
        raise InputError(
            "This model's cases were not measured with this program, so its weights do not hold "
            "for these outlines. Train one on cases added in the Feature table."
        )


def describe_model(model: TrainedModel | None) -> str:
    """Which model this is, or the bundled one, and how it did on held-out cases."""
    if model is not None:
        return f"Your model: {model.summary()}"
    rule, rates, misread = bundled_rule(), held_out(), held_out(LOWEST_READING)
    return (
        "Bundled model of the worst radius and the spread of areas: benign below a probability of "
        f"{rule.benign_below:.0%}. Cross-validated on WDBC's 569 cases: "
        f"sensitivity {rates.sensitivity:.1%} (cancers not called benign; "
        f"{misread.sensitivity:.1%} if radii read {1 - LOWEST_READING[0]:.0%} low), "
        f"specificity {rates.specificity:.0%} (benign cases called benign; "
        f"{rates.benign_called_malignant:.0%} are called malignant). Not validated on images: of "
        "WDBC's two public ones, it calls the cancer benign."
    )
