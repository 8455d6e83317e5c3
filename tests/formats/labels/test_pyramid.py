import numpy as np
import pytest

from napari_nodepredict.formats.labels import pyramid
from napari_nodepredict.geometry.runs import find_runs
from napari_nodepredict.progress import silent
from napari_nodepredict.slides.slide import Slide
from napari_nodepredict.tiling import Box, tiles


@pytest.mark.parametrize("side", [16, 32, 50])
def test_every_level_holds_the_nuclei_that_cross_tiles_and_chunks(tmp_path, monkeypatch, side):
    monkeypatch.setattr(pyramid, "_CHUNK", 32)
    labels, rng = np.zeros((131, 97), np.int32), np.random.default_rng(side)
    for label, (top, left, height, width) in enumerate(rng.integers(1, (130, 96, 12, 12), (40, 4))):
        labels[top : top + height, left : left + width] = label + 1
    view = Slide.from_arrays([np.full((*labels.shape, 3), 240, np.uint8)], mpp=0.5).at(0.5)
    runs, writer = find_runs(labels), pyramid.LabelWriter(tmp_path / "a.zarr", view, {})
    spans = np.column_stack([runs.spans, np.repeat(runs.labels, np.diff(runs.first))])
    corners = np.repeat(runs.boxes[:, :2], np.diff(runs.first), axis=0)
    for tile in tiles(Box.of(labels.shape), side):
        if (is_own := ((corners >= tile[:2]) & (corners < tile[2:])).all(axis=1)).any():
            writer.add(tile, spans[is_own])
    writer.finish(silent)
    levels = pyramid.read_label_pyramid(tmp_path / "a.zarr")[0]
    assert len(levels) == 4
    for shrink, level in enumerate(levels):
        assert np.array_equal(level[:], labels[:: 2**shrink, :: 2**shrink])
