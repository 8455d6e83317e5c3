"""A cohort's own costs: the first run, a rerun, a study of 1,000 cases, and large tables."""

import shutil
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import DATA, Row, fields, seconds, show, yardsticks

from napari_nodepredict.tables.files import read_table, write_table
from napari_nodepredict.workflow.cohort.run import plan_study, run_cohort
from napari_nodepredict.workflow.cohort.study import Study
from napari_nodepredict.workflow.recipe import Recipe

HE = Recipe(stain="he")


def timed(work: str, function, count: int = 1) -> Row:
    return Row(work, f"{seconds(function) / count:.2g} s")


def thousand_cases(folder: Path, done: Study) -> Path:
    """A finished study in which one real case's result stands for each of 1,000."""
    job = done.job(done.plan.cases[0])
    slide, cases = job.slides[0], folder / "thousand.csv"
    write_table(cases, pd.DataFrame({"case": range(1000), "slide": slide.path, "mpp": slide.mpp}))
    study = plan_study(cases, HE, folder / "thousand")
    for case in study.plan.cases:
        shutil.copytree(job.folder, study.job(case).folder)
    return cases


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        real = partial(run_cohort, DATA / "cohort/cases.csv", HE)
        study = real(folder / "warm")
        yield timed("Cohort of 25 small real fields", partial(real, folder / "real"))

        (folder / "slides").mkdir()
        cells = [yardsticks.mosaic(fields("monuseg"), 512, seed) for seed in range(6)]
        for seed in range(2):
            layout = np.random.default_rng(seed).integers(len(cells), size=(20, 24))
            yardsticks.write_slide(folder / f"slides/{seed}.svs", cells, layout)
        slides = partial(run_cohort, folder / "slides", HE, folder / "scans")
        yield timed("Cohort, per 12,288 × 10,240 slide, with all its files", slides, 2)

        rerun = partial(run_cohort, thousand_cases(folder, study), HE, folder / "thousand")
        yield timed("Rerun of a finished study of 1,000 cases", rerun)
        yield timed("Opening it for review", lambda: Study.open(folder / "thousand").review())

        table = pd.DataFrame(np.random.default_rng(0).random((100_000, 15))).add_prefix("value_")
        for suffix in ("csv", "parquet", "xlsx"):
            path, what = folder / f"table.{suffix}", f"100,000 × 15 numbers as {suffix}"
            yield timed(f"Writing {what}", partial(write_table, path, table))
            yield timed(f"Reading {what}", partial(read_table, path))


if __name__ == "__main__":
    show(rows())
