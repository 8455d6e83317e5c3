import re
import subprocess
import sys
from pathlib import Path

WALK = Path(__file__).parents[2] / "scripts" / "random_walk"


def test_a_short_random_walk_meets_no_error():
    command = [sys.executable, WALK, "--actions", "20"]
    run = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert run.returncode == 0 and "Traceback" not in run.stdout, run.stdout
    done = {kind: int(n) for kind, n in re.findall(r"\| (\w+) \| \d+ \| (\d+) \|", run.stdout)}
    assert done["open_image"] >= 3
    for kind in ("switch_image", "mark_stain", "segment", "correct", "remove_layer", "close_dock"):
        assert done[kind], run.stdout
