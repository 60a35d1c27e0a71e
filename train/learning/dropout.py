"""Noise that keeps a run from learning its photos by heart.

Whole channels of the trunk's levels are dropped, and in a tuned trunk also whole residual blocks
(stochastic depth: Huang et al., 2016).
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
from torch import Tensor

from gridbox.model.network.network import Network

BLOCKS = 1.5  # times the rate for channels


@contextmanager
def dropout(network: Network, rate: float, random: np.random.Generator) -> Iterator[None]:
    """Within the block, the network drops about `rate` of the channels that its neck reads."""

    def dropped(x: Tensor, share: float, channels: int) -> Tensor:
        return x * x.new_tensor((random.random((len(x), channels, 1, 1)) >= share) / (1 - share))

    def drop_channels(_: object, inputs: tuple[list[Tensor]]) -> tuple[list[Tensor]]:
        return ([dropped(level, rate, level.shape[1]) for level in inputs[0]],)

    def drop_block(_: object, inputs: tuple[Tensor]) -> Tensor:
        return dropped(inputs[0], BLOCKS * rate, 1)

    with ExitStack() as hooks:
        if rate:
            hooks.enter_context(network.neck.register_forward_pre_hook(drop_channels))
            for name, layer in network.trunk.named_modules():
                if name.endswith(".drop_path"):  # timm's blocks pass their residual through it
                    hooks.enter_context(layer.register_forward_pre_hook(drop_block))
        yield
