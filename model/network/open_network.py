"""The open model put together from Google's weights, and the part of it that is compiled."""

from pathlib import Path

import torch
from torch import Tensor, nn

from ..vocabulary import open_config
from .network import Network
from .owlvit import CellBranches, pretrained
from .trunks import owlvit_trunk


def open_network(folder: Path) -> Network:
    """Return OWL-ViT as a network whose label weights are still to be set."""
    with torch.random.fork_rng(devices=[]):
        network = Network(open_config(), owlvit_trunk(folder))
    network.head.cells = pretrained(CellBranches, folder)
    return network


class CellOutputs(nn.Module):
    """uint8 pixels in, the fields of `Cells` out, each with a batch axis."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        [features] = self.network.trunk(self.network.normalize(pixels))
        boxes, *maps = self.network.head.cells(features)
        return boxes, *(each.flatten(2).transpose(1, 2) for each in (features, *maps))
