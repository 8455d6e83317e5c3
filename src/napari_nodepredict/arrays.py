"""Names for the arrays that pass between steps. All are in (row, column) order."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.floating[Any]]
Mask = NDArray[np.bool_]

Rgb = NDArray[np.uint8]
"""(rows, columns, 3)."""

Labels = NDArray[np.int32]
"""(rows, columns). 0 is background."""

Outline = NDArray[np.float64]
"""(points, 2), in pixels with their centres on integers. The first point is not repeated."""
