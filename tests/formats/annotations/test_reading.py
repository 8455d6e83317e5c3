import json
import zipfile

import numpy as np
import pytest
import roifile
import shapely
from napari_builtins.io import napari_write_shapes
from PIL import Image

from napari_nodepredict.errors import InputError
from napari_nodepredict.formats.annotations import imagej
from napari_nodepredict.formats.annotations import reading as annotations
from napari_nodepredict.formats.annotations.reading import read_annotations, region_of
from napari_nodepredict.formats.labels.painting import LabelPainting, split_objects
from napari_nodepredict.geometry.raster import rasterize
from napari_nodepredict.slides.slide import Slide
from napari_nodepredict.tiling import Box

CORNERS = [(10, 2), (30, 2), (30, 8), (10, 8)]
BOUNDS = (1.5, 9.5, 7.5, 29.5)  # Rows 2 to 7 and columns 10 to 29.
POLYGON = {"type": "Polygon", "coordinates": [[*CORNERS, CORNERS[0]]]}


@pytest.fixture
def read(tmp_path):
    def read_text(name, content, slide=None, encoding="utf-8"):
        text = content if isinstance(content, str) else json.dumps(content)
        (tmp_path / name).write_text(text, encoding)
        return read_annotations(tmp_path / name, slide)

    return read_text


def feature(geometry=POLYGON, **properties):
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def region(points, kind=0, negative=0):
    vertices = "".join(f'<Vertex X="{x}" Y="{y}"/>' for x, y in points)
    return (
        f'<Region Type="{kind}" NegativeROA="{negative}"><Vertices>{vertices}</Vertices></Region>'
    )


def imagescope(*regions):
    layer = f'<Annotation Name="Tumour"><Regions>{"".join(regions)}</Regions></Annotation>'
    return f"<Annotations>{layer}</Annotations>"


def test_every_real_file_loads(data):
    found = {path.stem: read_annotations(path) for path in (data / "annotations").glob("*/*")}
    counts = {"11_HE": 5, "592340": 4, "tumor_111": 10, "RoiSet": 4, "MultiPolygon": 154}
    counts |= {"2023_02_02_detections": 221, "TD_01_verysmall_mIF": 9, "dlup_qupath05": 3}
    assert counts.items() <= {name: len(objects) for name, objects in found.items()}.items()
    assert all(a.geometry.is_valid for objects in found.values() for a in objects)
    assert len(split_objects(found["2023_02_02_detections"])[0]) == 217


def test_imagescope_outlines_match_their_label_image(data):
    name = "TCGA-A7-A13E-01Z-00-DX1"
    truth = np.asarray(Image.open(data / f"monuseg/{name}_labels.png")) > 0
    outlines = read_annotations(data / f"annotations/imagescope/{name}.xml")
    found = rasterize(region_of(outlines), Box.of(truth.shape))
    assert 2 * (found & truth).sum() / (found.sum() + truth.sum()) >= 0.995


@pytest.mark.parametrize(
    "content",
    [
        {"type": "FeatureCollection", "features": [feature(), feature(None)]},
        [feature()],
        feature(),
        POLYGON,
        {"type": "GeometryCollection", "geometries": [POLYGON]},
        feature(objectType="root", childObjects=[feature()]),
        {"type": "Polygon", "coordinates": [[(x, y, 0) for x, y in CORNERS]]},
    ],
)
def test_every_geojson_layout(read, content):
    [found] = read("a.GeoJSON", content, encoding="utf-8-sig")
    assert found.geometry.bounds == BOUNDS


def test_a_cell_is_its_nucleus_with_class_and_measurements(read):
    old = [{"name": "Area", "value": 3.5}, {"name": "DAB", "value": float("nan")}]
    cell = feature(shapely.box(0, 0, 50, 50).__geo_interface__, measurements=old)
    cell |= {"id": "PathCellObject", "nucleusGeometry": POLYGON}
    cell["properties"]["classification"] = {"names": ["Tumor", "Negative"]}
    [found] = read("a.json", [cell])
    assert (found.geometry.bounds, found.classification) == (BOUNDS, "Tumor: Negative")
    assert (found.is_detection, found.is_negative, found.measurements["Area"]) == (True, False, 3.5)


def test_only_qupath_counts_from_the_scanned_area(read):
    slide = Slide([np.zeros((9, 9, 3))], bounds_origin=(100, 2000))
    assert read("a.geojson", POLYGON, slide)[0].geometry.bounds[:2] == (101.5, 2009.5)
    assert read("a.xml", imagescope(region(CORNERS)), slide)[0].geometry.bounds == BOUNDS


def test_imagescope_kinds_and_negative_regions(read):
    hole, oval = region([(12, 3), (14, 5)], 1, negative=1), region([(0, 50), (40, 70)], 2)
    ruler = region([(0, 0), (9, 9)], 4)
    found = read("a.xml", imagescope(region(CORNERS), hole, oval, ruler))
    assert [a.classification for a in found] == ["Tumour"] * 4
    assert region_of(found).area == pytest.approx(120 - 4 + np.pi * 200, rel=1e-3)
    with pytest.raises(InputError, match="no area"):
        region_of(found[1::2])


