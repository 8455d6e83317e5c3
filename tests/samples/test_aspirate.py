import numpy as np
import pytest

from napari_nodepredict.features.cytology.measure import measure_outlines
from napari_nodepredict.nuclei.snake.refine import refine_outlines
from napari_nodepredict.samples.aspirate import synthetic_aspirate


@pytest.mark.parametrize(("malignant", "table_1_radius"), [(False, 3.5), (True, 5.0)])
def test_the_rough_outlines_lead_to_nuclei_of_a_realistic_size(malignant, table_1_radius):
    name, rgb, mpp, truth, rough = synthetic_aspirate(malignant=malignant)
    true = measure_outlines(rgb, truth[:15], mpp=mpp)["cyto_radius_um"]
    found = measure_outlines(rgb, refine_outlines(rgb, rough), mpp=mpp)["cyto_radius_um"]
    assert name.startswith("Synthetic")
    assert true.mean() == pytest.approx(table_1_radius, rel=0.12)
    assert np.allclose(found, true, rtol=0.03)
