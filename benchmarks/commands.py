"""Each command in a new process, on small and large inputs, and the first run after installing."""

import json
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import DATA, Row, fields, limit_row, process, show, yardsticks
from PIL import Image

NODEPREDICT = shutil.which("nodepredict", path=Path(sys.executable).parent)


def median(*arguments: object, repeats: int = 3) -> tuple[float, float]:
    return tuple(np.median([process(NODEPREDICT, *arguments) for _ in range(repeats)], axis=0))


def row(work: str, *arguments: object) -> Row:
    return Row(work, "{:.3g} s, {:.2f} GB".format(*median(*arguments, repeats=1)))


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as temporary:
        out = Path(temporary)
        yield limit_row("`nodepredict --help`", median("--help")[0], 0.4, "s")
        field = next((DATA / "monuseg").glob("*A1AK*DX1.png"))
        small = ("analyze", field, "--stain", "he", "--mpp", 0.25, "--out", out / "small")
        yield limit_row("`nodepredict analyze`, 1000²", median(*small)[0], 3, "s")
        first = process(NODEPREDICT, *small, NUMBA_CACHE_DIR=str(out / "empty cache"))[0]
        yield Row("The same, first run after installing", f"{first:.3g} s")

        cells = [yardsticks.mosaic(fields("monuseg"), 512, seed) for seed in range(6)]
        yardsticks.write_slide(
            out / "slide.svs", cells, np.random.default_rng(1).integers(6, size=(16, 24))
        )
        large = ("analyze", out / "slide.svs", "--stain", "he", "--out", out / "large")
        yield row("`analyze`, 12,288 × 8,192 slide, with all its files", *large)
        labels, geojson = out / "large" / "labels.tif", out / "nuclei.geojson"
        yield row(
            "`convert`, that hotspot's labels to GeoJSON",
            "convert",
            labels,
            geojson,
            "--slide",
            out / "slide.svs",
        )

        table, model = out / "study" / "features.csv", out / "model.json"
        cohort = ("cohort", DATA / "cohort" / "cases.csv", "--stain", "he", "--out", table.parent)
        yield row("`cohort`, 25 small fields", *cohort)
        yield row("The same again, with nothing to do", *cohort)
        yield row("`validate`, those 25 cases", "validate", table, "--out", out / "report")
        yield row("`train`, those 25 cases", "train", table, "--out", model)
        yield row("`predict`, their table", "predict", model, table)
        yield row("`predict`, the 12,288 × 8,192 slide", "predict", model, out / "slide.svs")

        truth = np.asarray(Image.open(field.with_stem(f"{field.stem}_labels")))
        rings = [
            [*rough[:, ::-1].tolist(), rough[0, ::-1].tolist()]
            for rough, _ in yardsticks.rough_outlines(truth, 15, 0)
        ]
        geojson.write_text(json.dumps([{"type": "Polygon", "coordinates": [r]} for r in rings]))
        options = ("--mpp", 0.25, "--preparation", "alcohol-fixed-he")
        yield row("`diagnose`, 15 outlines", "diagnose", field, geojson, *options)


if __name__ == "__main__":
    show(rows())
