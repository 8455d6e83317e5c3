"""The Wisconsin Diagnostic Breast Cancer data (Wolberg, Street and Mangasarian), in µm."""

import re

import numpy as np
import pandas as pd

from napari_nodepredict.columns import CASE, CYTOLOGY_COLUMNS, DIAGNOSIS, MEASURED_WITH
from napari_nodepredict.errors import InputError
from napari_nodepredict.settings import describe

PIXEL_UM = 0.286
"""The data's pixel size: the ratio of the paper's Table 1 to the published values."""

XCYT = describe({"outlines": "Xcyt"})
PLANE_FEATURES = ("cyto_area_um2_worst", "cyto_texture_mean", "cyto_smoothness_worst")
LOGISTIC_FEATURES = ("cyto_radius_um_worst", "cyto_texture_worst", "cyto_concave_points_worst")


def load_wdbc() -> pd.DataFrame:
    """The paper's 569 aspirates as a case table, in the units of our own tables.

    Its `measured_with` names Xcyt, the authors' program. A model trained on this table therefore
    refuses features measured here, whose shape and texture values are on other scales.
    """
    from sklearn.datasets import load_breast_cancer

    bundle = load_breast_cancer(as_frame=True)
    table = to_micrometres(bundle.data)
    table.insert(0, CASE, [f"wdbc-{row + 1:03}" for row in table.index])
    table.insert(1, DIAGNOSIS, np.where(bundle.target == 0, "malignant", "benign"))
    return table


def to_micrometres(table: pd.DataFrame) -> pd.DataFrame:
    """Convert a table of WDBC's 30 features from its pixels to our names and units.

    Columns may be named as in `radius_mean`, `worst concave points` or `area error`. Others are
    kept as they are.
    """
    published = {_words(name): name for name in table.columns}
    converted = table.copy()
    for column in CYTOLOGY_COLUMNS:
        words = _words(column) - {"cyto", "um", "um2"}
        if words not in published:
            raise InputError(
                f"The table has no column for WDBC's {' '.join(sorted(words))} in pixels. "
                "Name its columns as in radius_mean, radius_se and radius_worst."
            )
        power = 2 if "_um2_" in column else int("_um_" in column)
        converted[column] = converted.pop(published[words]) * PIXEL_UM**power
    converted[MEASURED_WITH] = XCYT
    return converted


def _words(column: object) -> frozenset[str]:
    return frozenset(re.split(r"[ _]", str(column).lower().replace("error", "se")))
