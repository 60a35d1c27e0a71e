import numpy as np
import torch

from gridbox.train.learning.dropout import dropout


def test_dropout_follows_its_seed_and_leaves_no_trace(detector):
    images = torch.rand(4, 3, 96, 96, generator=torch.Generator().manual_seed(0)).to(detector.device)

    def outputs(rate, seed):
        with torch.no_grad(), dropout(detector, rate, np.random.default_rng(seed)):
            return detector.trunk(images)[-1], detector(images)[0]

    with torch.no_grad():
        plain = detector.trunk(images)[-1], detector(images)[0]
    torch.testing.assert_close(outputs(0.2, 1), outputs(0.2, 1))
    for dropped, other, whole in zip(outputs(0.2, 1), outputs(0.2, 2), plain, strict=True):
        assert not torch.allclose(dropped, other)
        assert not torch.allclose(dropped, whole)
    torch.testing.assert_close(outputs(0, 1), plain)
