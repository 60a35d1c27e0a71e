"""Pretrained trunks: normalised images in, feature maps out, finest first. `TRUNKS` lists them.

MobileNetV3: Howard et al., 2019. DINOv2: Oquab et al., 2023. SSDLite: Sandler et al., 2018.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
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

from ..choices import OPEN_TRUNK
from ..store.owlvit import download_owlvit
from ..vocabulary import PREPROCESSING
from . import owlvit
from .depthwise import DepthwiseConv
from .dropout import DropPath

# Where a trunk's weights come from: its publisher (True), a local file, or nowhere yet (False).
Weights = bool | Path

DINOV2 = "vit_small_patch14_dinov2.lvd142m"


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


class GateInput(nn.Conv2d):
    """The first layer of a squeeze-and-excite gate. No gradient leaves it: that one is small, and slow."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.detach())


def _timm_model(name: str, weights: Weights, **options: Any) -> Any:
    if isinstance(weights, Path):
        options["pretrained_cfg_overlay"] = {"file": str(weights)}
    return timm.create_model(name, pretrained=bool(weights), **options)


def _mobilenetv3(weights: Weights) -> Trunk:
    net = _timm_model("mobilenetv3_large_100.ra_in1k", weights)
    for name, layer in list(net.named_modules()):
        if name.endswith(".se.conv_reduce"):
            net.set_submodule(name, _with_weights(GateInput(layer.in_channels, layer.out_channels, 1), layer))
        elif name.endswith(".drop_path"):  # timm's blocks pass their residual through it
            net.set_submodule(name, DropPath())
        elif isinstance(layer, nn.Hardswish):
            layer.inplace = False  # in place, its gradient needs a copy of the input
    stages = [
        nn.Sequential(net.conv_stem, net.bn1, *net.blocks[:3]),
        nn.Sequential(*net.blocks[3:5]),
        net.blocks[5],  # the 960-channel expansion after it would triple the cache
    ]
    return _made_tunable(Trunk(stages, [40, 112, 160], [8, 16, 32], net.pretrained_cfg))


def _dinov2(weights: Weights) -> Trunk:
    net = _timm_model(DINOV2, weights)
    return Trunk([DinoFeatures(net)], [768], [14], net.pretrained_cfg)


def _ssdlite(weights: Weights) -> Trunk:
    published = "DEFAULT" if weights is True else None
    net = ssdlite320_mobilenet_v3_large(weights=published, weights_backbone=None)
    if isinstance(weights, Path):
        net.load_state_dict(timm.models.load_state_dict(str(weights)))
    cfg = {"mean": net.transform.image_mean, "std": net.transform.image_std}
    return _made_tunable(Trunk(net.backbone.features, [672, 480], [16, 32], cfg))


def owlvit_trunk(folder: Path | None) -> Trunk:
    """Return OWL-ViT's trunk, with the weights in a folder of Google's files if one is given."""
    features = owlvit.pretrained(owlvit.OwlFeatures, folder) if folder else owlvit.OwlFeatures()
    return Trunk([features], [owlvit.WIDTH], [owlvit.STRIDE], dict(PREPROCESSING))


def _owlvit(weights: Weights) -> Trunk:
    return owlvit_trunk(download_owlvit() if weights else None)


def _made_tunable(trunk: Trunk) -> Trunk:
    """Fold each batch norm into the convolution before it, and give depthwise layers quick gradients."""
    for parent in list(trunk.eval().modules()):
        for (conv_name, conv), (norm_name, norm) in pairwise(list(parent.named_children())):
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                folded = fuse_conv_bn_eval(conv, norm)
                if conv.groups > 1:
                    folded = _with_weights(
                        DepthwiseConv(conv.groups, conv.kernel_size[0], conv.stride[0]), folded
                    )
                setattr(parent, conv_name, folded)
                setattr(parent, norm_name, getattr(norm, "act", nn.Identity()))
    return trunk


def _with_weights(layer: nn.Conv2d, source: nn.Module) -> nn.Conv2d:
    layer.load_state_dict(source.state_dict())
    return layer


@dataclass(frozen=True)
class TrunkSpec:
    """All that is particular to one trunk."""

    build: Callable[[Weights], Trunk]
    size: int = 320  # the input that a new model starts from
    least_size: int = 320  # the smallest input that a plan chooses
    neck_width: int = 96
    neck_context: bool = False
    gates: tuple[str, ...] | None = None  # what its squeeze-and-excite layers are called, if it can be tuned
    convolutional: bool = True  # int8 pays
    bundled: bool = True  # small enough to ship; else a bundled model takes it from the Hub

    @property
    def tunable(self) -> bool:
        return self.gates is not None

    def tuned_layers(self, trunk: Trunk) -> list[nn.Conv2d]:
        """Return the layers that tuning trains: the 1 x 1 convolutions on the upper stages' main path.

        Depthwise kernels and gates stay frozen. Their updates would take much of a step's time on a CPU.
        """
        return [
            layer
            for name, layer in trunk.stages[1:].named_modules()
            if isinstance(layer, nn.Conv2d) and layer.groups == 1
            if set(name.split(".")).isdisjoint(self.gates or ())
        ]


TRUNKS = {
    "mobilenetv3": TrunkSpec(_mobilenetv3, gates=("se",)),
    "ssdlite": TrunkSpec(_ssdlite, gates=("fc1", "fc2")),
    # It has one level, and is dear enough that a wide neck adds little to its time.
    "dinov2": TrunkSpec(
        _dinov2,
        size=336,
        least_size=224,
        neck_width=192,
        neck_context=True,
        convolutional=False,
        bundled=False,
    ),
    OPEN_TRUNK: TrunkSpec(
        _owlvit,
        size=PREPROCESSING.size,
        least_size=PREPROCESSING.size,
        neck_width=0,
        convolutional=False,
        bundled=False,
    ),
}


def trunk_spec(name: str) -> TrunkSpec:
    """Return one of `TRUNKS`, or a timm model by its name."""
    if name in TRUNKS:
        return TRUNKS[name]
    if not timm.is_model(name):
        raise ValueError(f"unknown trunk {name!r}: use {', '.join(TRUNKS)} or a timm model's name")
    return TrunkSpec(partial(TimmTrunk, name))


def build_trunk(name: str, weights: Weights = False) -> Trunk:
    """Return the trunk of that name, frozen."""
    spec = trunk_spec(name)
    if isinstance(weights, Path) and not weights.is_file():
        raise FileNotFoundError(f"{weights}: no such weights file")
    with loading(name, weights):
        return spec.build(weights).eval().requires_grad_(False)


@contextmanager
def loading(name: str, weights: Weights) -> Iterator[None]:
    """Turn a failure to load a trunk's weights into an error that says what to do."""
    try:
        yield
    except Exception as error:  # each download client and file format raises its own kinds
        cause = str(error).strip().partition("\n")[0]
        advice = ". Its first use needs a network, or a local weights file" if weights is True else ""
        source = f" from {weights}" if isinstance(weights, Path) else ""
        raise OSError(f"could not load the {name} trunk{source}: {cause}{advice}") from error
