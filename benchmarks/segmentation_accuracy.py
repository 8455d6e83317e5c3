"""How well nuclei are outlined, and IHC is scored, against public annotations."""

from collections.abc import Callable, Iterator

import cv2
import numpy as np
import pandas as pd
from harness import DATA, Row, fields, show, yardsticks
from PIL import Image

from napari_nodepredict import analyze_region, measure_nuclei, segment_nuclei
from napari_nodepredict.geometry.outlines import label_outlines
from napari_nodepredict.nuclei.watershed.learn import learn_settings
from napari_nodepredict.nuclei.watershed.settings import WatershedSettings
from napari_nodepredict.samples.ihc_slide import synthetic_ihc_field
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
    yield from _outline_rows()
    yield from _ki67_rows()
    for share, low, high in ((0.05, 4, 6), (0, 0, 0)):
        field = synthetic_ihc_field(positive_share=share)
        index = 100 * analyze_region(field.rgb, mpp=field.mpp, stain="ihc").nuclei.positive.mean()
        work = f"Synthetic field with {share:.0%} positives"
        yield Row(work, f"{index:.1f}%", f"{low} to {high}%", low <= index <= high)


def _outline_rows() -> Iterator[Row]:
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
    return segment_nuclei(rgb, mpp=mpp, stain="he", settings=settings)


def _learned(rgb: np.ndarray, truth: np.ndarray) -> np.ndarray:
    chosen = np.random.default_rng(0).choice(np.unique(truth)[1:], 20, replace=False)
    drawn = label_outlines(np.where(np.isin(truth, chosen), truth, 0).astype(np.int32)).values()
    slide = Slide.from_arrays([rgb], 0.25)
    outlines, stain = [(one + 0.5) / 2 - 0.5 for one in drawn], adapt_stain("he", slide)
    learned = learn_settings(slide.at(0.5), outlines, stain, WatershedSettings())
    return _he(rgb, settings=learned.settings)


def _ki67_rows() -> Iterator[Row]:
    def analysed(rgb: np.ndarray) -> pd.DataFrame:
        return analyze_region(rgb, mpp=0.25, stain="ihc").nuclei

    def segmented(rgb: np.ndarray, settings: WatershedSettings | None = None) -> pd.DataFrame:
        labels = segment_nuclei(rgb, mpp=0.25, stain="ihc", settings=settings)
        return measure_nuclei(rgb, labels, mpp=0.25, stain="ihc")

    for name, find in (("analyze_region", analysed), ("segment_nuclei", segmented)):
        f1, recall, correlation, error = _ki67(find)
        yield _at_least(f"Ki-67 by {name}, F1 of positives", f1, 0.80)
        yield _at_least(f"Ki-67 by {name}, recall of negatives", recall, 0.75)
        yield _at_least(f"Ki-67 by {name}, correlation of the index", correlation, 0.85)
        yield Row(f"Ki-67 by {name}, error of the index", f"{error:.1f} points", "10", error <= 10)
    others = {"plain method": lambda rgb: segmented(rgb, PLAIN)}
    others |= {name: lambda rgb, f=change: analysed(f(rgb)) for name, change in CHANGES.items()}
    for name, find in others.items():
        figures = "F1 {:.2f}, recall {:.2f}, correlation {:.2f}, {:.1f} points"
        yield Row(f"Ki-67, {name}", figures.format(*_ki67(find)))


def _ki67(find: Callable[[np.ndarray], pd.DataFrame]) -> tuple[float, float, float, float]:
    counts = []
    for rgb, path in zip(fields("ki67"), sorted((DATA / "ki67").glob("*.json")), strict=True):
        marks, nuclei = pd.read_json(path), find(rgb)
        for label_id, is_positive in ((1, True), (2, False)):
            truth = marks.loc[marks.label_id == label_id, ["y", "x"]].to_numpy()
            found = nuclei.loc[nuclei.positive == is_positive, ["y_um", "x_um"]].to_numpy() / 0.25
            counts.append((yardsticks.matched_points(truth, found), len(truth), len(found)))
    hits, marked, called = np.reshape(counts, (-1, 2, 3)).T
    true_index, index = 100 * marked[0] / marked.sum(axis=0), 100 * called[0] / called.sum(axis=0)
    return (
        2 * hits[0].sum() / (marked[0] + called[0]).sum(),
        hits[1].sum() / marked[1].sum(),
        np.corrcoef(true_index, index)[0, 1],
        np.abs(true_index - index).mean(),
    )


def _at_least(work: str, measured: float, target: float) -> Row:
    return Row(work, f"{measured:.3f}", f"{target:.2f}", measured >= target)


if __name__ == "__main__":
    show(rows())
