"""What training costs: FLOPs counted on the network, and FLOPs a second measured on the machine."""

import math
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn

from gridbox.model.network.devices import has_bf16
from gridbox.model.network.neck import Block, Neck
from gridbox.model.network.network import Network
from gridbox.model.network.trunks import trunk_spec

from .features.cut import Cut

TRAINING_PASSES = 3  # forward, then a gradient for each layer's input and one for its weights
TIMED_SHAPE, TIMED_STEPS = (8, 96, 28, 28), 5  # of a neck's block, in a usual batch


class Costs(NamedTuple):
    """FLOPs for one view."""

    cache: float
    train: float


@dataclass(frozen=True)
class Flops:
    """Each part's FLOPs in a forward pass, for one pixel of the input."""

    first_stage: float
    upper_stages: float
    neck: float
    fine_neck: float

    @classmethod
    @torch.no_grad()
    def of(cls, base: Network) -> Self:
        """Count on the base's trunk, under the necks that a model made from it can get."""
        trunk, config = base.trunk, base.config
        side, width = config.preprocessing.size, config.neck_width or trunk_spec(config.trunk).neck_width
        with _counting(trunk) as first_stage:
            levels = trunk(torch.zeros(1, 3, side, side, device=base.device), 1)
        with _counting(trunk) as upper_stages:
            levels = trunk.resume(levels)

        def neck_flops(fine_grid: bool) -> list[int]:
            with torch.random.fork_rng(devices=[]):
                neck = Neck(trunk.channels, trunk.strides, width, fine_grid, config.neck_context)
            with _counting(neck) as flops:
                neck.eval().to(base.device)(levels)
            return flops

        parts = first_stage, upper_stages, neck_flops(fine_grid=False), neck_flops(fine_grid=True)
        return cls(*(sum(flops) / side**2 for flops in parts))

    @property
    def trunk(self) -> float:
        return self.first_stage + self.upper_stages

    def of_a_view(self, size: int, cut: Cut, fine_grid: bool) -> Costs:
        neck = self.fine_neck if fine_grid else self.neck
        if cut.tune_trunk:
            cached, trained = self.first_stage, self.upper_stages + neck
        elif cut.head_only:
            cached, trained = self.trunk + neck, neck / TRAINING_PASSES  # a head is far smaller than a neck
        else:
            cached, trained = self.trunk, neck
        return Costs(cache=cached * size**2, train=TRAINING_PASSES * trained * size**2)


def measure_speed(device: torch.device) -> float:
    """Return the FLOPs a second at which the device trains, in a tenth of a second.

    It is rounded to a power of √2, so that the next run is likely to get the same plan, and use the cache.
    """
    with torch.random.fork_rng(devices=[]):
        block = Block(TIMED_SHAPE[1]).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        features = torch.randn(TIMED_SHAPE).to(device, memory_format=torch.channels_last)

    def step_seconds() -> float:
        started = time.perf_counter()
        with torch.autocast(device.type, torch.bfloat16, enabled=has_bf16(device)):
            output = block(features.to(torch.bfloat16 if has_bf16(device) else torch.float32))
        output.backward(output.detach())
        output[0, 0, 0, 0].item()  # waits for a GPU
        return time.perf_counter() - started

    features.requires_grad_()
    with torch.enable_grad(), _counting(block) as flops:
        seconds = min(step_seconds() for _ in range(TIMED_STEPS))
    speed = TRAINING_PASSES * sum(flops) / TIMED_STEPS / seconds
    return 2 ** (round(2 * math.log2(speed)) / 2)


@contextmanager
def _counting(module: nn.Module) -> Iterator[list[int]]:
    """Yield a list that gains the FLOPs of each convolution or linear layer as it runs.

    PyTorch's own counter hooks every module of the process, also those that other threads are training.
    """
    flops: list[int] = []

    def count(layer: Any, _: object, output: Tensor) -> None:
        flops.append(2 * output.numel() * layer.weight[0].numel())

    with ExitStack() as hooks:
        for layer in module.modules():
            if isinstance(layer, nn.Conv2d | nn.Linear):
                hooks.enter_context(layer.register_forward_hook(count))
        yield flops
