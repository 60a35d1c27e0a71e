"""OWL-ViT (Minderer et al., 2022) as a trunk and a head, and Google's weights for them."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..store.folder import WEIGHTS, read_tensors
from .boxes import convert_boxes, grid_anchors
from .codecs import BoxCodec
from .head import Pointwise

WIDTH, EMBEDDING_WIDTH, STRIDE = 768, 512, 32
# How the names of our weights begin, and how those in Google's file do.
PUBLISHED_NAMES = {
    "vit.": "owlvit.",
    "norm.": "layer_norm.",
    "box.0.": "box_head.dense0.",
    "box.2.": "box_head.dense1.",
    "box.4.": "box_head.dense2.",
    "embedding.": "class_head.dense0.",
    "shift.": "class_head.logit_shift.",
    "scale.": "class_head.logit_scale.",
    "text_": "owlvit.text_",
}


class OwlFeatures(nn.Module):
    """CLIP's ViT-B/32, with each patch's token multiplied by the class token."""

    def __init__(self) -> None:
        from transformers import OwlViTVisionConfig, OwlViTVisionModel  # slow, and for this trunk alone

        super().__init__()
        self.vit = OwlViTVisionModel(OwlViTVisionConfig())
        self.norm = nn.LayerNorm(WIDTH)

    def forward(self, images: Tensor) -> Tensor:
        tokens = self.vit.vision_model.post_layernorm(self.vit(images).last_hidden_state)
        patches = self.norm(tokens[:, 1:] * tokens[:, :1])
        side = int(images.shape[2]) // STRIDE
        return patches.transpose(1, 2).reshape(-1, WIDTH, side, side)


class CellBranches(nn.Module):
    """The part of the head that does not depend on the names."""

    def __init__(self) -> None:
        super().__init__()
        self.box = nn.Sequential(
            Pointwise(WIDTH, WIDTH), nn.GELU(), Pointwise(WIDTH, WIDTH), nn.GELU(), Pointwise(WIDTH, 4)
        )
        self.embedding = Pointwise(WIDTH, EMBEDDING_WIDTH)
        self.shift, self.scale = Pointwise(WIDTH, 1), Pointwise(WIDTH, 1)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Return normalised xyxy boxes (B, S*S, 4), and the maps of unit embeddings, shifts and scales."""
        # Boxes are predicted as logits, from a box of one cell on each cell's lower right corner.
        side = int(features.shape[2])
        corners = grid_anchors(side)[:, 2:].clamp(max=1)
        prior = torch.cat([corners, torch.full_like(corners, 1 / side)], dim=1)
        prior_logits = ((prior + 1e-4) / (1 - prior + 1e-4)).log().to(features.device)
        centroids = (self.box(features).flatten(2).transpose(1, 2) + prior_logits).sigmoid()
        return (
            convert_boxes(centroids, "centroid", "corners"),
            F.normalize(self.embedding(features), dim=1),
            self.shift(features),
            F.elu(self.scale(features)) + 1,
        )


class TextHead(nn.Module):
    """A head whose label weights are the embeddings of names. Each label is a sigmoid of its own."""

    def __init__(self, label_count: int) -> None:
        super().__init__()
        self.cells = CellBranches()
        self.label = nn.Conv2d(EMBEDDING_WIDTH, label_count, 1, bias=False)

    def forward(self, features: Tensor) -> tuple[Tensor, ...]:
        """Return the maps that `Head` does. Objectness is the best label's logit, and boxes are `ltrb`."""
        boxes, embeddings, shift, scale = self.cells(features)
        side = int(features.shape[2])
        values = BoxCodec("ltrb").encode(boxes, grid_anchors(side).to(boxes.device))
        label = (self.label(embeddings) + shift) * scale
        maps = (label.amax(dim=1, keepdim=True), values.transpose(1, 2).reshape(-1, 4, side, side))
        return (*maps, label) if self.label.out_channels > 1 else maps


def pretrained[Module: nn.Module](build: Callable[[], Module], folder: Path) -> Module:
    """Return a part of OWL-ViT with Google's weights, which stay mapped from their file."""
    with torch.device("meta"):  # drawing weights only to replace them would take seconds
        module = build()
    published = read_tensors(folder / WEIGHTS, "pt")[0]
    state = {
        name: published[_published_name(name)].view(slot.shape) for name, slot in module.state_dict().items()
    }
    module.load_state_dict(state, assign=True)
    for name, positions in list(module.named_buffers()):  # position ids, which a state dict leaves out
        owner, _, attribute = name.rpartition(".")
        part: Any = module.get_submodule(owner)
        setattr(part, attribute, torch.arange(positions.shape[1])[None])
    return module.eval().requires_grad_(False)


def _published_name(name: str) -> str:
    ours = next(start for start in PUBLISHED_NAMES if name.startswith(start))
    return PUBLISHED_NAMES[ours] + name.removeprefix(ours)
