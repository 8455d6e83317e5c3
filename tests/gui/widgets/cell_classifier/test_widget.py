import numpy as np
import pytest

from napari_nodepredict.classes.colours import class_colours
from napari_nodepredict.gui.layers import roles
from napari_nodepredict.gui.session.reopening import reopen_now
from napari_nodepredict.gui.session.saving import snapshot
from napari_nodepredict.gui.widgets.cell_classifier.widget import ERASE, CellClassifier

KINDS = ["TTTTdddd"] * 5 + ["llllllll"]
ROUND_TWO_ROWS_OF_DUCT = [(0, 80), (0, 160), (40, 160), (40, 80)]


@pytest.fixture
def panel(cells, open_panel, settle):
    cells(KINDS)
    panel = open_panel(CellClassifier)
    settle()
    return panel


@pytest.fixture
def taught(panel, drag, settle):
    panel.add_class("benign duct")
    drag(panel, *ROUND_TWO_ROWS_OF_DUCT)
    for name, point in (("tumour", (10, 10)), ("lymphocyte", (110, 30)), ("tumour", (10, 50))):
        panel.tools.buttons[name].click()
        drag(panel, point)
    settle()
    return panel


def letters(panel):
    names = {"tumour": "T", "lymphocyte": "l", "benign duct": "d"}
    return "".join(names[name] for name in panel.measured.nuclei["cell_class"])


def test_a_few_marks_teach_a_new_class_to_all_cells_of_all_images(taught, cells, settle):
    assert letters(taught) == "".join(KINDS)
    assert taught.measured.measurement.scores["nuclei_kept"] == 20
    taught.show()
    settle()
    colouring, duct = taught.colours.colouring, class_colours(taught.classes())["benign duct"]
    assert tuple(colouring.of(taught.layer.data[90, 150])[:3]) == duct
    cells(["dTlT", "Tddl"] * 3, "second")
    settle()
    assert taught.image.name == "second" and letters(taught) == "dTlTTddl" * 3


def test_the_cells_of_one_loop_are_held_out_together(taught, drag, settle):
    assert (taught.taught.marks, taught.taught.accuracy) == (11, None)
    drag(taught, (30, 10))
    settle()
    # Without its one loop, nothing tells of the duct.
    assert taught.taught.accuracy <= taught.taught.network_accuracy == pytest.approx(4 / 12)
    assert "12 held-out marks. The network alone: 33%" in taught.accuracy.text()


def test_marks_outlast_new_labels_and_saving(taught, viewer, open_panel, settle, tmp_path):
    classifier = taught.classifier
    taught.layer.data = np.where(taught.layer.data, 100 - taught.layer.data, 0)
    settle()
    assert taught.taught.marks == 11
    snapshot(taught.session)[0].save(tmp_path / "a.nodepredict")
    viewer.layers.clear()
    settle()
    assert taught.classifier == classifier
    reopen_now(taught.session, tmp_path / "a.nodepredict")
    reopened = open_panel(CellClassifier)
    settle()
    assert reopened.tools.buttons["benign duct"].text() == "benign duct (8)"
    assert reopened.taught.marks == 11 and letters(reopened)[::-1] == "".join(KINDS)


def test_a_mark_is_replaced_erased_or_set_aside(taught, drag, settle):
    taught.tools.choose("stroma")
    drag(taught, (12, 8))
    assert taught.session.result(roles.CELL_MARKS).features[
        "cell_class"
    ].value_counts().to_dict() == {"benign duct": 8, "tumour": 1, "lymphocyte": 1, "stroma": 1}
    settle()
    classifier = taught.classifier
    taught.forget_button.click()
    settle()
    assert taught.classifier is None and "d" not in letters(taught)
    taught.teach_button.click()
    assert taught.classifier == classifier
    taught.tools.choose(ERASE)
    drag(taught, (0, 0), (0, 160), (120, 160), (120, 0))
    settle()
    assert taught.classifier is None


def test_the_tour_goes_to_the_least_sure_unmarked_cell(taught, viewer):
    nuclei = taught.measured.nuclei.set_index(["y_um", "x_um"])["class_probability"]
    taught.unsure_button.click()
    place = tuple(np.round(np.subtract(viewer.scene.camera.center[-2:], (5, 7)), 6))
    marks = taught.session.result(roles.CELL_MARKS).data * 0.5
    assert nuclei[place] == nuclei.drop(list(map(tuple, marks))).min()


def test_mistakes_are_explained(panel, drag):
    panel.tools.choose("tumour")
    drag(panel, (119, 0))
    assert "no nucleus here" in panel.status.text()
    panel.new_class.setText("a, b")
    panel.new_class.returnPressed.emit()
    assert "without commas" in panel.status.text()
    panel.add_class(" Stroma")
    assert panel.classes() == ["tumour", "lymphocyte", "stroma", "ignore"]
    panel.session.update_recipe(classes={"enabled": False})
    assert "Tell cell types apart" in panel.hint.text()
