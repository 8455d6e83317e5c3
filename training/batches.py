"""Draws crops from the fields, and varies them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from napari_nodepredict.nuclei.network.runtime import CLASSES
from training import restaining, scanning
from training.artefacts import add_artefact
from training.crops import Crop, cut, targets
from training.fields import NO_CLASS, Field
from training.standardising import repainted, rescaled

BATCH = 12


@dataclass(frozen=True)
class Variety:
    """The share of the crops that gets each treatment."""

    immunostain: float = 0
    smear: float = 0
    drawing: float = 0
    artefact: float = 0
    large: float = 0  # centred on a large nucleus
    enlarged: float = 0
    vesicular: float = 0
    harsh: float = 0  # of the immunostained ones
    swollen: float = 0  # of the harsh ones
    ghosts: float = 0  # of the smears
    standard: float = 0  # of H&E and IHC: in the colours that the product passes on
    spare_faint: bool = False  # on IHC, where faint nuclei count, unmarked ones are not doubted


def batches(
    sets: Sequence[Sequence[Field]],
    shares: Sequence[float],
    variety: Variety | None,
    rng: np.random.Generator,
) -> Iterator[list[np.ndarray]]:
    """Batches without end. Within a set, fields with more nuclei are drawn more often."""
    fields = [field for fields in sets for field in fields]
    weights = [np.sqrt([len(field.radii) for field in fields]) for fields in sets]
    ladder = np.cumsum(
        np.concatenate([share * w / w.sum() for share, w in zip(shares, weights, strict=True)])
    )

    def example() -> tuple[np.ndarray, ...]:
        field = fields[np.searchsorted(ladder, rng.random() * ladder[-1])]
        return _plain(field, rng) if variety is None else _varied(field, variety, rng)

    while True:
        yield [np.stack(parts) for parts in zip(*(example() for _ in range(BATCH)), strict=True)]


def _plain(field: Field, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    crop = cut(field, rng, np.exp(rng.normal(0, 0.15)))
    return scanning.rescan(scanning.other_dyes(crop.image, rng), rng), *targets(crop)


def _varied(field: Field, variety: Variety, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    ladder = np.cumsum([variety.immunostain, variety.smear, variety.drawing])
    stain = ("ihc", "smear", "drawing", "he")[np.searchsorted(ladder, rng.random())]
    zoom, around = np.exp(rng.normal(0, 0.15)), None
    if stain == "smear":
        zoom *= rng.uniform(1, 1.7)
    if stain == "smear" or rng.random() < variety.large:
        weights = field.radii.astype(float) ** 4
        around = field.centres[rng.choice(len(weights), p=weights / weights.sum())]
    enlarged = stain != "smear" and _chance(variety.enlarged, rng)
    crop = cut(field, rng, zoom * rng.uniform(1.2, 1.6) if enlarged else zoom, around)
    if enlarged:  # a lymphocyte of that size is none
        crop.classes = np.where(crop.classes == CLASSES.index("lymphocyte"), NO_CLASS, crop.classes)
    if _chance(variety.vesicular, rng):
        restaining.clear_chromatin(crop, rng)
    if stain == "ihc":
        return _immunostained(crop, variety, rng), *targets(crop)
    is_standard = stain == "he" and _chance(variety.standard, rng)
    if stain == "smear":
        crop.image = restaining.smear(crop, rng, _chance(variety.ghosts, rng))
    elif stain == "drawing":
        restaining.drawing(crop, rng)
    else:
        crop.image = scanning.other_dyes(crop.image, rng, 0.13 if is_standard else 0.2)
    if rng.random() < variety.artefact:
        add_artefact(crop, rng)
    if is_standard:
        return scanning.rescan(rescaled(crop.image, field.image), rng, yellow=0), *targets(crop)
    return scanning.rescan(crop.image, rng), *targets(crop)


def _immunostained(crop: Crop, variety: Variety, rng: np.random.Generator) -> np.ndarray:
    if variety.spare_faint:
        crop.planes[..., 3] *= crop.planes[..., 2] > 0
    if _chance(variety.harsh, rng):  # with no artefact: black nuclei look too like painted dust
        crop.image = restaining.harsh_immunostain(crop, rng, _chance(variety.swollen, rng))
    else:
        crop.image = restaining.immunostain(crop, rng)
        if rng.random() < variety.artefact:
            add_artefact(crop, rng)
    rgb = scanning.rescan(crop.image, rng)
    return repainted(rgb, crop.planes[..., 0], rng) if _chance(variety.standard, rng) else rgb


def _chance(share: float, rng: np.random.Generator) -> bool:
    """Draws no number for a treatment that is off, so that it leaves other draws as they are."""
    return share > 0 and rng.random() < share
