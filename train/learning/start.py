"""The network that training starts from: a base model's weights, fitted to the new labels and boxes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from gridbox.model.config import BoxEncoding, Config, Preprocessing
from gridbox.model.detector import Detector
from gridbox.model.network.boxes import grid_anchors
from gridbox.model.network.codecs import SSD_STD, BoxCodec
from gridbox.model.network.network import Network
from gridbox.model.network.trunks import build_trunk

from ..data.photos import Photo
from ..recipe import Recipe
from .matcher import RADIUS, nearby_cells

MAX_MEASURED_BOXES = 20_000


def bare_base(trunk_name: str, weights: str | None = None) -> Detector:
    """Return a pretrained trunk under an untrained neck and head."""
    trunk = build_trunk(trunk_name, Path(weights) if weights else True)
    plain = len(trunk.strides) == 1  # a vision transformer: dear, so it gets a wide neck
    size = 336 if plain else 320 // trunk.strides[-1] * trunk.strides[-1]
    preprocessing = Preprocessing(size=size, mean=trunk.pixel_mean, std=trunk.pixel_std)
    config = Config(
        trunk=trunk_name, neck_width=192 if plain else 96, neck_context=plain, preprocessing=preprocessing
    )
    return Detector(config, trunk)


def inherits_neck(base: Network, recipe: Recipe) -> bool:
    """Tell whether the new neck starts from a trained one."""
    return recipe.neck and not recipe.trunk and bool(base.config.neck_width)


def starting_detector(base: Detector, config: Config, photos: Sequence[Photo], recipe: Recipe) -> Detector:
    """Build `config` on the base's trunk, with the box encoding measured on `photos`.

    The neck and head take over as much of a trained base's as fits.
    """
    detector = Detector(config, base.trunk)
    encoding, typical = _measure_encoding(photos, detector.grid_size, recipe)
    detector.config = config.replace(encoding=encoding)
    output = detector.head.box.output
    with torch.no_grad():
        output.weight.mul_(0.1)
        output.get_parameter("bias").copy_(typical)
        if inherits_neck(base, recipe):
            _inherit(detector, base)
    return detector


def _measure_encoding(
    photos: Sequence[Photo], grid_size: int, recipe: Recipe
) -> tuple[BoxEncoding, torch.Tensor]:
    """Return the encoding's settings, and the median encoded target."""
    boxes = torch.from_numpy(np.concatenate([photo.normalized_boxes[~photo.ignored] for photo in photos]))
    boxes = boxes[:: len(boxes) // MAX_MEASURED_BOXES + 1]
    width, height = (boxes[:, 2:] - boxes[:, :2]).log().mean(dim=0).exp().tolist()
    anchor = None if recipe.encoding == "ltrb" else (width, height)
    pairs = nearby_cells(boxes, grid_size, RADIUS[recipe.assignment])
    boxes, anchors = boxes[pairs.boxes], grid_anchors(grid_size, anchor)[pairs.cells]
    codec = BoxCodec(recipe.encoding)
    if recipe.standardize == "ssd":
        codec = BoxCodec(recipe.encoding, std=SSD_STD)
    elif recipe.standardize != "off":
        codec = codec.measured(boxes, anchors, center=recipe.standardize == "centered")
    encoding = BoxEncoding(name=codec.encoding, anchor=anchor).replace(mean=codec.mean, std=codec.std)
    return encoding, codec.encode(boxes, anchors).median(dim=0).values


def _inherit(network: Network, base: Network) -> None:
    old = {name: tensor for name, tensor in base.state_dict().items() if not name.startswith("trunk.")}
    new = network.state_dict()
    if network.config.fine_grid and not base.config.fine_grid:  # four cells start as the one they split
        for name in ("neck.output.weight", "neck.output.bias"):
            old[name] = old[name].repeat_interleave(4, dim=0)
    for name, tensor in old.items():
        if (
            name in new
            and new[name].shape == tensor.shape
            and not name.startswith(("head.box.out", "head.label.out"))
        ):
            new[name].copy_(tensor)
    if base.config.fine_grid and not network.config.fine_grid:
        for name in ("neck.output.weight", "neck.output.bias"):
            new[name].copy_(old[name].unflatten(0, (-1, 4)).mean(dim=1))

    if network.codec.encoding == base.codec.encoding == "ltrb":  # the same pixels, in the new units
        cells = base.neck.stride / network.neck.stride
        old_mean, old_std, mean, std = (
            torch.tensor(values)
            for codec in (base.codec, network.codec)
            for values in (codec.mean, codec.std)
        )
        new["head.box.output.weight"].copy_(
            old["head.box.output.weight"] * (cells * old_std / std).view(4, 1, 1, 1)
        )
        new["head.box.output.bias"].copy_(
            (cells * (old["head.box.output.bias"] * old_std + old_mean) - mean) / std
        )

    if network.head.label is not None and base.head.label is not None:
        for row, label in enumerate(network.labels):
            if label in base.labels:
                for name in ("head.label.output.weight", "head.label.output.bias"):
                    new[name][row] = old[name][base.labels.index(label)]
