"""The network that training starts from: a base model's weights, fitted to the new labels and boxes."""

import copy
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from gridbox.model.config import BoxEncoding, Config, Preprocessing
from gridbox.model.detector import Detector
from gridbox.model.network.boxes import grid_anchors
from gridbox.model.network.codecs import SSD_STD, BoxCodec
from gridbox.model.network.network import OPEN_MODEL_IS_FIXED, Network
from gridbox.model.network.trunks import build_trunk, trunk_spec

from ..data.photos import Photo
from ..features.crops import views_of
from ..recipe import Recipe
from .matcher import RADIUS, nearby_cells

MAX_MEASURED_BOXES = 20_000


def load_base(base: str | os.PathLike[str] | Detector | None, recipe: Recipe) -> Detector:
    """Return the model to start from, on the CPU. A caller's own is copied, and so never changed."""
    if base is not None and recipe.trunk:
        raise ValueError("give a base model or a bare trunk to start from, not both")
    if recipe.trunk:
        return bare_base(recipe.trunk, recipe.trunk_weights)
    model = (
        copy.deepcopy(base) if isinstance(base, Detector) else Detector.from_pretrained(base, device="cpu")
    )
    if model.config.text_head:
        raise ValueError(OPEN_MODEL_IS_FIXED)
    return model.cpu()


def bare_base(trunk_name: str, weights: str | None = None) -> Detector:
    """Return a pretrained trunk under an untrained neck and head."""
    spec, trunk = trunk_spec(trunk_name), build_trunk(trunk_name, Path(weights) if weights else True)
    size = spec.size // trunk.strides[-1] * trunk.strides[-1]
    config = Config(
        trunk=trunk_name,
        neck_width=spec.neck_width,
        neck_context=spec.neck_context,
        preprocessing=Preprocessing(size=size, mean=trunk.pixel_mean, std=trunk.pixel_std),
    )
    return Detector(config, trunk)


def inherits_neck(base: Network, recipe: Recipe) -> bool:
    """Tell whether the new neck starts from a trained one."""
    return recipe.neck and not recipe.trunk and bool(base.config.neck_width)


def suited_to_base(recipe: Recipe, base: Network) -> Recipe:
    """Where there is no trained neck to freeze, `head_only` puts the head straight on the frozen trunk."""
    if recipe.head_only and not inherits_neck(base, recipe):
        return replace(recipe, head_only=False, neck=False, tune_trunk=False)
    return recipe


def new_config(
    base: Config,
    labels: Sequence[str],
    label_ids: Mapping[str, int],
    size: int,
    fine_grid: bool,
    recipe: Recipe,
) -> Config:
    """Return the config of the model to train: the base's trunk, and all else for the new data."""
    return Config(
        labels=tuple(labels),
        label_ids={label: label_ids[label] for label in labels if label in label_ids},
        trunk=base.trunk,
        neck_width=(base.neck_width or trunk_spec(base.trunk).neck_width) if recipe.neck else 0,
        neck_context=base.neck_context,
        fine_grid=fine_grid,
        box_voting=recipe.assignment == "quality",
        preprocessing=base.preprocessing.replace(size=size),
    )


def starting_detector(base: Detector, config: Config, photos: Sequence[Photo], recipe: Recipe) -> Detector:
    """Build `config` on the base's trunk, with the box encoding measured on `photos`.

    The neck and head take over as much of a trained base's as fits.
    """
    detector = Detector(config, base.trunk)
    encoding, typical = _measure_encoding(_seen_boxes(photos, config), detector.grid_size, recipe)
    detector.config = config.replace(encoding=encoding)
    output = detector.head.box.output
    with torch.no_grad():
        output.weight.mul_(0.1)
        output.get_parameter("bias").copy_(typical)
        if inherits_neck(base, recipe):
            _inherit_layers(detector, base)
            _inherit_box_output(detector, base)
            _inherit_label_rows(detector, base)
    return detector


def _seen_boxes(photos: Sequence[Photo], config: Config) -> torch.Tensor:
    """Return the (N, 4) normalised boxes in each photo's first view."""
    seen = []
    for photo in photos:
        boxes, objects = views_of(photo, config, [0])[0].boxes()
        seen.append(boxes[~photo.ignored[objects]])
    return torch.from_numpy(np.concatenate(seen))


def _measure_encoding(
    boxes: torch.Tensor, grid_size: int, recipe: Recipe
) -> tuple[BoxEncoding, torch.Tensor]:
    """Return the encoding's settings, and the median encoded target."""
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


def _inherit_layers(network: Network, base: Network) -> None:
    """Copy each tensor that fits, but for the trunk and the outputs whose meaning may have changed."""
    old, new = base.state_dict(), network.state_dict()
    for name in ("neck.output.weight", "neck.output.bias"):
        if network.config.fine_grid and not base.config.fine_grid:  # four cells start as the one they split
            old[name] = old[name].repeat_interleave(4, dim=0)
        elif base.config.fine_grid and not network.config.fine_grid:
            old[name] = old[name].unflatten(0, (-1, 4)).mean(dim=1)
    for name in old.keys() & new.keys():
        is_copied = not name.startswith(("trunk.", "head.box.output", "head.label.output"))
        if is_copied and new[name].shape == old[name].shape:
            new[name].copy_(old[name])


def _inherit_box_output(network: Network, base: Network) -> None:
    """Have the box branch predict the same pixels, in the new grid's cells and the new statistics."""
    if network.codec.encoding == base.codec.encoding == "ltrb":
        old, new = base.head.box.output, network.head.box.output
        cells = base.neck.stride / network.neck.stride
        old_mean, old_std = torch.tensor([base.codec.mean, base.codec.std])
        mean, std = torch.tensor([network.codec.mean, network.codec.std])
        new.weight.copy_(old.weight * (cells * old_std / std).view(4, 1, 1, 1))
        new.get_parameter("bias").copy_(
            (cells * (old.get_parameter("bias") * old_std + old_mean) - mean) / std
        )


def _inherit_label_rows(network: Network, base: Network) -> None:
    """A label that the base knows keeps its weights."""
    if network.head.label is None or base.head.label is None:
        return
    old_rows = {label: row for row, label in enumerate(base.config.own_labels)}
    for old, new in zip(
        base.head.label.output.parameters(), network.head.label.output.parameters(), strict=True
    ):
        for row, label in enumerate(network.config.labels):
            if label in old_rows:
                new[row] = old[old_rows[label]]
