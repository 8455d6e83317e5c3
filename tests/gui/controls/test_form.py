from pathlib import Path

from napari_nodepredict import Recipe
from napari_nodepredict.gui.controls.form import SettingsForm
from napari_nodepredict.gui.controls.panel import Panel
from napari_nodepredict.settings import Settings


def test_forms_and_the_recipe_follow_each_other(open_panel):
    one, other = open_panel(Panel), open_panel(Panel)
    one.session.recipe = Recipe(segmenter="watershed")
    edited, watching = one.add(one.form("watershed")), other.add(other.form("watershed"))
    edited.controls["diameter_um"].value = 9.3
    assert one.session.recipe == Recipe(watershed={"diameter_um": 9.3})
    assert round(watching.controls["diameter_um"].value, 6) == 9.3
    assert "µm²" in edited.controls["min_area_um2"].tooltip

    one.session.recipe = Recipe(stain="he", watershed={"min_area_um2": 7.123})
    edited.controls["sensitivity"].value = 0.7
    assert one.session.recipe.watershed.min_area_um2 == 7.123
    one.restore_defaults()
    assert other.session.recipe == Recipe(stain="he", segmenter="watershed")


def test_an_edit_that_breaks_a_rule_is_taken_back_with_the_reason(open_panel, quick):
    panel = open_panel(Panel)
    form = panel.add(panel.form("ihc"))
    form.controls["weak_od"].value = form.controls["weak_od"].max
    assert panel.session.recipe == quick
    assert "thresholds" in panel.status.text()


def test_text_paths_and_optional_values_can_be_typed(qtbot):
    class Example(Settings):
        name: str = "a"
        weights: Path | None = None
        size: float | None = None

    form, refusals = SettingsForm(Example()), []
    qtbot.addWidget(form)
    form.refused.connect(refusals.append)
    for name, text in [("name", ""), ("weights", "net.onnx"), ("size", "0.25"), ("size", "big")]:
        form.controls[name].value = text
        form.controls[name].native.editingFinished.emit()
    assert form.value == Example(name="", weights=Path("net.onnx"), size=0.25)
    assert len(refusals) == 1 and form.controls["size"].value == "0.25"
