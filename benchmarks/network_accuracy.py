"""How well the network outlines and classes nuclei that did not train it, beside the watershed.

Name an ONNX file to measure that in place of the bundled network.
"""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import pandas as pd
from harness import DATA, SHARED, Row, fields, show, yardsticks
from PIL import Image
from scipy import ndimage

from napari_nodepredict import measure_nuclei, segment_nuclei
from napari_nodepredict.nuclei.network.decoding import class_probabilities, decode
from napari_nodepredict.nuclei.network.runtime import CLASSES, NETWORK_MPP, load_network
from napari_nodepredict.nuclei.watershed.settings import WatershedSettings

sys.path.append(str(Path(__file__).parents[1]))
from training import open_data

OPEN_DATA = SHARED / "open-data"
LARGE_UM = 12


class Found(NamedTuple):
    labels: np.ndarray
    classes: np.ndarray  # by label - 1


Finder = Callable[[np.ndarray, float, str], Found]


def finders(path: str | None) -> tuple[Finder, Finder]:
    """The network, and the watershed with the network's classes."""
    network = load_network(path)

    def maps(rgb: np.ndarray, mpp: float):
        scale = mpp / NETWORK_MPP
        return network.forward(
            cv2.resize(rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        )

    def by_network(rgb: np.ndarray, mpp: float, stain: str) -> Found:
        found = decode(maps(rgb, mpp), zoom=NETWORK_MPP / mpp, shape=rgb.shape[:2])
        return Found(found.labels, np.array(CLASSES)[found.probabilities.argmax(axis=1)])

    def by_watershed(rgb: np.ndarray, mpp: float, stain: str) -> Found:
        labels = segment_nuclei(rgb, mpp=mpp, stain=stain, settings=WatershedSettings())
        probabilities = class_probabilities(maps(rgb, mpp), labels, zoom=NETWORK_MPP / mpp)
        return Found(labels, np.array(CLASSES)[probabilities.argmax(axis=1)])

    return by_network, by_watershed


def monuseg(find: Finder) -> dict[str, float]:
    paths = sorted((DATA / "monuseg").glob("*_labels.png"))
    scores, traced, ours, halved = [], [], [], []
    for rgb, path in zip(fields("monuseg"), paths, strict=True):
        truth, labels = np.asarray(Image.open(path)), find(rgb, 0.25, "he").labels
        scores.append(yardsticks.instance_scores(truth, labels))
        traced.append(measure_nuclei(rgb, truth, mpp=0.25))
        ours.append(measure_nuclei(rgb, labels, mpp=0.25))
        small = cv2.resize(rgb, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        halved.append(measure_nuclei(small, find(small, 0.5, "he").labels, mpp=0.5))
    means = pd.DataFrame(scores).mean()
    return {
        "AJI": means.aji,
        "object F1": means.f1,
        "shape agreement": yardsticks.shape_agreement(traced, ours),
        "shape agreement of 20× with 40×": yardsticks.shape_agreement(ours, halved),
    }


def nuinsseg(find: Finder) -> dict[str, float]:
    scores = [
        yardsticks.instance_scores(truth, find(open_data.brightened(rgb), 0.25, "he").labels)
        for _, rgb, truth in open_data.traced_pictures(OPEN_DATA / "nuinsseg", held_out=True)
    ]
    return {"AJI": pd.DataFrame(scores).aji.mean()}


def nucls(find: Finder) -> dict[str, float]:
    sides, hits = [], []
    for marked in open_data.nucls(OPEN_DATA, held_out=True):
        boxes = marked.boxes[marked.classes == CLASSES.index("tumour")]
        if ((boxes[:, 2:] - boxes[:, :2]) * 0.25 > LARGE_UM).any():
            sides.append((boxes[:, 2:] - boxes[:, :2]) * 0.25)
            hits.append(_best_box_iou(boxes, find(marked.image, 0.25, "he").labels) >= 0.5)
    sides, hits = np.vstack(sides), np.concatenate(hits)
    return {
        "tumour nuclei over 12 µm found whole": hits[sides.prod(axis=1) > LARGE_UM**2].mean(),
        "the same by the box's longer side": hits[sides.max(axis=1) > LARGE_UM].mean(),
    }


def _best_box_iou(boxes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    spans = [span for span in ndimage.find_objects(labels) if span]
    ours = np.reshape([(y.start, x.start, y.stop, x.stop) for y, x in spans], (-1, 4))
    low = np.maximum(boxes[:, None, :2], ours[:, :2])
    common = (np.minimum(boxes[:, None, 2:], ours[:, 2:]) - low).clip(0).prod(axis=2)
    theirs, areas = ((b[:, 2:] - b[:, :2]).prod(axis=1) for b in (boxes, ours))
    return (common / (theirs[:, None] + areas - common)).max(axis=1, initial=0)


def m2c(find: Finder) -> dict[str, float]:
    counts = 0
    for name, cells in pd.read_csv(OPEN_DATA / "m2c" / "cells.csv").groupby("field"):
        if open_data.is_held_out(name):
            rgb = open_data.read_rgb(OPEN_DATA / "m2c" / f"{name}.jpg")
            found = find(rgb, 0.5, "he")
            nuclei = measure_nuclei(rgb, found.labels, mpp=0.5)
            counts += yardsticks.class_counts(
                cells[["row", "column"]].to_numpy(),
                cells.cell_class.to_numpy(),
                nuclei[["y_um", "x_um"]].to_numpy() / 0.5,
                found.classes[nuclei.label - 1],
            )
    *classes, detection = 2 * counts[:, 0] / (counts[:, 1] + counts[:, 2])
    each = {f"F of {name}": score for name, score in zip(CLASSES, classes, strict=True)}
    return {"F of detection": detection, **each, "mean F of the classes": np.mean(classes)}


def ki67(find: Finder, folder: str = "ki67", mpp: float = 0.25) -> dict[str, float]:
    """Only tumour cells are marked. Fields with fewer than 25 are left out."""
    counts = []
    for path in sorted((DATA / folder).glob("*.json")):
        marks = pd.read_json(path)
        if len(marks) < 25 or marks.label_id.isin((1, 2)).sum() < 25:
            continue
        picture = next(p for p in path.parent.glob(f"{path.stem}.*") if p != path)
        rgb = open_data.read_rgb(picture)
        found = find(rgb, mpp, "ihc")
        nuclei = measure_nuclei(rgb, found.labels, mpp=mpp, stain="ihc")
        is_tumour = found.classes[nuclei.label - 1] == "tumour"
        for label_id, is_positive in ((1, True), (2, False)):
            truth = marks.loc[marks.label_id == label_id, ["y", "x"]].to_numpy()
            chosen = (nuclei.positive == is_positive).to_numpy()
            ours = nuclei.loc[chosen, ["y_um", "x_um"]].to_numpy() / mpp
            paired = yardsticks.matched_points(truth, ours, 4 / mpp)
            counts.append((paired, len(truth), len(ours), is_tumour[chosen].sum()))
    hits, marked, called, tumour = np.reshape(counts, (-1, 2, 4)).T

    def error(tally: np.ndarray) -> float:
        index = tally[0] / tally.sum(axis=0).clip(1)
        return 100 * np.abs(index - marked[0] / marked.sum(axis=0)).mean()

    return {
        "F1 of positives": 2 * hits[0].sum() / (marked[0] + called[0]).sum(),
        "recall of negatives": hits[1].sum() / marked[1].sum(),
        "error of the index": error(called),
        "error of the index over tumour cells": error(tumour),
    }


SETS = {
    "MoNuSeg": (monuseg, {"AJI": 0.59, "shape agreement": 0.70}),
    "NuInsSeg": (nuinsseg, {}),
    "NuCLS": (nucls, {"tumour nuclei over 12 µm found whole": 0.85}),
    "BRCA-M2C": (m2c, {"F of detection": 0.86, "F of tumour": 0.81, "mean F of the classes": 0.66}),
    "Ki-67": (ki67, {"F1 of positives": 0.84, "error of the index": 3.9}),
    "Ki-67 by camera": (lambda find: ki67(find, "ki67-camera", 0.18), {}),
}


def rows(path: str | None = None) -> Iterator[Row]:
    for name, (measure, targets) in SETS.items():
        network, watershed = map(measure, finders(path))
        for figure, value in network.items():
            is_error, target = figure.startswith("error"), targets.get(figure)
            form = "{:.1f} points" if is_error else "{:.3f}"
            measured = f"{form.format(value)} (watershed {form.format(watershed[figure])})"
            met = None if target is None else bool(value <= target if is_error else value >= target)
            yield Row(f"{name}, {figure}", measured, f"{target:g}" if target else "", met)


if __name__ == "__main__":
    show(rows(*sys.argv[1:2]))