def test_asap_with_decimal_commas_and_shuffled_vertices(read):
    vertices = "".join(
        f'<Coordinate Order="{i}" X="{CORNERS[i][0]},0" Y="{CORNERS[i][1]}"/>' for i in (0, 2, 1, 3)
    )
    objects = "".join(
        f'<Annotation Type="{kind}" PartOfGroup="{group}">{vertices}</Annotation>'
        for kind, group in (("Polygon", "tumour"), ("PointSet", "None"))
    )
    area, points = read("a.xml", f"<ASAP_Annotations>{objects}</ASAP_Annotations>")
    assert (area.geometry.bounds, area.geometry.area, area.classification) == (
        BOUNDS,
        120,
        "tumour",
    )
    assert (points.geometry.geom_type, points.classification) == ("MultiPoint", "")


def test_imagej_kinds(tmp_path):
    kinds, frame = roifile.ROI_TYPE, {"left": 10, "top": 2, "right": 30, "bottom": 8}
    point = roifile.ImagejRoi.frompoints([[7, 3]])
    point.roitype = kinds.POINT
    path = []
    for ring in (CORNERS, [(12, 3), (14, 3), (14, 5), (12, 5)]):
        path += [value for i, xy in enumerate(ring) for value in (min(i, 1), *xy)] + [4]
    holed = {"shape_roi_size": len(path), "multi_coordinates": np.array(path, np.float32)}
    rois = [
        roifile.ImagejRoi(roitype=kinds.RECT, **frame),
        roifile.ImagejRoi(roitype=kinds.OVAL, **frame),
        roifile.ImagejRoi(roitype=kinds.RECT, **frame, **holed),
        point,
    ]
    roifile.roiwrite(tmp_path / "RoiSet.zip", rois, name=list("abcd"))
    *areas, dot = (a.geometry for a in read_annotations(tmp_path / "RoiSet.zip"))
    assert [area.bounds for area in areas] == [BOUNDS] * 3
    assert [area.area for area in areas] == pytest.approx([120, np.pi * 30, 116], rel=1e-3)
    assert dot.bounds == (3, 7, 3, 7)


def test_naparis_own_csv(tmp_path):
    box = np.array(CORNERS)[:, ::-1] - 0.5
    kinds = {"shape_type": ["rectangle", "ellipse", "line"]}
    napari_write_shapes(str(tmp_path / "a.csv"), [box, box, box[:2]], kinds)
    found = [a.geometry for a in read_annotations(tmp_path / "a.csv")]
    assert found[0].bounds == BOUNDS
    assert [shape.area for shape in found] == pytest.approx([120, np.pi * 30, 0], rel=1e-3)


def test_an_outline_that_crosses_itself_keeps_both_halves(read):
    [found] = read("a.xml", imagescope(region([(0, 0), (10, 10), (10, 0), (0, 10)])))
    assert found.geometry.is_valid
    assert found.geometry.area == 50


def test_objects_far_apart_are_painted_lazily(read):
    far = shapely.box(90_000, 70_000, 90_064, 70_064).__geo_interface__
    painting = LabelPainting(read("a.json", [POLYGON, far]))
    levels, (top, left, _, _) = painting.pyramid(), painting.box
    assert max(levels[-1].shape) <= 2048
    assert (levels[0][70_000 - top :, 90_000 - left :].compute() == 2).sum() == 64 * 64
    assert (levels[2][-10:, -10:].compute() == 2).sum() == 4 * 4


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.geojson", json.dumps(feature())[:50], "damaged"),
        ("a.geojson", "[" * 100_000, "damaged"),
        ("a.geojson", "[" * 40 + "]" * 40, "nested"),
        ("a.geojson", {"type": "Point", "coordinates": [float("nan"), 1]}, "coordinates"),
        ("a.geojson", {"type": "Point", "coordinates": [1e30, 1]}, "coordinates"),
        ("a.json", {"format": "nodepredict recipe"}, "no annotations"),
        ("a.json", [1, 2], "no annotations"),
        ("a.xml", imagescope(region(CORNERS))[:90], "damaged"),
        ("a.xml", "<Annotations>" + "<a>" * 100, "nested"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY e "x">]><Annotations>&e;</Annotations>', "entities"),
        ("a.xml", "<svg/>", "neither"),
        ("a.zip", "PK", "damaged"),
        ("a.roi", "Iout", "damaged"),
        ("a.csv", "a,b\n1,2\n", "axis-0"),
        ("a.docx", "", "no annotation file"),
    ],
)
def test_bad_files_get_a_message(read, name, content, cause):
    with pytest.raises(InputError, match=cause):
        read(name, content)


def test_files_past_the_limits_are_refused(read, tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.roi", bytes(10_000))
    monkeypatch.setattr(imagej, "MAX_ROI_SET_BYTES", 5000)
    monkeypatch.setattr(annotations, "MAX_ANNOTATION_BYTES", 5000)
    with pytest.raises(InputError, match="unpacks"):
        read_annotations(tmp_path / "a.zip")
    with pytest.raises(InputError, match="limit"):
        read("a.geojson", [POLYGON] * 100)
