import numpy as np
import pandas as pd
import pytest

from napari_nodepredict.gui.layers import adapter
from napari_nodepredict.gui.widgets.stain_classifier.widget import StainClassifier
from napari_nodepredict.stain.settings import StainModel

COLOURS = np.array([(235, 230, 235), (110, 120, 180), (130, 80, 40)])
CLASSES = np.repeat([[0, 1, 2]], 40, axis=1).repeat(90, axis=0)


def stripes(seed):
    noise = np.random.default_rng(seed).normal(0, 5, (*CLASSES.shape, 3))
    return (COLOURS[CLASSES] + noise).clip(0, 255).astype(np.uint8)


@pytest.fixture
def widget(viewer, open_panel):
    viewer.add_image(stripes(0), scale=(2, 2), translate=(50, 70))
    return open_panel(StainClassifier)


def test_shapes_points_and_brush_on_two_images_train_one_classifier(
    viewer, widget, settle, tmp_path
):
    assert not widget.train_button.isEnabled()
    widget.mark("shapes").add_rectangles([[[5, 5], [30, 30]], [[50, 5], [80, 30]]])
    widget.kind.setCurrentIndex(1)
    widget.mark("points").add([[10, 60], [40, 50], [70, 70]])
    viewer.add_image(stripes(1))
    widget.kind.setCurrentIndex(2)
    brush = widget.mark("brush")
    for row in (20, 60):
        brush.paint((row, 100), 1)
    widget.train_button.click()
    viewer.reset_view()
    settle(widget)

    assert widget.session.stain_training.accuracy > 0.99
    assert "held out" in widget.accuracy.text()
    assert widget.plot.figure is not None
    assert np.mean(widget.preview.shown.places == CLASSES) > 0.99
    assert "Train" not in widget.hint.text()
    brush.paint((40, 100), 1)
    assert "Train again" in widget.hint.text()
    widget.save(tmp_path / "stain.json")
    widget.session.update_recipe(stain="he")
    assert not widget.accuracy.text()
    widget.load(tmp_path / "stain.json")
    assert widget.session.recipe.stain == widget.session.stain_training.model
    assert "Trained" in widget.stain.currentText()


def test_the_users_own_layer_keeps_its_classes(viewer, widget, settle):
    features = pd.DataFrame({"classification": ["Background", "Negative", "Positive"]})
    viewer.add_points(
        [[9, 20], [9, 60], [9, 100]], features=features, **adapter.placement(widget.image.layer)
    )
    widget.adopt()
    widget.train()
    settle(widget)
    assert isinstance(widget.session.recipe.stain, StainModel)
    assert len(widget.session.recipe.stain.planes) == 3
    assert "not tested" in widget.accuracy.text()


def test_missing_and_stray_marks_are_named(widget, settle):
    marks = widget.mark("points")
    marks.add([[-50, -50]])
    widget.train()
    settle(widget)
    assert "No mark lies on its image" in widget.status.text()
    marks.add([[5, 5]])
    widget.train()
    settle(widget)
    assert "No nucleus is marked" in widget.status.text()


def test_the_tool_in_hand_follows_the_class_and_the_class_the_selected_marks(viewer, widget):
    widget.tools["points"].click()
    background = viewer.layers.selection.active
    widget.kind.setCurrentText("Nucleus")
    nuclei = viewer.layers.selection.active
    assert (nuclei.name, nuclei.mode) == ("Nucleus marks", "add")
    assert widget.tools["points"].isChecked() and "Click on nuclei" in widget.hint.text()
    viewer.layers.selection.active = background
    assert widget.kind.currentText() == "Background and stroma"
    background.mode = "pan_zoom"
    assert not widget.tools["points"].isChecked()


def test_marks_show_only_beside_their_widget_and_a_lost_ihc_score_is_told(widget, settle):
    widget.session.update_recipe(stain="ihc")
    widget.show()
    for kind, column in enumerate([20, 60]):
        widget.kind.setCurrentIndex(kind)
        (marks := widget.mark("points")).add([[9, column]])
    assert not widget.preview.isChecked() and "press Train" in widget.hint.text()
    widget.train()
    settle(widget)
    assert widget.preview.isChecked() and "no IHC score" in widget.status.text()
    widget.hide()
    assert not marks.visible
    widget.show()
    assert marks.visible


def test_marks_whose_image_is_gone_take_no_new_class(viewer, widget, settle):
    marks = widget.mark("points")
    viewer.layers.remove(widget.image.layer)
    settle(widget)
    viewer.layers.selection.active = marks
    widget.kind.setCurrentText("Nucleus")
    assert "Open a slide" in widget.status.text() and list(viewer.layers) == [marks]
