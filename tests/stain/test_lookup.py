import numpy as np
import pytest

from napari_nodepredict.stain.lookup import look_up, table_colours


@pytest.mark.parametrize("bits", [(6, 6, 6), (8, 0, 8), (3, 5, 4)])
def test_a_colour_finds_the_entry_that_it_lies_in(bits):
    rgb = np.random.default_rng(0).integers(0, 256, (40, 60, 3), np.uint8)[:, ::2]
    for channel, kept in enumerate(bits):
        middles = np.ascontiguousarray(table_colours(bits)[:, channel])
        error = np.abs(look_up(middles, rgb, bits) - rgb[..., channel])
        assert error.max() <= (2 ** (8 - kept) - 1) / 2
    assert rgb.base.flags.writeable
