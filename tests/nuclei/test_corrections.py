import numpy as np
import pytest
from skimage import measure

from napari_nodepredict.errors import InputError
from napari_nodepredict.nuclei.corrections import keep_corrections, original_after

Y, X = np.indices((40, 200))


def discs(radius, columns=(20, 60, 100, 140)):
    found = sum(n * (np.hypot(Y - 20, X - x) <= radius) for n, x in enumerate(columns, 1))
    return found.astype(np.int32)


ORIGINAL = discs(9)
CORRECTED = ORIGINAL * (ORIGINAL != 1)  # the first is deleted,
CORRECTED[(ORIGINAL == 2) & (X > 60)] = 5  # the second split,
CORRECTED[20, 110:113] = 3  # the third painted on,
CORRECTED[discs(6, [180]) > 0] = 6  # and one added.
UNTOUCHED = (X > 120) & (X < 160)


def assert_same_nuclei(found, expected):
    assert np.array_equal(measure.label(found), measure.label(expected))
    assert len(np.unique(found)) == len(np.unique(expected))


def test_without_corrections_the_fresh_nuclei_stand():
    assert np.array_equal(keep_corrections(ORIGINAL, ORIGINAL, discs(7)), discs(7))


@pytest.mark.parametrize("radius", [4, 9, 11])
def test_every_edit_is_kept_and_the_rest_is_fresh(radius):
    fresh = discs(radius, (180, 140, 100, 60, 20))
    kept = keep_corrections(ORIGINAL, CORRECTED, fresh)
    assert_same_nuclei(kept * (X < 165), np.where(UNTOUCHED, 9 * fresh, CORRECTED) * (X < 165))
    assert np.array_equal(kept == kept[20, 180], CORRECTED == 6)


def test_a_fresh_clump_gives_way_to_a_corrected_nucleus_and_keeps_its_other_half():
    clump = ((ORIGINAL == 3) | (discs(9, [118]) > 0)).astype(np.int32)
    kept = keep_corrections(ORIGINAL, CORRECTED, clump)
    assert np.array_equal(kept == kept[20, 100], CORRECTED == 3)
    assert kept[20, 120] == 1


def test_edits_outlast_any_number_of_segmentations():
    original, labels = ORIGINAL, CORRECTED
    for fresh in (discs(7), np.zeros_like(ORIGINAL), discs(10), ORIGINAL):
        kept = keep_corrections(original, labels, fresh)
        original, labels = original_after(original, labels, kept), kept
    assert_same_nuclei(labels, CORRECTED)


def test_corrections_of_another_region_are_refused():
    with pytest.raises(InputError, match="another region"):
        keep_corrections(ORIGINAL, CORRECTED, ORIGINAL[1:])
