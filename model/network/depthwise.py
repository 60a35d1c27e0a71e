"""A depthwise convolution whose gradients stay on the CPU's quick kernels.

oneDNN has none for a strided input gradient in bf16, nor for the gradient of a kernel over three
columns wide. Its general code is 25 and 10 times slower, which would be most of a training step.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.grad import conv2d_weight

WIDEST = 3  # columns


class DepthwiseConv(nn.Conv2d):
    """A square depthwise convolution of odd side that keeps its input's size, divided by its stride."""

    def __init__(self, channels: int, side: int, stride: int = 1, bias: bool = True) -> None:
        super().__init__(channels, channels, side, stride, side // 2, groups=channels, bias=bias)

    def forward(self, x: Tensor) -> Tensor:
        if self.training and x.is_cpu:
            return _Depthwise.apply(x, self.weight.to(x.dtype), self.bias, self.stride[0])
        return super().forward(x)


class _Depthwise(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor | None, stride: int) -> Tensor:
        context.save_for_backward(x, weight)
        context.stride = stride
        return F.conv2d(x, weight, bias, stride, weight.shape[2] // 2, groups=len(weight))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        x, weight = context.saved_tensors
        needs_input, needs_weight, needs_bias, _ = context.needs_input_grad
        gradient = gradient.contiguous(memory_format=torch.channels_last)
        return (
            _input_gradient(x, weight, gradient, context.stride) if needs_input else None,
            _weight_gradient(x, weight, gradient, context.stride) if needs_weight else None,
            gradient.sum(dim=(0, 2, 3)) if needs_bias else None,
            None,
        )


def _input_gradient(x: Tensor, weight: Tensor, gradient: Tensor, stride: int) -> Tensor:
    side, channels = weight.shape[2], len(weight)
    if stride > 1:  # the same as stride 1, with zeros for the outputs that were skipped
        spread = torch.zeros_like(x)
        spread[:, :, ::stride, ::stride] = gradient
        gradient = spread
    return F.conv2d(gradient, weight.flip(2, 3), padding=side // 2, groups=channels)


def _weight_gradient(x: Tensor, weight: Tensor, gradient: Tensor, stride: int) -> Tensor:
    """Fill the kernel's gradient a few columns at a time."""
    side, channels, result = weight.shape[2], len(weight), torch.empty_like(weight)
    for left in range(0, side, WIDEST):
        left = min(left, side - WIDEST)
        shifted = F.pad(x, [side // 2 - left, left + WIDEST - 1 - side // 2])
        result[..., left : left + WIDEST] = conv2d_weight(
            shifted, (channels, 1, side, WIDEST), gradient, stride, (side // 2, 0), groups=channels
        )
    return result
