"""A small U-Net that never works at full resolution, and sees at most 64 pixels away."""

import torch
from torch import Tensor, nn
from torch.nn import functional

FINE, MIDDLE, COARSE, FEATURES = 24, 48, 80, 32


class Layer(nn.Module):
    """A convolution, with batch normalisation or with that folded into its weights."""

    def __init__(self, inputs: int, outputs: int, size: int, stride: int, folded: bool) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2, bias=folded)
        self.norm = nn.Identity() if folded else nn.BatchNorm2d(outputs, momentum=0.02)

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(self.conv(x))


class Network(nn.Module):
    """From RGB bytes, channels last, to the maps, the class scores and the features behind them.

    The maps are the logits of foreground and of depth within the nucleus, and the offset to its
    centre along rows and columns. Scores and features are at a quarter of the resolution.
    """

    def __init__(self, folded: bool = False) -> None:
        super().__init__()

        def layer(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> Layer:
            return Layer(inputs, outputs, size, stride, folded)

        self.stem = layer(3, FINE, 4, 2)
        self.to_middle = layer(FINE, MIDDLE, stride=2)
        self.middle = nn.ModuleList(layer(MIDDLE, MIDDLE) for _ in range(2))
        self.to_coarse = layer(MIDDLE, COARSE, stride=2)
        self.coarse = nn.ModuleList(layer(COARSE, COARSE) for _ in range(4))
        self.from_coarse = layer(COARSE, MIDDLE, 1)
        self.middle_out = layer(MIDDLE, MIDDLE)
        self.from_middle = layer(MIDDLE, FINE, 1)
        self.fine_out = layer(FINE, FINE)
        self.maps_head = nn.Conv2d(FINE, 16, 1)
        self.context = layer(COARSE, FEATURES, 1)
        self.features = layer(MIDDLE, FEATURES, 1)
        self.class_head = nn.Conv2d(FEATURES, 3, 1)

    def forward(self, rgb: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        fine = self.stem(rgb.permute(0, 3, 1, 2).float() * (1 / 64) - 2.5).relu_()
        middle = _residual(self.to_middle(fine).relu_(), *self.middle)
        coarse = self.to_coarse(middle).relu_()
        coarse = _residual(_residual(coarse, *self.coarse[:2]), *self.coarse[2:])
        middle = self.middle_out(middle + _doubled(self.from_coarse(coarse))).relu_()
        fine = self.fine_out(fine + _doubled(self.from_middle(middle))).relu_()
        features = torch.relu_(self.features(middle) + _doubled(self.context(coarse)))
        maps = functional.pixel_shuffle(self.maps_head(fine), 2)
        return maps, self.class_head(features), features


def _residual(x: Tensor, first: nn.Module, second: nn.Module) -> Tensor:
    return torch.relu_(x + second(first(x).relu_()))


def _doubled(x: Tensor) -> Tensor:
    return functional.interpolate(x, scale_factor=2.0, mode="bilinear")
