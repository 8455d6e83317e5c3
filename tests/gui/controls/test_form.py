from napari_nodepredict import Recipe
from napari_nodepredict.gui.controls.panel import Panel


def test_forms_and_the_recipe_follow_each_other(open_panel):
    one, other = open_panel(Panel), open_panel(Panel)
    edited, watching = one.add(one.form("watershed")), other.add(other.form("watershed"))
    edited.controls["diameter_um"].value = 9.3
    assert one.recipe.value == Recipe(watershed={"diameter_um": 9.3})
    assert round(watching.controls["diameter_um"].value, 6) == 9.3
    assert "µm²" in edited.controls["min_area_um2"].tooltip

    one.recipe.replace(Recipe(stain="he", watershed={"min_area_um2": 7.123}))
    edited.controls["sensitivity"].value = 0.7
    assert one.recipe.value.watershed.min_area_um2 == 7.123
    one.restore_defaults()
    assert other.recipe.value == Recipe(stain="he")


def test_an_edit_that_breaks_a_rule_is_taken_back_with_the_reason(open_panel):
    panel = open_panel(Panel)
    form = panel.add(panel.form("ihc"))
    form.controls["weak_od"].value = form.controls["weak_od"].max
    assert panel.recipe.value == Recipe()
    assert "thresholds" in panel.status.text()
