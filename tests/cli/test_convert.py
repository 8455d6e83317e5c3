from pathlib import Path

import numpy as np
import pytest
import shapely
from PIL import Image

from napari_nodepredict.cli.main import main
from napari_nodepredict.formats.labels.images import read_label_image


@pytest.fixture
def labels(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    labels = np.zeros((40, 60), np.uint16)
    labels[5:9, 7:20], labels[20:30, 30:35] = 4, 900
    Image.fromarray(labels).save("labels.png")
    Image.new("RGB", (60, 40), "white").save("slide.tif")
    return labels


def test_labels_to_geojson_to_a_calibrated_tiff(labels, capsys):
    assert main(["convert", "labels.png", "a.geojson"]) == 0
    assert main(["convert", "a.geojson", "a.tif", "--slide", "slide.tif", "--mpp", "0.25"]) == 0
    image = read_label_image("a.tif")
    assert np.array_equal(image.labels, labels)
    assert image.pixel_size == (0.25, 0.25)
    assert "2 objects" in capsys.readouterr().out


def test_what_cannot_become_a_label_is_counted(labels, capsys):
    shapes = shapely.GeometryCollection([shapely.box(1, 1, 9, 9), shapely.Point(20, 20)])
    Path("a.geojson").write_text(shapely.to_geojson(shapes))
    assert main(["convert", "a.geojson", "a.tif"]) == 0
    assert "Left out 1:" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("labels.png a.bmp", ".geojson or .tif"),
        ("missing.xml a.tif", "No such file"),
        ("labels.png slide.tif --slide slide.tif", "also the input"),
        ("labels.png a.tif --mpp 1", "--slide"),
    ],
)
def test_mistakes_end_in_one_line(labels, capsys, arguments, cause):
    assert main(["convert", *arguments.split()]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line
