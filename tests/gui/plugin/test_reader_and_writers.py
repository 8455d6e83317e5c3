"""Opening and saving through napari's own menus, by way of the manifest."""

import json

import napari
import numpy as np
import pandas as pd
import pytest
import tifffile
from npe2 import PluginManifest

from napari_nodepredict.formats.annotations.reading import read_annotations
from napari_nodepredict.gui.layers import adapter, drawn_shapes
from napari_nodepredict.gui.plugin.reader import get_reader
from napari_nodepredict.gui.plugin.writers import NotSavedError
from napari_nodepredict.gui.session.saving import snapshot
from napari_nodepredict.gui.session.state import session_of

PLUGIN = "napari-nodepredict"
LABELS = np.zeros((20, 30), np.int32)
LABELS[2:8, 3:13], LABELS[10:14, 20:24] = 5, 9


@pytest.fixture
def image(viewer, npe2pm, monkeypatch, tmp_path):
    npe2pm.register(PluginManifest.from_distribution(PLUGIN))
    monkeypatch.setattr(napari, "current_viewer", lambda: viewer)
    monkeypatch.chdir(tmp_path)
    pink = np.full((200, 300, 3), (240, 200, 220), np.uint8)
    tifffile.imwrite("slide.tif", pink, resolution=(40_000, 40_000), resolutionunit="centimeter")
    yield viewer.open("slide.tif", plugin=PLUGIN)[0]
    viewer.layers.clear()


@pytest.fixture
def nuclei(viewer, image):
    """At 0.5 µm, from row 40 and column 100 of the slide."""
    return viewer.add_labels(
        LABELS, scale=(0.5, 0.5), translate=(10.125, 25.125), units=image.units
    )


def test_only_our_files_are_taken(tmp_path):
    (tmp_path / "a.txt").touch()
    (tmp_path / "A.SVS").touch()
    assert get_reader(str(tmp_path / "A.SVS"))
    refused = str(tmp_path / "a.txt"), str(tmp_path), [str(tmp_path / "A.SVS")] * 2
    assert not any(map(get_reader, refused))


def test_labels_go_to_qupath_measured_and_come_back_in_place(viewer, image, nuclei):
    nuclei.save("a.geojson", plugin=PLUGIN)
    first, _ = read_annotations("a.geojson")
    assert first.geometry.bounds == (43.5, 105.5, 55.5, 125.5)
    assert (first.measurements["label"], first.measurements["area_um2"]) == (5, 15)
    [dropped] = viewer.open("a.geojson", plugin=PLUGIN)
    image.translate = (70, 70)
    assert drawn_shapes.polygons_on(dropped, image)[0].bounds == pytest.approx(
        first.geometry.bounds
    )


def test_a_label_tiff_comes_back_in_place(viewer, nuclei):
    nuclei.save("a.tif", plugin=PLUGIN)
    [dropped] = viewer.open("a.tif", plugin=PLUGIN)
    assert np.array_equal(dropped.data, LABELS)
    assert adapter.to_world(dropped) == pytest.approx(adapter.to_world(nuclei))


def test_turned_labels_are_saved_on_the_images_grid(nuclei):
    nuclei.rotate = 90
    nuclei.save("a.tif", plugin=PLUGIN)
    saved = tifffile.imread("a.tif")
    assert (saved.shape, (saved == 5).sum()) == ((200, 300), 4 * 60)


def test_shapes_and_points_are_saved_together(viewer, image):
    place = adapter.placement(image)
    box = np.array([[10, 10], [10, 50], [30, 50], [30, 10]])
    shapes = viewer.add_shapes([box, box[:2]], shape_type=["ellipse", "line"], name="Mine", **place)
    points = viewer.add_points([[5, 6]], features={"classification": ["Mitosis"]}, **place)
    napari.save_layers("a.geojson", [shapes, points], plugin=PLUGIN)
    ellipse, line, point = read_annotations("a.geojson")
    assert (ellipse.name, ellipse.is_detection, line.geometry.length) == ("Mine", False, 40)
    assert ellipse.geometry.area == pytest.approx(np.pi * 200, rel=0.01)
    assert (point.geometry.coords[0], point.classification) == ((5, 6), "Mitosis")


def test_measurement_tables(viewer, image, nuclei, tmp_path):
    nuclei.save("a.csv", plugin=PLUGIN)
    table = pd.read_csv("a.csv")
    assert table[["label", "area_um2", "y_um"]].values.tolist() == [[5, 15, 12.375], [9, 4, 15.875]]
    assert json.loads((tmp_path / "a.csv.json").read_text())["input"]["name"] == "slide.tif"
    shapes = viewer.add_shapes(
        [[10, 10], [30, 50]], features={"name": ["a"]}, **adapter.placement(image)
    )
    shapes.save("b.parquet", plugin=PLUGIN)
    [row] = pd.read_parquet("b.parquet").itertuples()
    assert (row.name, row.area_um2, row.cyto_perimeter_um) == ("a", 50, pytest.approx(30, rel=0.1))


def test_nothing_is_measured_or_placed_without_the_image(viewer, image, nuclei):
    viewer.layers.remove(image)
    with pytest.raises(NotSavedError, match="Open the image"):
        nuclei.save("a.csv", plugin=PLUGIN)


@pytest.mark.parametrize("plugin", [None, "napari"])
def test_naparis_own_saving_stays_its_own(viewer, image, nuclei, npe2pm, plugin):
    npe2pm.register(PluginManifest.from_distribution("napari"))  # After ours, which wins ties.
    stack = viewer.add_labels(np.stack([LABELS] * 5), name="stack", units=["um"] * 3)
    shapes = viewer.add_shapes([[10, 10], [30, 50]], units=image.units)
    nuclei.rotate = 90
    for layer in (stack, nuclei):
        assert layer.save("a.tif", plugin=plugin) == ["a.tif"]
        assert np.array_equal(tifffile.imread("a.tif"), layer.data)
    shapes.save("a.csv", plugin=plugin)
    assert "shape-type" in pd.read_csv("a.csv")
    napari.save_layers("folder", [stack, shapes], plugin=plugin)
    assert np.array_equal(tifffile.imread("folder/stack.tif"), stack.data)


def test_an_open_slide_is_not_replaced_by_its_labels(nuclei, tmp_path):
    before = (tmp_path / "slide.tif").read_bytes()
    with pytest.raises(NotSavedError, match="also the input"):
        nuclei.save("slide.tif", plugin=PLUGIN)
    assert (tmp_path / "slide.tif").read_bytes() == before


def test_a_dropped_file_gives_each_of_its_scanned_regions(viewer, image):
    with tifffile.TiffWriter("two.ome.tif") as tiff:
        for name, side in (("a", 60), ("b", 50)):
            about = {"Name": name, "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}
            tiff.write(np.full((side, side, 3), 200, np.uint8), metadata=about)
    found = [(x.name, x.visible) for x in viewer.open("two.ome.tif", plugin=PLUGIN)]
    assert found == [("two.ome.tif [b]", False), ("two.ome.tif [a]", True)]


def test_a_dropped_analysis_reopens(viewer, nuclei):
    snapshot(session_of(viewer))[0].save("a.nodepredict")
    viewer.layers.clear()
    viewer.open("a.nodepredict", plugin=PLUGIN)
    assert np.array_equal(viewer.layers[1].data, LABELS)
