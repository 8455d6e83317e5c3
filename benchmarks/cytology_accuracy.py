"""The snake's accuracy and repeatability, the bundled model, and the two original images."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import shapely
from aspirate_outlines import IMAGES, rough_ellipses
from harness import DATA, Row, show, yardsticks
from PIL import Image

from napari_nodepredict import open_slide, refine_outlines
from napari_nodepredict.columns import CYTOLOGY_FEATURES, CYTOLOGY_STATISTICS
from napari_nodepredict.features.cytology.measure import measure_outlines, summarize_cytology
from napari_nodepredict.outcome.diagnosis.bundled import held_out
from napari_nodepredict.outcome.diagnosis.wdbc import load_wdbc
from napari_nodepredict.tables.uci import PIXEL_UM
from napari_nodepredict.workflow.cytology.diagnosis import diagnose_aspirate

SEED = 2024  # Not one that the defaults were chosen with.


def rows() -> Iterator[Row]:
    fields = [
        (np.asarray(Image.open(str(path).replace("_labels", ""))), np.asarray(Image.open(path)))
        for path in sorted((DATA / "monuseg").glob("*_labels.png"))
    ]
    drawn = [list(yardsticks.rough_outlines(truth, 100, SEED)) for _, truth in fields]
    yield from _accuracy([rgb for rgb, _ in fields], drawn)
    yield _repeatability_on_sections(fields)
    yield from _original_images()
    for reading in (1, 0.9):
        rates = held_out(reading)
        figures = ", ".join(f"{name} {rate:.1%}" for name, rate in rates._asdict().items())
        target = "sensitivity 98%", rates.sensitivity >= 0.98
        yield Row(f"Bundled model held out, radii × {reading}", figures, *target)


def _accuracy(images, drawn) -> Iterator[Row]:
    found = []
    for rgb, nuclei in zip(images, drawn, strict=True):
        rough, pixels = zip(*nuclei, strict=True)
        refined = refine_outlines(rgb, rough)
        exact = refine_outlines(rgb, [(x - x.mean(0)) / 1.13 + x.mean(0) for x in rough])
        clicked = refine_outlines(rgb, [x.mean(0, keepdims=True) for x in rough], mpp=0.25)
        for nucleus, *outlines in zip(pixels, rough, refined, clicked, exact, strict=True):
            overlaps = [yardsticks.outline_iou(outline, nucleus) for outline in outlines[:3]]
            areas = np.array([shapely.Polygon(outlines[i]).area for i in (1, 3)] + [len(nucleus)])
            found.append([*overlaps, *np.sqrt(areas)])
    before, after, click, radius, tight_radius, true_radius = np.mean(found, axis=0)
    gain, bias = after - before, radius / true_radius - 1
    work = f"Snake IoU on {len(found):,} MoNuSeg nuclei"
    yield Row(work, f"{before:.3f} to {after:.3f} ({gain:+.3f})", "+0.08", bool(gain >= 0.08))
    yield Row("Snake radius bias", f"{bias:+.1%}", "under 3%", bool(abs(bias) < 0.03))
    yield Row("The same, drawn at true size", f"{tight_radius / true_radius - 1:+.1%}")
    yield Row("Snake IoU from one click", f"{click:.3f}")


def _repeatability_on_sections(fields) -> Row:
    spreads = []
    for rgb, truth in fields:
        chosen = [truth[tuple(px[0])] for _, px in yardsticks.rough_outlines(truth, 15, SEED)]
        only = np.where(np.isin(truth, chosen), truth, 0)
        tries = [[x for x, _ in yardsticks.rough_outlines(only, 15, seed)] for seed in range(5)]
        spreads.append(_spread(rgb, tries))
    return Row("Summary's spread over 5 outlinings, MoNuSeg", _listed(sum(spreads) / len(spreads)))


def _original_images() -> Iterator[Row]:
    ids = pd.read_csv(DATA / "tables" / "wdbc.data", header=None)[0]
    wdbc, rng = load_wdbc().set_index(ids), np.random.default_rng(SEED)
    for case, (name, _) in IMAGES.items():
        slide, rough = open_slide(DATA / "fna" / name, PIXEL_UM), rough_ellipses(case)
        found, published = (
            diagnose_aspirate(slide, rough, preparation="alcohol-fixed-he"),
            wdbc.loc[case],
        )
        yield Row(f"{case} ({published['diagnosis']})", f"{found.headline}. {found.details}")
        for feature in CYTOLOGY_FEATURES:
            columns = [f"{feature}_{statistic}" for statistic in CYTOLOGY_STATISTICS]
            pairs = ", ".join(f"{found.row[c]:.3g} / {published[c]:.3g}" for c in columns)
            yield Row(f"{case} {feature}: ours / published mean, se, worst", pairs)
        error = found.row["cyto_radius_um_mean"] / published["cyto_radius_um_mean"] - 1
        yield Row(f"{case} mean radius", f"{error:+.1%}", "within 10%", bool(abs(error) < 0.1))
        tight = [0.9 * outline + 0.1 * outline.mean(axis=0) for outline in rough]
        found = diagnose_aspirate(slide, tight, preparation="alcohol-fixed-he")
        yield Row(f"{case}, drawn 10% tighter", found.headline)
        tries = [[_jittered(outline, rng) for outline in rough] for _ in range(10)]
        spread = _spread(slide.levels[0][:, :], tries)
        yield Row(f"{case} summary's spread over 10 outlinings", _listed(spread))


def _jittered(outline, rng):
    """Eight clicks, as sloppy as those of `yardsticks.rough_outlines`."""
    centre = outline.mean(axis=0)
    shift = rng.normal(0, 0.06 * np.ptp(outline, axis=0).mean(), 2)
    return centre + (outline[::3] - centre) * rng.normal(1.15, 0.12, (8, 1)) + shift


def _spread(rgb, tries) -> pd.Series:
    """Each summary value's coefficient of variation."""
    summaries = pd.DataFrame(
        summarize_cytology(measure_outlines(rgb, refine_outlines(rgb, rough), mpp=1))
        for rough in tries
    )
    return (summaries.std() / summaries.mean()).fillna(0)


def _listed(spread: pd.Series) -> str:
    columns = ["cyto_radius_um_worst", *(f"{feature}_mean" for feature in CYTOLOGY_FEATURES)]
    return ", ".join(f"{column.removeprefix('cyto_')} {spread[column]:.1%}" for column in columns)


if __name__ == "__main__":
    show(rows())
