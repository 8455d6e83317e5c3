"""The loss, and the loop that lowers it."""

import copy
import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from training.model import Network
from training.optimiser import Muon

WARM_UP_STEPS = 50
AVERAGE_EVERY = 10
AVERAGE_SHARE = 0.04
REPORT_EVERY = 250


@dataclass(frozen=True)
class Emphasis:
    """The weights of the parts of the loss, beside 1 for the foreground's cross-entropy."""

    depth: float = 2
    offset: float = 3
    kind: float = 0.6
    overlap: float = 0  # Dice per crop, by which sparse and faint nuclei count for more


def losses(network: Network, batch: list[Tensor], emphasis: Emphasis) -> Tensor:
    """The losses of foreground, depth, offsets, class and overlap, weighted for summing."""
    rgb, wanted, trust, votes = batch
    maps, scores, _ = network(rgb)
    logits, offsets = maps.contiguous().split(2, dim=1)
    entropy = functional.binary_cross_entropy_with_logits(logits, wanted[:, :2], reduction="none")
    foreground, depth = (entropy * trust[:, :2]).mean(dim=(0, 2, 3))
    offset = (functional.l1_loss(offsets, wanted[:, 2:], reduction="none") * trust[:, 2:]).mean()
    kind = -(scores.contiguous().log_softmax(dim=1) * votes).sum(dim=1).mean()
    parts = [foreground, emphasis.depth * depth, emphasis.offset * offset, emphasis.kind * kind]
    if emphasis.overlap:
        found, true, weight = logits.sigmoid(), wanted[:, :2], trust[:, :2]
        apart = ((found - true).square() * weight).sum(dim=(2, 3))
        together = ((found.square() + true.square()) * weight).sum(dim=(2, 3))
        parts.append(emphasis.overlap * (apart / (together + 200)).mean())
    return torch.stack(parts)


def fit(
    network: Network,
    batches: Iterator[list[np.ndarray]],
    steps: int,
    rates: tuple[float, float],
    emphasis: Emphasis,
) -> Network:
    """Train in place, at a rate that falls in a line. Returns a moving average of the weights."""
    torch.set_flush_denormal(True)
    network.to(memory_format=torch.channels_last).train()
    average = copy.deepcopy(network)
    inner = {n: p for n, p in network.named_parameters() if n.endswith("conv.weight")}
    others = [p for n, p in network.named_parameters() if n not in inner]
    muon = Muon(inner.values(), lr=0)
    adam = torch.optim.AdamW(others, betas=(0.9, 0.99), weight_decay=0, fused=True)
    total, started = 0, time.monotonic()
    for step in range(1, steps + 1):
        rate = np.interp(step, (0, steps), rates) * min(1, step / WARM_UP_STEPS)
        muon.param_groups[0]["lr"], adam.param_groups[0]["lr"] = rate, 0.4 * rate
        parts = losses(network, [torch.from_numpy(array) for array in next(batches)], emphasis)
        network.zero_grad()
        parts.sum().backward()
        muon.step()
        adam.step()
        total += parts.detach()
        if step % AVERAGE_EVERY == 0:
            _move_towards(average, network, max(AVERAGE_SHARE, min(1, 4 * AVERAGE_EVERY / step)))
        if step % REPORT_EVERY == 0:
            means = " ".join(f"{part:.4f}" for part in total / REPORT_EVERY)
            print(f"step {step}/{steps}: {means}, {time.monotonic() - started:.0f} s", flush=True)
            total = 0
    return average.eval()


@torch.no_grad()
def _move_towards(average: Network, network: Network, share: float) -> None:
    for old, new in zip(average.state_dict().values(), network.state_dict().values(), strict=True):
        if old.is_floating_point():
            old.lerp_(new, share)
