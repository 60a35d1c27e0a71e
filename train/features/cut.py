"""The seam: where the network is cut into a part that is cached and a part that trains."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from gridbox.model.network.network import Network


@dataclass(frozen=True)
class Seam:
    """By default, between trunk and neck."""

    tune_trunk: bool = False  # lower: after the trunk's first stage
    head_only: bool = False  # higher: after the neck

    def above(self, network: Network, cached: list[Tensor]) -> Tensor:
        """Return the map that the head reads, from (B, C, H, W) cached levels."""
        return cached[0] if self.head_only else network.neck(network.trunk.resume(cached))

    def trained_modules(self, network: Network) -> list[nn.Module]:
        return [network.head] if self.head_only else [network.neck, network.head]

    def tuned_layers(self, network: Network) -> list[nn.Conv2d]:
        """Return the trunk's layers that train: the 1 x 1 convolutions on its main path.

        Depthwise kernels and squeeze-and-excite gates stay frozen. Their updates would take much
        of a step's time on a CPU.
        """
        stages = network.trunk.stages[1:] if self.tune_trunk else nn.ModuleList()
        return [
            layer
            for name, layer in stages.named_modules()
            if isinstance(layer, nn.Conv2d)
            and layer.groups == 1
            and not {"se", "fc1", "fc2"} & {*name.split(".")}
        ]


class BelowSeam(nn.Module):
    """uint8 pixels in, the (B, H, W, C) half-precision levels to cache out."""

    def __init__(self, network: Network, seam: Seam) -> None:
        super().__init__()
        self.normalize = network.normalize
        self.trunk = network.trunk
        self.neck = network.neck if seam.head_only else None
        self.depth = 1 if seam.tune_trunk else None

    def forward(self, pixels: Tensor) -> list[Tensor]:
        levels = self.trunk(self.normalize(pixels), self.depth)
        if self.neck is not None:
            levels = [self.neck(levels)]
        limit = torch.finfo(torch.float16).max
        return [level.clamp(-limit, limit).permute(0, 2, 3, 1).half() for level in levels]
