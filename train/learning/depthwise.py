"""Gradients of depthwise convolutions, kept on the CPU's quick kernels.

oneDNN has none for a strided input gradient in bf16, nor for the gradient of a kernel over three
columns wide. Its general code is 25 and 10 times slower, which would be most of a training step.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.grad import conv2d_weight

WIDEST = 3  # columns


@contextmanager
def quick_depthwise(network: nn.Module) -> Iterator[None]:
    """Within the block, the network's depthwise convolutions on a CPU take their gradients from here."""
    layers = [
        layer
        for layer in network.modules()
        if type(layer) is nn.Conv2d and layer.groups == layer.out_channels > 1 and layer.weight.is_cpu
    ]
    for layer in layers:
        vars(layer)["forward"] = partial(_forward, layer)
    try:
        yield
    finally:
        for layer in layers:
            del layer.forward


def _forward(layer: nn.Conv2d, x: Tensor) -> Tensor:
    return _Depthwise.apply(x, layer.weight.to(x.dtype), layer.bias, layer.stride[0])


class _Depthwise(torch.autograd.Function):
    """For square kernels of odd side, padded by half of that."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor | None, stride: int) -> Tensor:
        context.save_for_backward(x, weight)
        context.stride = stride
        return F.conv2d(x, weight, bias, stride, weight.shape[2] // 2, groups=len(weight))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        x, weight = context.saved_tensors
        of_input, of_weight, of_bias, _ = context.needs_input_grad
        gradient = gradient.contiguous(memory_format=torch.channels_last)
        return (
            _input_gradient(x, weight, gradient, context.stride) if of_input else None,
            _weight_gradient(x, weight, gradient, context.stride) if of_weight else None,
            gradient.sum(dim=(0, 2, 3)) if of_bias else None,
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
