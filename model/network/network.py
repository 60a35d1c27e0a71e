"""The network, and the wrapper that turns its raw maps into a box and scores for each cell."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..choices import OPEN_MODEL, OPEN_TRUNK
from ..config import Config
from .boxes import grid_anchors
from .codecs import BoxCodec
from .head import Head
from .neck import Neck, NoNeck
from .owlvit import TextHead
from .trunks import Trunk, build_trunk
from .voting import vote

OPEN_MODEL_IS_FIXED = (
    f"the trunk and head of {OPEN_MODEL} work only together, and cannot be trained. "
    "To train a model from names, give `train` --labels in place of --base"
)


class Network(nn.Module):
    """Trunk, neck and head. Without a `trunk`, an untrained one is built from the config."""

    def __init__(self, config: Config, trunk: Trunk | None = None) -> None:
        super().__init__()
        if config.text_head != (config.trunk == OPEN_TRUNK):
            raise ValueError(OPEN_MODEL_IS_FIXED)
        self.config = config
        self.trunk = trunk or build_trunk(config.trunk)
        channels, strides = self.trunk.channels, self.trunk.strides
        if config.preprocessing.size % strides[-1]:
            raise ValueError(
                f"the input size {config.preprocessing.size} is not a multiple of {strides[-1]}, "
                f"the stride of the {config.trunk} trunk"
            )
        self.neck: Neck | NoNeck = (
            Neck(channels, strides, config.neck_width, config.fine_grid, config.neck_context)
            if config.neck_width
            else NoNeck(channels, strides, normalize=not config.text_head)
        )
        label_count = len(config.own_labels)
        self.head: Any = TextHead(label_count) if config.text_head else Head(self.neck.channels, label_count)
        self.kept = Network(config.kept.config) if config.kept else None
        self.to(memory_format=torch.channels_last).eval()  # type: ignore[call-overload]

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        """Return the head's raw maps for (B, 3, size, size) RGB images in 0-1. A kept network's follow."""
        return self.maps(self.normalize(images.permute(0, 2, 3, 1), white=1))

    def maps(self, normalized: Tensor, first_levels: Sequence[Tensor] = ()) -> tuple[Tensor, ...]:
        levels = self.trunk.resume(list(first_levels)) if first_levels else self.trunk(normalized)
        maps = self.head(self.neck(levels))
        if not (self.kept and self.config.kept):
            return maps
        if (size := self.kept.config.preprocessing.size) != self.config.preprocessing.size:
            normalized = F.interpolate(normalized, (size, size), mode="bilinear")
        return maps + self.kept.maps(normalized, levels[: self.config.kept.shared_levels])

    def normalize(self, pixels: Tensor, white: int = 255) -> Tensor:
        """Turn (B, H, W, 3) pixels into the (B, 3, H, W) values that the trunk was trained on."""
        settings, width = self.config.preprocessing, int(pixels.shape[2])
        # Each row is one long vector here: over an axis of only three colours, SIMD lanes would stand idle.
        rows = pixels.flatten(2) if pixels.is_floating_point() else pixels.flatten(2).float()
        mean, std = (white * rows.new_tensor(values * width) for values in (settings.mean, settings.std))
        return ((rows - mean) / std).view(-1, int(pixels.shape[1]), width, 3).permute(0, 3, 1, 2)

    @property
    def device(self) -> torch.device:
        return next(self.head.parameters()).device

    @property
    def grid_size(self) -> int:
        return self.config.preprocessing.size // self.neck.stride

    @property
    def cell_count(self) -> int:
        return self.grid_size**2 + (self.kept.cell_count if self.kept else 0)

    @property
    def codec(self) -> BoxCodec:
        encoding = self.config.encoding
        return BoxCodec(encoding.name, encoding.mean, encoding.std)

    @property
    def anchors(self) -> Tensor:
        """The (S*S, 4) normalised xyxy boxes that the cells' boxes are encoded against."""
        return grid_anchors(self.grid_size, self.config.encoding.anchor).to(self.device)

    def decode(self, maps: tuple[Tensor, ...], narrow: bool = True) -> tuple[Tensor, Tensor, Tensor]:
        """Turn raw maps into boxes (B, S*S, 4), scores (B, S*S, K) and objectness (B, S, S).

        Boxes are normalised xyxy, not clipped. A score is objectness times the label's probability,
        or under a text head the label's own sigmoid. Without `narrow`, K counts all of `head_labels`.
        The cells of a kept network follow the S*S of this one.
        """
        own_count = 3 if len(self.config.own_labels) > 1 else 2
        boxes, scores, objectness = self._decode_own(maps[:own_count])
        if self.kept and self.config.kept:
            kept_boxes, kept_scores, _ = self.kept.decode(maps[own_count:])
            odds = self.config.kept.odds_ratio * kept_scores
            kept_scores = odds / (odds + 1 - kept_scores)
            boxes = torch.cat([boxes, kept_boxes], dim=1)
            own_columns, kept_columns = len(self.config.own_labels), len(self.kept.config.labels)
            scores = torch.cat(
                [F.pad(scores, [0, kept_columns]), F.pad(kept_scores, [own_columns, 0])], dim=1
            )
        if narrow and self.config.narrowed_from:
            scores = scores[:, :, self.config.label_channels]
        return boxes, scores, objectness

    def _decode_own(self, maps: tuple[Tensor, ...]) -> tuple[Tensor, Tensor, Tensor]:
        objectness, values, *label = (m.flatten(2).transpose(1, 2) for m in maps)
        objectness = objectness.sigmoid()
        scores = objectness
        if label:
            scores = label[0].sigmoid() if self.config.text_head else objectness * label[0].softmax(dim=2)
        boxes = self.codec.decode(values, self.anchors)
        objectness = objectness.reshape(-1, self.grid_size, self.grid_size)
        return vote(boxes, objectness) if self.config.box_voting else boxes, scores, objectness


class Decoded(nn.Module):
    """uint8 pixels in, `Network.decode`'s result out: the graph that is compiled and exported."""

    def __init__(self, network: Network, narrow: bool = True) -> None:
        super().__init__()
        self.network, self.narrow = network, narrow

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return self.network.decode(self.network.maps(self.network.normalize(pixels)), self.narrow)
