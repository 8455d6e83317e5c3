"""A region through the Python API, against the standard libraries and the optional peers."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from harness import Row, fields, limit_row, process, ratio_row, seconds, show, yardsticks

import napari_nodepredict as nodepredict
from napari_nodepredict.tiling import thread_count

SIDE, SEED = 6000, 2027
ANALYZE = (
    "import sys, numpy, napari_nodepredict as n;"
    "n.analyze_region(numpy.load(sys.argv[1]), mpp=0.5, stain='he')"
)
WATERSHED = nodepredict.Recipe(segmenter="watershed", classes={"enabled": False})


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        rgb = yardsticks.mosaic(fields("monuseg"), SIDE, SEED)
        np.save(saved := Path(folder) / "rgb.npy", rgb)
        theirs = seconds(partial(yardsticks.library_pipeline, rgb))
        for name, recipe, target in (("watershed", WATERSHED, 20), ("network", None, 15)):
            analyze = partial(nodepredict.analyze_region, mpp=0.5, stain="he", recipe=recipe)
            found = analyze(rgb)
            ours = seconds(partial(analyze, rgb), 3 if recipe else 2)
            work = f"`analyze_region`, 6000², {name}, {len(found.nuclei):,} nuclei"
            yield ratio_row(f"{work}, against `library_pipeline`", ours, theirs, target)
            if recipe:
                yield from peer_rows(saved, rgb, found.labels, ours)
        if python := os.environ.get("NODEPREDICT_INSTANSEG"):
            script = Path(__file__).with_name("instanseg_timing.py")
            theirs = float(
                subprocess.check_output([python, script, str(SIDE), str(thread_count())])
            )
            yield ratio_row("The same against InstanSeg's forward pass", ours, theirs, 35)
        cold, peak = process(sys.executable, "-c", ANALYZE, saved)
        yield limit_row("The same, peak memory", peak, 1.5, "GB")
        yield Row("The same in a new process, with imports", f"{cold:.3g} s")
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
    ours = seconds(lambda: nodepredict.measure_nuclei(rgb, labels, mpp=0.5, classes=False), 5)
    yield ratio_row("`measure_nuclei` against Nyxus, six features", ours, peers["nyxus"], 15)


if __name__ == "__main__":
    show(rows())
