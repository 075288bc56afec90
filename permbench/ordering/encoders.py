"""The encoders that methods share: one item in, `WIDTH` features out."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

WIDTH = 64


class _ChannelsLast(nn.Module):
    """The memory layout in which convolution and pooling are fastest."""

    def forward(self, images: Tensor) -> Tensor:
        return images.permute(0, 2, 3, 1).contiguous().permute(0, 3, 1, 2)


class _FlattenChannelsLast(nn.Module):
    """Flattens without a copy, as the order of a linear layer's inputs does not matter."""

    def forward(self, images: Tensor) -> Tensor:
        return images.permute(0, 2, 3, 1).flatten(1)


class _Rows(nn.Module):
    """Flattens items of any shape and type, scalars included."""

    def forward(self, items: Tensor) -> Tensor:
        return items.reshape(len(items), -1).float()


class _SideBySide(nn.Module):
    """Applies one module to each of several equal cells of an image, and joins the results."""

    def __init__(self, cells: int, module: nn.Module) -> None:
        super().__init__()
        self.cells = cells
        self.module = module

    def forward(self, images: Tensor) -> Tensor:
        cells = images.unflatten(3, (self.cells, -1)).movedim(3, 1).flatten(0, 1)
        return self.module(cells).reshape(len(images), -1)


def paper(item_shape: Sequence[int], channels: Sequence[int]) -> nn.Module:
    """Rounds of 5×5 convolution, ReLU and 2×2 pooling, then 64 units (Diallo et al., 2020)."""
    depth, height, width = item_shape
    layers: list[nn.Module] = [_ChannelsLast()]
    for count in channels:
        # Pooling first gives the same function, and leaves ReLU a quarter of the work.
        layers += [nn.Conv2d(depth, count, 5, padding=2), nn.MaxPool2d(2), nn.ReLU()]
        depth, height, width = count, height // 2, width // 2
    layers += [_FlattenChannelsLast(), nn.Linear(depth * height * width, WIDTH), nn.ReLU()]
    return _channels_last(nn.Sequential(*layers))


def digit_by_digit(digits: int) -> nn.Module:
    """One small network reads each 28×28 cell of a number, and a linear layer joins them."""
    cell = nn.Sequential(
        _ChannelsLast(),
        nn.Conv2d(1, 16, 6, stride=3, padding=1, bias=False),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.Conv2d(16, 32, 3, stride=2, bias=False),
        nn.BatchNorm2d(32),
        nn.ReLU(),
        _FlattenChannelsLast(),
        nn.Linear(512, 96, bias=False),
        nn.BatchNorm1d(96),
        nn.ReLU(),
    )
    return _channels_last(nn.Sequential(_SideBySide(digits, cell), nn.Linear(96 * digits, WIDTH)))


def perceptron(inputs: int) -> nn.Module:
    return nn.Sequential(_Rows(), nn.Linear(inputs, 256), nn.ReLU(), nn.Linear(256, WIDTH))


def tile(item_shape: Sequence[int]) -> nn.Module:
    return perceptron(math.prod(item_shape))


def _channels_last(module: nn.Module) -> nn.Module:
    return module.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
