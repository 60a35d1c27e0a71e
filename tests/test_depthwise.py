import pytest
import torch

from gridbox.model.network.depthwise import DepthwiseConv


@pytest.mark.parametrize("kernel", [3, 5, 7])
@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("side", [4, 9, 10])
def test_gradients_are_those_of_pytorch(kernel, stride, side):
    torch.manual_seed(kernel + stride + side)
    layer = DepthwiseConv(6, kernel, stride).to(memory_format=torch.channels_last)
    x = torch.randn(2, 6, side, side + 1, requires_grad=True)

    def results(training):
        y = layer.train(training)(x)
        return y, *torch.autograd.grad(y.square().sum(), [x, *layer.parameters()])

    expected, quick = results(training=False), results(training=True)
    assert type(quick[0].grad_fn) is not type(expected[0].grad_fn)
    torch.testing.assert_close(quick, expected, atol=1e-4, rtol=1e-4)
