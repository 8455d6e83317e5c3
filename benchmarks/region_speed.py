"""A region through the Python API, against the standard libraries and the optional peers."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
from harness import Row, fields, limit_row, process, ratio_row, seconds, show, yardsticks

import napari_nodepredict as nodepredict

SIDE, SEED = 6000, 2027
ANALYZE = (
    "import sys, numpy, napari_nodepredict as n;"
    "n.analyze_region(numpy.load(sys.argv[1]), mpp=0.5, stain=sys.argv[2])"
)


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        for stain, name, source in (("he", "H&E", "monuseg"), ("ihc", "IHC", "ki67")):
            rgb = yardsticks.mosaic(fields(source), SIDE, SEED)
            np.save(saved := Path(folder) / "rgb.npy", rgb)
            analyze = partial(nodepredict.analyze_region, rgb, mpp=0.5, stain=stain)
            found, ours = analyze(), seconds(analyze, 5)
            theirs = seconds(partial(yardsticks.library_pipeline, rgb))
            work = f"`analyze_region`, 6000², {name}, {len(found.nuclei):,} nuclei"
            yield ratio_row(f"{work}, against `library_pipeline`", ours, theirs, 20)
            cold, peak = process(sys.executable, "-c", ANALYZE, saved, stain)
            yield limit_row("The same, peak memory", peak, 1.2, "GB")
            yield Row("The same in a new process, with imports", f"{cold:.3g} s")
            if stain == "he":
                with patch.dict(os.environ, NODEPREDICT_THREADS="1"):
                    alone = seconds(analyze, 3)
                with patch.dict(os.environ, NODEPREDICT_THREADS="2"):
                    yield ratio_row(
                        "The same, two threads against one", seconds(analyze, 3), alone, 1.7
                    )
                yield from peer_rows(saved, rgb, found.labels, ours)
    small = fields("monuseg")[0]
    ours = seconds(lambda: nodepredict.analyze_region(small, mpp=0.25, stain="he"), 5)
    yield Row("`analyze_region`, 1000² at 0.25 µm", f"{ours:.3g} s")


def peer_rows(saved: Path, rgb: np.ndarray, labels: np.ndarray, analysis: float) -> Iterator[Row]:
    if not (python := os.environ.get("NODEPREDICT_PEERS")):
        yield Row("Against HistomicsTK and Nyxus", "not run: set NODEPREDICT_PEERS")
        return
    np.save(saved.with_name("labels.npy"), labels)
    command = [
        python,
        Path(__file__).with_name("peer_timings.py"),
        saved,
        saved.with_name("labels.npy"),
    ]
    peers = json.loads(subprocess.check_output(command).splitlines()[-1])
    yield ratio_row(
        "The same against HistomicsTK, scaled from 2000²", analysis, peers["histomics"], 35
    )
    ours = seconds(lambda: nodepredict.measure_nuclei(rgb, labels, mpp=0.5), 5)
    yield ratio_row("`measure_nuclei` against Nyxus, six features", ours, peers["nyxus"], 15)


if __name__ == "__main__":
    show(rows())
