"""What a classifier has learned, in a form that JSON holds exactly."""

from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator

from napari_nodepredict.arrays import Floats


def _finite(values: ArrayLike) -> Floats:
    try:
        return np.asarray_chkfinite(values, dtype=float, order="C")
    except TypeError as error:
        raise ValueError("it must hold numbers") from error


Numbers = Annotated[Floats, PlainValidator(_finite), PlainSerializer(np.ndarray.tolist)]


class State(BaseModel):
    """Plain values and `Numbers`, so that loading a model never runs code."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
