"""Rebuilds the network from the open data: python -m training.rebuild OPEN_DATA --out FILE."""

import argparse
import os
from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np
import torch

from training import open_data
from training.batches import Variety, batches
from training.export import folded, to_onnx
from training.fields import Field
from training.fitting import Emphasis, fit
from training.model import Network
from training.outlining import outline
from training.weak_labels import sketch


@dataclass(frozen=True)
class Stage:
    steps: int
    rates: tuple[float, float]
    shares: tuple[float, ...]  # of TNBC, NuInsSeg, NuCLS and BRCA-M2C
    variety: Variety | None = None
    emphasis: Emphasis = field(default_factory=Emphasis)
    teacher: int | None = None  # the stage whose network outlines the boxes and points
    trim: bool = False
    doubt: float = 0


_RESTAINED = Variety(immunostain=0.22, smear=0.05, drawing=0.02, artefact=0.1, large=0.2)
_HARDER = replace(
    _RESTAINED,
    immunostain=0.25,
    artefact=0.08,
    large=0.3,
    enlarged=0.12,
    vesicular=0.15,
    harsh=0.45,
)
_STANDARD = replace(_HARDER, harsh=0.55, swollen=0.6, ghosts=0.3, standard=0.75)
_SHARES = 0.14, 0.26, 0.35, 0.25
_WITH_OVERLAP = Emphasis(depth=2, offset=2, kind=1.5, overlap=0.6)

SCHEDULE = (
    # H&E as it was labelled.
    Stage(5000, (0.012, 0.007), (0.15, 0.35, 0.35, 0.15)),
    # Boxes and points outlined by the last network; other stains; artefacts.
    Stage(7000, (0.008, 0.006), (0.13, 0.3, 0.37, 0.2), _RESTAINED, teacher=0),
    # Tighter outlines; large, vesicular and black nuclei.
    Stage(8000, (0.006, 0.0045), _SHARES, _HARDER, _WITH_OVERLAP, teacher=1, trim=True),
    # The colours that the product passes on.
    Stage(9000, (0.0045, 0.003), _SHARES, _STANDARD, _WITH_OVERLAP, teacher=2, trim=True),
    # What nobody marked lowers the confidence, and the rate falls to nothing.
    Stage(
        8500,
        (0.003, 0),
        _SHARES,
        replace(_STANDARD, spare_faint=True),
        _WITH_OVERLAP,
        teacher=3,
        trim=True,
        doubt=0.35,
    ),
)


def rebuild(root: Path, checkpoints: Path, seed: int) -> Network:
    """Run the stages that `checkpoints` does not hold yet. Each starts where the last ended."""
    torch.manual_seed(seed)
    network, traced = Network(), []
    for number, stage in enumerate(SCHEDULE):
        last, mean = (checkpoints / f"{number}-{kind}.npz" for kind in ("last", "mean"))
        if mean.exists():
            network = load(last)
            continue
        print(f"Stage {number}", flush=True)
        traced = traced or [open_data.tnbc(root), open_data.nuinsseg(root)]
        sets = traced + _weakly_labelled(root, checkpoints, stage)
        crops = batches(sets, stage.shares, stage.variety, np.random.default_rng([seed, number]))
        average = fit(network, crops, stage.steps, stage.rates, stage.emphasis)
        save(network, last)
        save(average, mean)
    return load(mean)


def exported(network: Network, root: Path, seed: int) -> bytes:
    rng = np.random.default_rng(seed)
    return to_onnx(network, batches([open_data.tnbc(root)], [1], SCHEDULE[-1].variety, rng))


def _weakly_labelled(root: Path, checkpoints: Path, stage: Stage) -> list[list[Field]]:
    sets = open_data.nucls(root), open_data.m2c(root)
    if stage.teacher is None:
        return [[sketch(marked) for marked in fields] for fields in sets]
    network = folded(load(checkpoints / f"{stage.teacher}-mean.npz"))
    return [
        [outline(marked, network, stage.trim, stage.doubt) for marked in fields] for fields in sets
    ]


def save(network: Network, path: Path) -> None:
    np.savez(path, **{name: values.numpy() for name, values in network.state_dict().items()})


def load(path: Path) -> Network:
    network = Network()
    with np.load(path) as stored:
        network.load_state_dict({name: torch.from_numpy(stored[name]) for name in stored})
    return network


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("open_data", type=Path, nargs="?", help="NODEPREDICT_SHARED/open-data")
    parser.add_argument("--out", type=Path, required=True, help="the ONNX file to write")
    parser.add_argument("--checkpoints", type=Path, help="a folder from which a run can resume")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    root = options.open_data or Path(os.environ.get("NODEPREDICT_SHARED", ".")) / "open-data"
    if not (root / "nucls" / "cells.csv").exists():
        parser.error(f"{root} is not the open-data folder: it has no nucls/cells.csv.")
    checkpoints = options.checkpoints or options.out.with_suffix(".checkpoints")
    checkpoints.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)  # sums in another order give other weights
    cv2.setNumThreads(1)
    network = rebuild(root, checkpoints, options.seed)
    options.out.write_bytes(exported(network, root, options.seed))


if __name__ == "__main__":
    main()
