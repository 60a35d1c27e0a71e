import numpy as np
import pytest
import torch

from gridbox.model.network.dropout import Dropout, DropPath


@pytest.mark.parametrize(("kind", "by_channel"), [(Dropout, True), (DropPath, False)])
def test_dropout_follows_its_seed_and_keeps_the_mean(kind, by_channel):
    layer, ones = kind(), torch.ones(2000, 4, 2, 2)

    def dropped(seed):
        layer.rate, layer.random = 0.2, np.random.default_rng(seed)
        return layer(ones)

    assert layer(ones) is ones
    assert torch.equal(dropped(1), dropped(1))
    assert not torch.equal(dropped(1), dropped(2))
    assert dropped(1).unique().tolist() == [0, 1.25]
    assert dropped(1).mean().item() == pytest.approx(1, abs=0.04)
    assert dropped(1).std(dim=(2, 3)).max() == 0
    assert bool(dropped(1).std(dim=1).max() > 0) == by_channel
    assert layer.eval()(ones) is ones
