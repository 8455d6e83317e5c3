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
    SIZE,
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


def bundled_verdict(sizes: Mapping[str, Any], preparation: Preparation | None) -> Verdict:
    """Judge a case by its mean and worst radius in µm."""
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
    rule, size = bundled_rule(), sizes[SIZE]
    probability, call, note = float(rule.probability(size)), str(rule.calls(np.array(size))), None
    if call != BENIGN and probability < 1 - MALIGNANT_ABOVE:
        note = "Some cancers have nuclei this small, so size alone cannot call it benign."
    return Verdict(probability, call, note=note)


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
    rule, rates = bundled_rule(), held_out()
    return (
        f"Bundled size model: benign below a worst radius of {rule.benign_below_um:.2f} µm, "
        f"malignant above {rule.malignant_above_um:.2f} µm. Cross-validated on WDBC's 569 cases: "
        f"sensitivity {rates.sensitivity:.1%} (cancers not called benign; "
        f"{held_out(LOWEST_READING).sensitivity:.1%} if radii read {1 - LOWEST_READING:.0%} low), "
        "specificity "
        f"{rates.specificity:.0%} (benign cases called benign; "
        f"{rates.benign_called_malignant:.0%} are called malignant). Not validated on new images."
    )
