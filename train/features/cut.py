"""The cut: where the network is divided into a part that is cached and a part that trains."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from gridbox.model.network.network import Network
from gridbox.model.network.trunks import trunk_spec


@dataclass(frozen=True)
class Cut:
    """By default, between trunk and neck."""

    tune_trunk: bool = False  # lower: after the trunk's first stage
    head_only: bool = False  # higher: after the neck

    @property
    def trains(self) -> str:
        if self.head_only:
            return "the head"
        return "upper trunk, neck and head" if self.tune_trunk else "neck and head"

    def above(self, network: Network, cached: list[Tensor]) -> Tensor:
        """Return the map that the head reads, from (B, C, H, W) cached levels."""
        return cached[0] if self.head_only else network.neck(network.trunk.resume(cached))

    def modules_above(self, network: Network) -> nn.ModuleList:
        """Return the modules between the cut and the head."""
        stages = list(network.trunk.stages[1:]) if self.tune_trunk else []
        return nn.ModuleList([] if self.head_only else [*stages, network.neck])

    def tuned_layers(self, network: Network) -> list[nn.Conv2d]:
        return trunk_spec(network.config.trunk).tuned_layers(network.trunk) if self.tune_trunk else []


class FrozenPart(nn.Module):
    """uint8 pixels in, the (B, H, W, C) half-precision levels to cache out."""

    def __init__(self, network: Network, cut: Cut) -> None:
        super().__init__()
        self.normalize = network.normalize
        self.trunk = network.trunk
        self.neck = network.neck if cut.head_only else None
        self.depth = 1 if cut.tune_trunk else None

    def forward(self, pixels: Tensor) -> list[Tensor]:
        levels = self.trunk(self.normalize(pixels), self.depth)
        if self.neck is not None:
            levels = [self.neck(levels)]
        limit = torch.finfo(torch.float16).max
        return [level.clamp(-limit, limit).permute(0, 2, 3, 1).half() for level in levels]
