"""How well the watershed and its variants outline nuclei, against public annotations."""

from collections.abc import Callable, Iterator

import cv2
import numpy as np
import pandas as pd
from harness import DATA, Row, fields, show, yardsticks
from PIL import Image

from napari_nodepredict import segment_nuclei
from napari_nodepredict.geometry.outlines import label_outlines
from napari_nodepredict.nuclei.watershed.learn import learn_settings
from napari_nodepredict.nuclei.watershed.settings import WatershedSettings
from napari_nodepredict.slides.slide import Slide
from napari_nodepredict.stain.adapt import adapt_stain

PLAIN = WatershedSettings(method="plain")
CHANGES = {
    "half the stain": lambda rgb: (255 * np.sqrt(rgb / 255)).astype(np.uint8),
    "a quarter less light": lambda rgb: (0.75 * rgb).astype(np.uint8),
    "yellow light": lambda rgb: (rgb * [1, 0.93, 0.82]).astype(np.uint8),
    "blurred by 0.3 µm": lambda rgb: cv2.GaussianBlur(rgb, (0, 0), 1.2),
}


def rows() -> Iterator[Row]:
    images = fields("monuseg")
    truths = [np.asarray(Image.open(p)) for p in sorted((DATA / "monuseg").glob("*_labels.png"))]

    def scores(find: Callable, step: int = 1) -> pd.DataFrame:
        return pd.DataFrame(
            yardsticks.instance_scores(truth[::step, ::step], find(rgb, truth))
            for rgb, truth in zip(images, truths, strict=True)
        )

    def row(work: str, table: pd.DataFrame) -> Row:
        return Row(f"MoNuSeg, {work}", f"AJI {table.aji.mean():.3f}, F1 {table.f1.mean():.3f}")

    full = scores(lambda rgb, _: _he(rgb))
    yield _at_least("MoNuSeg, AJI", full.aji.mean(), 0.52)
    yield _at_least("MoNuSeg, object F1", full.f1.mean(), 0.66)
    half = scores(
        lambda rgb, _: _he(cv2.resize(rgb, (500, 500), interpolation=cv2.INTER_AREA), 0.5), 2
    )
    yield _at_least("MoNuSeg at 0.5 µm, object F1", half.f1.mean(), full.f1.mean() - 0.05)
    yield Row(
        "MoNuSeg, F1 of the worst and best image", f"{full.f1.min():.2f}, {full.f1.max():.2f}"
    )
    yield row("plain method", scores(lambda rgb, _: _he(rgb, settings=PLAIN)))
    yield row("learned from 20 outlines", scores(_learned))
    for name, change in CHANGES.items():
        yield row(name, scores(lambda rgb, _, change=change: _he(change(rgb))))


def _he(rgb: np.ndarray, mpp: float = 0.25, settings: WatershedSettings | None = None):
    return segment_nuclei(rgb, mpp=mpp, stain="he", settings=settings or WatershedSettings())


def _learned(rgb: np.ndarray, truth: np.ndarray) -> np.ndarray:
    chosen = np.random.default_rng(0).choice(np.unique(truth)[1:], 20, replace=False)
    drawn = label_outlines(np.where(np.isin(truth, chosen), truth, 0).astype(np.int32)).values()
    slide = Slide.from_arrays([rgb], 0.25)
    outlines, stain = [(one + 0.5) / 2 - 0.5 for one in drawn], adapt_stain("he", slide)
    learned = learn_settings(slide.at(0.5), outlines, stain, WatershedSettings())
    return _he(rgb, settings=learned.settings)


def _at_least(work: str, measured: float, target: float) -> Row:
    return Row(work, f"{measured:.3f}", f"{target:.2f}", measured >= target)


if __name__ == "__main__":
    show(rows())
