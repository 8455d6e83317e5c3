import json

import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import example, given, settings
from hypothesis import strategies as st

from napari_nodepredict.formats.annotations.geojson import write_labels_geojson
from napari_nodepredict.formats.annotations.reading import read_annotations
from napari_nodepredict.formats.labels.painting import LabelPainting
from napari_nodepredict.slides.slide import Slide
from napari_nodepredict.tiling import Box


def features(path):
    return json.loads(path.read_text(), parse_constant=pytest.fail)["features"]


@st.composite
def speckles(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10_000)))
    labels = rng.choice([3, 70_000, 8][: draw(st.integers(1, 3))], rng.integers(3, 16, 2))
    labels[rng.random(labels.shape) < rng.random()] = 0
    labels[0, 0] = 3
    return labels


@settings(max_examples=150)
@given(speckles())
@example(np.ones((1, 1), int))
@example(np.eye(4, dtype=int))
@example(np.array([[1, 1, 1], [1, 0, 1], [1, 1, 0]]))
@example(np.pad(np.pad([[5]], 1), 1, constant_values=5))
def test_labels_come_back_the_same_through_valid_polygons(tmp_path_factory, labels):
    path = tmp_path_factory.getbasetemp() / "round-trip.geojson"
    write_labels_geojson(path, labels)
    for feature in features(path):
        shape = shapely.from_geojson(json.dumps(feature["geometry"]))
        assert shape.is_valid
        assert shape.geom_type in ("Polygon", "MultiPolygon")
        assert shape.area == (labels == feature["properties"]["measurements"]["label"]).sum()
    assert np.array_equal(LabelPainting(read_annotations(path)).paint(Box.of(labels.shape)), labels)


def test_coordinates_are_qupaths(tmp_path):
    labels = np.zeros((4, 6), int)
    labels[1, 3] = 1
    coarse_and_shifted = np.array([[2, 0, 100.5], [0, 2, 500.5], [0, 0, 1]])
    slide = Slide([np.zeros((9, 9, 3))], bounds_origin=(10, 200))
    write_labels_geojson(tmp_path / "a.geojson", labels, coarse_and_shifted, None, slide)
    [feature] = features(tmp_path / "a.geojson")
    assert shapely.geometry.shape(feature["geometry"]).equals(shapely.box(306, 92, 308, 94))


def test_classes_and_measurements_are_strict_json(tmp_path):
    table = pd.DataFrame(
        {"label": [2, 1], "area_um2": [np.inf, 4.5], "positive": [True, False], "intensity": [3, 0]}
    )
    write_labels_geojson(tmp_path / "a.geojson", np.array([[1, 2, 3]]), None, table, None, {"a": 1})
    first, second, unmeasured = (x["properties"] for x in features(tmp_path / "a.geojson"))
    assert first == {
        "objectType": "detection",
        "classification": {"name": "Negative"},
        "measurements": {"label": 1, "area_um2": 4.5, "positive": 0, "intensity": 0},
    }
    assert (second["classification"]["name"], "area_um2" in second["measurements"]) == ("3+", False)
    assert unmeasured == {"objectType": "detection", "measurements": {"label": 3}}


def test_no_labels_give_an_empty_collection(tmp_path):
    write_labels_geojson(tmp_path / "a.geojson", np.zeros((3, 3), int))
    assert features(tmp_path / "a.geojson") == read_annotations(tmp_path / "a.geojson") == []
