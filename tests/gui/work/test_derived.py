import numpy as np

from napari_nodepredict.errors import InputError
from napari_nodepredict.gui.controls.panel import Panel


def test_work_is_done_once_per_change_and_an_old_value_is_never_current(open_panel, settle):
    inputs, runs = [np.arange(3)], []

    def plan():
        if (given := inputs[0]) is None:
            raise InputError("Give some numbers.")
        return (given.copy(), "sum"), lambda progress: runs.append(given) or given.sum()

    total = open_panel(Panel).derive(plan, lambda: None)
    for _ in range(2):
        total.update()
        settle()
    assert (total.current, len(runs)) == (3, 1)
    inputs[0] = np.arange(4)
    total.update()
    assert (total.current, total.latest) == (None, 3)
    settle()
    assert total.current == 6
    inputs[0] = None
    total.update()
    assert (total.latest, total.problem) == (None, "Give some numbers.")
