"""The set-up of Diallo, Zopf and Fürnkranz (2020) in stock PyTorch, with nothing from permbench.

Every argmax of a Lehmer code is a permutation, so this model needs no assignment solver.
"""

import os
from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

BATCH = 32
DIGITS = 4
VALIDATION_IMAGES = 5_000


def training_digits(folder: Path) -> tuple[Tensor, Tensor]:
    from torchvision.datasets import MNIST

    mnist = MNIST(folder, train=True, download=False)
    return mnist.data[:-VALIDATION_IMAGES], mnist.targets[:-VALIDATION_IMAGES]


class Sequences(Dataset):
    """n random four-digit numbers, and the Lehmer code of their order."""

    def __init__(self, images: Tensor, labels: Tensor, n: int) -> None:
        images = images.float()
        deviation, mean = torch.std_mean(images, dim=(1, 2), keepdim=True)
        self.images, self.labels, self.n = (images - mean) / deviation, labels, n
        self.powers = 10 ** torch.arange(DIGITS - 1, -1, -1)

    def __len__(self) -> int:
        return 10_000 * BATCH

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        chosen = torch.randint(len(self.labels), (self.n, DIGITS))
        numbers = torch.cat(self.images[chosen].unbind(1), dim=-1).unsqueeze(1)
        values = (self.labels[chosen] * self.powers).sum(1)
        return numbers, (values[None, :] > values[:, None]).tril().sum(1)


class Network(nn.Module):
    """From (batch, n, 1, 28, 112) images to a distribution over each entry of the code."""

    valid: Tensor

    def __init__(self, n: int) -> None:
        super().__init__()
        self.encoder = nn.Sequential(
            nn.Conv2d(1, 32, 5, padding=2),
            nn.ReLU(inplace=True),
            nn.MaxPool2d(2),
            nn.Conv2d(32, 64, 5, padding=2),
            nn.ReLU(inplace=True),
            nn.MaxPool2d(2),
            nn.Flatten(),
            nn.Linear(64 * 7 * 7 * DIGITS, 64),
            nn.ReLU(inplace=True),
        )
        self.head = nn.Sequential(nn.Linear(n * 64, 256), nn.ReLU(), nn.Linear(256, n * n))
        self.register_buffer("valid", torch.ones(n, n, dtype=torch.bool).tril())

    def forward(self, numbers: Tensor) -> Tensor:
        batch, n = numbers.shape[:2]
        logits = self.head(self.encoder(numbers.flatten(0, 1)).view(batch, -1))
        return logits.view(batch, n, n).masked_fill(~self.valid, -torch.inf).softmax(-1)

    def loss(self, numbers: Tensor, code: Tensor) -> Tensor:
        target = nn.functional.one_hot(code, code.shape[1]).float()
        return nn.functional.binary_cross_entropy(self(numbers), target)


class Trainer:
    def __init__(self, images: Tensor, labels: Tensor, n: int, device: str, seed: int = 0) -> None:
        torch.manual_seed(seed)
        on_gpu = device == "cuda"
        torch.backends.cudnn.benchmark = on_gpu
        self.device = device
        self.network = Network(n).to(device)
        self.optimizer = torch.optim.Adam(self.network.parameters(), lr=1e-3)
        self.loader = DataLoader(
            Sequences(images, labels, n),
            batch_size=BATCH,
            num_workers=min(8, os.cpu_count() or 1) if on_gpu else 0,
            pin_memory=on_gpu,
            persistent_workers=on_gpu,
        )
        self.batches = self._epochs()

    def _epochs(self) -> Iterator[list[Tensor]]:
        while True:
            yield from self.loader

    def train(self, steps: int) -> float:
        """The last loss. Reading it waits for the device."""
        for _ in range(steps):
            numbers, code = (part.to(self.device, non_blocking=True) for part in next(self.batches))
            loss = self.network.loss(numbers, code)
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()
        return loss.item()

    @torch.no_grad()
    def predict_code(self, numbers: Tensor) -> Tensor:
        return self.network(numbers.to(self.device)).argmax(-1).cpu()
