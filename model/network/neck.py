"""The neck: merges the trunk's levels into one S x S map, and gives each cell context."""

from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor, nn

from .depthwise import DepthwiseConv
from .dropout import Dropout


class Block(nn.Module):
    """A residual block after ConvNeXt (Liu et al., 2022): mix cells, normalise, mix channels."""

    def __init__(self, width: int, kernel: int = 5, expansion: int = 2) -> None:
        super().__init__()
        self.mix = DepthwiseConv(width, kernel, bias=False)
        self.norm = nn.BatchNorm2d(width)
        self.expand = nn.Conv2d(width, width * expansion, 1)
        self.reduce = nn.Conv2d(width * expansion, width, 1, bias=False)
        nn.init.zeros_(self.reduce.weight)  # a new block starts as the identity

    def forward(self, x: Tensor) -> Tensor:
        return self.reduce(self.expand(self.norm(self.mix(x))).relu_()).add_(x)


def projection(channels: int, width: int, stride: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(channels, width, stride, stride=stride, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(width))


class Neck(nn.Module):
    """Sums the levels at about stride 16; the fine grid then splits each cell into four.

    The fine grid's block has a 3 x 3 kernel: on a CPU a 5 x 5's gradient costs ten times as much.
    """

    def __init__(
        self, channels: Sequence[int], strides: Sequence[int], width: int, fine_grid: bool, context: bool
    ) -> None:
        super().__init__()
        self.main = min(range(len(strides)), key=lambda level: abs(strides[level] - 16))
        self.channels = width * 2 // 3
        self.stride = strides[self.main] // (2 if fine_grid else 1)
        self.dropout = Dropout()
        self.laterals = nn.ModuleList()
        for count, stride in zip(channels, strides, strict=True):
            if stride > strides[self.main]:
                wide = width * 4 // 3
                blocks = [Block(wide) for _ in range(2)]
                upsample = nn.Upsample(scale_factor=stride // strides[self.main])
                lateral = nn.Sequential(projection(count, wide), *blocks, projection(wide, width), upsample)
            else:
                lateral = projection(count, width, strides[self.main] // stride)
            self.laterals.append(lateral)
        self.context = (
            nn.Sequential(nn.AvgPool2d(2, ceil_mode=True), *(Block(width) for _ in range(4)))
            if context
            else None
        )
        self.blocks = nn.Sequential(*(Block(width) for _ in range(3)), nn.BatchNorm2d(width))
        self.output = nn.Conv2d(width, self.channels * (4 if fine_grid else 1), 1)
        self.refine = Block(self.channels, kernel=3, expansion=1) if fine_grid else None
        has_detail = fine_grid and strides[0] == self.stride
        self.detail = projection(channels[0], self.channels) if has_detail else None
        if self.detail:
            nn.init.constant_(self.detail.get_parameter("1.weight"), 0.2)

    def forward(self, levels: list[Tensor]) -> Tensor:
        """Return the (B, channels, S, S) map that the head reads."""
        levels = [self.dropout(level) for level in levels]
        first, *others = (lateral(level) for lateral, level in zip(self.laterals, levels, strict=True))
        x = sum(others, first)
        if self.context:
            x = x + F.interpolate(self.context(x), x.shape[2:])
        x = self.output(self.blocks(x))
        if self.refine is None:
            return x
        x = F.pixel_shuffle(x, 2)
        return self.refine(x if self.detail is None else x + self.detail(levels[0]))


class NoNeck(nn.Module):
    """Hands the trunk's last level straight to the head."""

    def __init__(self, channels: Sequence[int], strides: Sequence[int], normalize: bool = True) -> None:
        super().__init__()
        self.channels, self.stride = channels[-1], strides[-1]
        self.dropout = Dropout()
        self.norm = nn.BatchNorm2d(self.channels, affine=False) if normalize else nn.Identity()

    def forward(self, levels: list[Tensor]) -> Tensor:
        return self.norm(self.dropout(levels[-1]))
