import subprocess
import sys

import napari_nodepredict as nodepredict


def modules_after(code):
    report = f"{code}\nimport sys; print(*{{name.split('.')[0] for name in sys.modules}})"
    done = subprocess.run([sys.executable, "-c", report], capture_output=True, check=True)
    return set(done.stdout.decode(errors="replace").split())


def test_every_public_name_loads_without_napari_or_qt():
    loaded = modules_after("from napari_nodepredict import *")
    assert "numba" in loaded
    assert not loaded & {"napari", "qtpy", "PySide6", "PyQt6", "magicgui"}
    fixed = "open_slide segment_nuclei measure_nuclei analyze_region refine_outlines MSMTree"
    assert {*fixed.split(), "MetastasisEnsemble"} <= set(nodepredict.__all__)


def test_help_loads_no_scientific_library():
    loaded = modules_after(
        "from napari_nodepredict.cli.main import app, main\n"
        "for command in app:\n"
        "    main([command, '--help'])"
    )
    assert "cyclopts" in loaded
    assert not loaded & {"numpy", "pandas", "numba"}
