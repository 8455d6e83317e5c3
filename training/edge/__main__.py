"""python -m training.edge path/to/open-data --out edge.onnx"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset

from napari_nodepredict.nuclei.snake.fan import CHANNELS, LOG_RADII, RAYS, RINGS
from training.edge.examples import Nucleus, example, traced_nuclei
from training.edge.model import EdgeNetwork
from training.optimiser import Muon

WIDTH, BATCH = 32, 48


class Examples(IterableDataset):
    def __init__(self, nuclei: list[Nucleus]) -> None:
        self.nuclei = nuclei

    def __iter__(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        rng, weights = np.random.default_rng(0), np.array([x.weight for x in self.nuclei])
        while True:
            chosen = rng.choice(len(weights), 2400, p=weights / weights.sum())
            made = [example(self.nuclei[index], rng) for index in chosen]
            yield from made
            # Making an example costs half as much as learning from it, so each serves twice.
            yield from ((seen[:, ::-1].copy(), edge[::-1].copy()) for seen, edge in made)


def losses(logits: Tensor, edge: Tensor) -> tuple[Tensor, Tensor]:
    """The cross-entropy of the edge's place, and the IoU of the expected outline."""
    rings = torch.as_tensor(LOG_RADII)
    wanted = (-(((rings - edge[..., None]) / 0.04) ** 2) / 2).softmax(-1)
    found, true = (2 * (logits.softmax(-1) @ rings)).exp(), (2 * edge).exp()
    overlap = torch.minimum(found, true).sum(1) / torch.maximum(found, true).sum(1)
    return -(wanted * logits.log_softmax(-1)).sum(-1).mean(), overlap.mean()


def fit(network: EdgeNetwork, batches: DataLoader, steps: int) -> None:
    inner = [x for name, x in network.named_parameters() if x.ndim == 4 and "head" not in name]
    rest = [x for x in network.parameters() if all(x is not y for y in inner)]
    optimisers = Muon(inner, torch.tensor(0.02)), torch.optim.AdamW(rest, 0.004, weight_decay=0)
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(x, lambda i: min((i + 1) / 30, 1, 2 * (1 - i / steps)))
        for x in optimisers
    ]
    started, recent = time.process_time(), []
    for step, (seen, edge) in zip(range(1, steps + 1), batches, strict=False):
        entropy, overlap = losses(network(seen.to(memory_format=torch.channels_last)), edge)
        network.zero_grad()
        (entropy - 3 * overlap).backward()
        for part in (*optimisers, *schedules):
            part.step()
        recent.append(overlap.detach())
        if step % max(steps // 10, 1) == 0:
            seconds = time.process_time() - started
            print(f"Step {step}, {seconds:.0f} s: IoU {torch.stack(recent).mean():.3f}", flush=True)
            recent.clear()


def main() -> None:
    parser = argparse.ArgumentParser(description="Train the snake's edge network.")
    parser.add_argument("open_data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--steps", type=int, default=2200)
    given = parser.parse_args()
    torch.manual_seed(0)
    torch.set_num_threads(1)
    cv2.setNumThreads(0)
    network = EdgeNetwork(WIDTH).to(memory_format=torch.channels_last)
    fit(network, DataLoader(Examples(traced_nuclei(given.open_data)), BATCH), given.steps)
    seen = torch.zeros(1, CHANNELS, RAYS, RINGS)
    names = {"input_names": ["seen"], "output_names": ["logits"]}
    torch.onnx.export(network.eval(), (seen,), given.out, **names, dynamo=False)


if __name__ == "__main__":
    main()
