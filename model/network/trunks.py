"""Pretrained trunks: normalised images in, feature maps out, finest first.

MobileNetV3: Howard et al., 2019. DINOv2: Oquab et al., 2023. SSDLite: Sandler et al., 2018.
"""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import timm
import torch
import torch.nn.functional as F
from timm.layers import resample_abs_pos_embed
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval
from torchvision.models.detection import ssdlite320_mobilenet_v3_large

# Where a trunk's weights come from: its publisher (True), a local file, or nowhere yet (False).
Weights = bool | Path


class Trunk(nn.Module):
    """A chain of stages, each giving one level. The feature cache can sit after any of them."""

    def __init__(
        self, stages: Sequence[nn.Module], channels: Sequence[int], strides: Sequence[int], cfg: Any
    ) -> None:
        super().__init__()
        self.stages = nn.ModuleList(stages)
        self.channels, self.strides = list(channels), list(strides)
        self.pixel_mean, self.pixel_std = tuple(cfg["mean"]), tuple(cfg["std"])

    def forward(self, images: Tensor, depth: int | None = None) -> list[Tensor]:
        """Return the (B, C, H / stride, W / stride) levels of the first `depth` stages, or of all."""
        return self.resume([self.stages[0](images)], depth)

    def resume(self, levels: list[Tensor], depth: int | None = None) -> list[Tensor]:
        """Add to `levels` those of the stages above them."""
        levels = list(levels)
        for stage in list(self.stages)[len(levels) : depth]:
            levels.append(stage(levels[-1]))
        return levels


class TimmTrunk(Trunk):
    """Any timm model with feature maps, run as one stage that gives its last three levels."""

    def __init__(self, name: str, weights: Weights) -> None:
        net = _timm_model(name, weights, features_only=True, out_indices=(-3, -2, -1))
        info = net.feature_info
        super().__init__([net], info.channels(), info.reduction(), net.pretrained_cfg)

    def forward(self, images: Tensor, depth: int | None = None) -> list[Tensor]:
        net = self.stages[0]
        last = getattr(net, "output_fmt", None) == "NHWC"
        return [level.permute(0, 3, 1, 2) if last else level for level in net(images)]


class DinoFeatures(nn.Module):
    """Layers 6 and 12 of DINOv2-small, layer-normed and concatenated into one stride-14 map."""

    def __init__(self, net: Any) -> None:
        super().__init__()
        self.embed, self.blocks = net.patch_embed.proj, net.blocks
        self.cls_token, self.pos_embed = net.cls_token, net.pos_embed

    def forward(self, images: Tensor) -> Tensor:
        patches = self.embed(images)
        grid = [int(side) for side in patches.shape[2:]]
        tokens = patches.flatten(2).transpose(1, 2)
        tokens = torch.cat([self.cls_token.expand(tokens.shape[0], -1, -1), tokens], dim=1)
        tokens = tokens + resample_abs_pos_embed(self.pos_embed, grid, antialias=False)
        taps = []
        for layer, block in enumerate(self.blocks, start=1):
            tokens = block(tokens)
            if layer in (6, 12):
                taps.append(F.layer_norm(tokens[:, 1:], [self.embed.out_channels]))
        return torch.cat(taps, dim=2).transpose(1, 2).reshape(tokens.shape[0], -1, *grid)


def build_trunk(name: str, weights: Weights = False) -> Trunk:
    """Return `mobilenetv3`, `dinov2`, `ssdlite` or a timm model by name, frozen."""
    known = {"mobilenetv3": _mobilenetv3, "dinov2": _dinov2, "ssdlite": _ssdlite}
    if isinstance(weights, Path) and not weights.is_file():
        raise FileNotFoundError(f"{weights}: no such weights file")
    if name not in known and not timm.is_model(name):
        raise ValueError(f"unknown trunk {name!r}: use {', '.join(known)} or a timm model's name")
    try:
        trunk = known[name](weights) if name in known else TimmTrunk(name, weights)
    except Exception as error:  # each download client and file format raises its own kinds
        cause = str(error).strip().partition("\n")[0]
        advice = ". Its first use needs a network, or a local weights file" if weights is True else ""
        source = f" from {weights}" if isinstance(weights, Path) else ""
        raise OSError(f"could not load the {name} trunk{source}: {cause}{advice}") from error
    return trunk.eval().requires_grad_(False)


def _timm_model(name: str, weights: Weights, **options: Any) -> Any:
    if isinstance(weights, Path):
        options["pretrained_cfg_overlay"] = {"file": str(weights)}
    return timm.create_model(name, pretrained=bool(weights), **options)


def _mobilenetv3(weights: Weights) -> Trunk:
    net = _timm_model("mobilenetv3_large_100.ra_in1k", weights)
    for name, layer in net.named_modules():
        if name.endswith("se.conv_reduce"):
            layer.register_forward_pre_hook(_without_gradient)
        if isinstance(layer, nn.Hardswish):
            layer.inplace = False  # in place, its gradient needs a copy of the input
    stages = [
        nn.Sequential(net.conv_stem, net.bn1, *net.blocks[:3]),
        nn.Sequential(*net.blocks[3:5]),
        net.blocks[5],  # the 960-channel expansion after it would triple the cache
    ]
    return _fold_batch_norms(Trunk(stages, [40, 112, 160], [8, 16, 32], net.pretrained_cfg))


def _without_gradient(gate: nn.Module, inputs: tuple[Tensor]) -> Tensor:
    """Tuning treats a squeeze-and-excite gate as a constant: its gradient is small, and slow."""
    return inputs[0].detach()


def _dinov2(weights: Weights) -> Trunk:
    net = _timm_model("vit_small_patch14_dinov2.lvd142m", weights)
    return Trunk([DinoFeatures(net)], [768], [14], net.pretrained_cfg)


def _ssdlite(weights: Weights) -> Trunk:
    published = "DEFAULT" if weights is True else None
    net = ssdlite320_mobilenet_v3_large(weights=published, weights_backbone=None)
    if isinstance(weights, Path):
        net.load_state_dict(timm.models.load_state_dict(str(weights)))
    cfg = {"mean": net.transform.image_mean, "std": net.transform.image_std}
    return _fold_batch_norms(Trunk(net.backbone.features, [672, 480], [16, 32], cfg))


def _fold_batch_norms(trunk: Trunk) -> Trunk:
    """Merge each batch norm into the convolution before it: its statistics never change again."""
    for parent in list(trunk.eval().modules()):
        for (conv_name, conv), (norm_name, norm) in pairwise(list(parent.named_children())):
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                setattr(parent, conv_name, fuse_conv_bn_eval(conv, norm))
                setattr(parent, norm_name, getattr(norm, "act", nn.Identity()))
    return trunk
