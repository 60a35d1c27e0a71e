import pytest
import torch
from torch import nn

from gridbox.train.learning.depthwise import quick_depthwise


@pytest.mark.parametrize("kernel", [3, 5, 7])
@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("side", [4, 9, 10])
def test_gradients_are_those_of_pytorch(kernel, stride, side):
    torch.manual_seed(kernel + stride + side)
    layer = nn.Conv2d(6, 6, kernel, stride, kernel // 2, groups=6).to(memory_format=torch.channels_last)
    x = torch.randn(2, 6, side, side + 1, requires_grad=True)

    def results():
        y = layer(x)
        return y, *torch.autograd.grad(y.square().sum(), [x, *layer.parameters()])

    expected = results()
    with quick_depthwise(layer):
        quick = results()
    assert type(quick[0].grad_fn) is not type(expected[0].grad_fn)
    torch.testing.assert_close(quick, expected, atol=1e-4, rtol=1e-4)
    assert type(layer(x).grad_fn) is type(expected[0].grad_fn)
