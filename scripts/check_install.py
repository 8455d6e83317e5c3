"""Install the project outside the checkout, run the demo, and run tests against that copy.

wheel   from a built wheel, with PySide6
git     from the checkout's git URL (committed work only), with PyQt6
lowest  from a built wheel, with the lowest dependency versions that we declare

Further arguments go to pytest; without any, the whole-application tests run.
"""

import sys
import tempfile
from pathlib import Path

from environment import BIN, ROOT, run, with_display

if sys.argv[1:2] not in (["wheel"], ["git"], ["lowest"]):
    sys.exit(__doc__)
kind, tests = sys.argv[1], sys.argv[2:] or [ROOT / "tests" / "gui" / "test_application.py"]

with tempfile.TemporaryDirectory() as temporary:
    folder = Path(temporary)
    python = folder / "venv" / BIN.name / "python"
    uv = (python, "-m", "uv")
    install = (*uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", python)
    run(sys.executable, "-m", "venv", folder / "venv")
    run(python, "-m", "pip", "install", "--quiet", "uv")
    if kind == "git":
        run(*install, f"napari-nodepredict[dev] @ git+{ROOT.as_uri()}", "napari[pyqt6]")
    else:
        if kind == "lowest":
            declared = ("-r", ROOT / "pyproject.toml", "--extra=qt", "--extra=cluster")
            run(*install, "--resolution=lowest-direct", *declared)
        run(*uv, "build", "--quiet", "--out-dir", folder, ROOT)
        run(*install, f"{next(folder.glob('*.whl'))}[qt,dev]")
    run(python.with_name("nodepredict"), "demo", "--no-viewer", cwd=folder)
    run(*with_display(python, "-m", "pytest", "-q", *tests), cwd=folder)
