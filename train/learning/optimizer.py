"""Muon (Jordan et al., 2024) for weight matrices, AdamW for everything else.

Muon gives every direction of a matrix an equal step, and so needs far fewer steps. PyTorch's own
always computes in bf16, which most CPUs only emulate.
"""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

import torch
from torch import Tensor, nn

from gridbox.model.network.neck import Neck
from gridbox.model.network.network import Network

from ..features.cut import Cut
from .heads import TrainingHead
from .schedule import Schedule

ADAM_RATE = 4e-3
MUON_RATE = 18e-3  # the root mean square of a step is a fifth of this
WEIGHT_DECAY = 0.05
MOMENTUM = 0.9
ITERATIONS = 5


class Muon(torch.optim.Optimizer):
    """A `relative` group scales each row's step by the row's size, as folded batch norms need."""

    def __init__(self, groups: list[dict[str, Any]]) -> None:
        super().__init__(groups, {"lr": MUON_RATE, "weight_decay": 0.0, "relative": False})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            by_shape = defaultdict(list)  # matrices of one shape are orthogonalised as a batch
            for weight in group["params"]:
                if weight.grad is not None:
                    momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                    update = weight.grad.lerp(momentum.lerp_(weight.grad, 1 - MOMENTUM), MOMENTUM).flatten(1)
                    tall = update.shape[0] > update.shape[1]
                    update = update.T if tall else update
                    by_shape[update.shape].append((weight, tall, update))
            for (_, columns), items in by_shape.items():
                steps = orthogonalized(torch.stack([update for *_, update in items]))
                for (weight, tall, _), step in zip(items, steps, strict=True):
                    step = (step.T if tall else step).reshape(weight.shape)
                    if group["relative"]:
                        step = step * weight.square().mean(dim=(1, 2, 3), keepdim=True).sqrt()
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                    weight.add_(step, alpha=-0.2 * columns**0.5 * group["lr"])


def orthogonalized(matrices: Tensor) -> Tensor:
    """Push the singular values of (B, rows, columns >= rows) matrices towards 1, by Newton-Schulz.

    Each iteration is x ← p·x, where p = a + b·G + c·G² and G = x·xᵀ. Only the small square matrices are
    iterated, and their product is applied once: half the work for a trunk's wide layers.
    """
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    a, b, c = 3.4445, -4.775, 2.0315  # Jordan's: the steepest slope at 0 that keeps values near 1

    def polynomial(gram: Tensor) -> Tensor:
        result = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        result.diagonal(dim1=1, dim2=2).add_(a)
        return result

    gram = x @ x.mT
    product = factor = polynomial(gram)
    for _ in range(ITERATIONS - 1):
        gram = factor @ gram @ factor
        factor = polynomial(gram)
        product = factor @ product
    return product @ x


def build_optimizers(
    network: Network, head: TrainingHead, cut: Cut, schedule: Schedule
) -> list[torch.optim.Optimizer]:
    """Unfreeze what lies above the cut, and return its optimisers.

    Each group's `peak` is its learning rate before the schedule.
    """
    trained = nn.ModuleList([head] if cut.head_only else [network.neck, head])
    tuned = nn.ModuleList(cut.tuned_layers(network))
    network.requires_grad_(False)
    trained.requires_grad_(True)
    tuned.requires_grad_(True)
    convolutions = [layer for layer in trained.modules() if isinstance(layer, nn.Conv2d)]
    for layer in convolutions:
        if schedule.keep_kernels and layer.groups > 1:
            layer.requires_grad_(False)

    hidden = [layer for layer in convolutions if layer.groups == 1 and layer not in head.output_layers()]
    matrices = dict.fromkeys(layer.weight for layer in hidden)
    rest = [weight for weight in trained.parameters() if weight.requires_grad and weight not in matrices]
    at_full_rate = set() if tuned else set(_naming_layers(network, head).parameters())

    def groups(weights: Collection[Tensor], rate: float, **options: Any) -> list[dict[str, Any]]:
        slow = [weight for weight in weights if weight not in at_full_rate]
        fast = [weight for weight in weights if weight in at_full_rate]
        return [
            {"params": slow, "peak": rate * schedule.rate, **options},
            {"params": fast, "peak": rate * schedule.full_rate, **options},
        ]

    trunk = {"params": [layer.weight for layer in tuned], "peak": schedule.trunk_rate, "relative": True}
    muon = Muon([*groups(matrices, MUON_RATE, weight_decay=WEIGHT_DECAY), trunk])
    others = [
        *groups([weight for weight in rest if weight.ndim > 1], ADAM_RATE, weight_decay=WEIGHT_DECAY),
        *groups([weight for weight in rest if weight.ndim == 1], ADAM_RATE),
        {"params": [layer.bias for layer in tuned], "peak": ADAM_RATE / 4 * schedule.full_rate},
    ]
    return [muon, torch.optim.AdamW(others, betas=(0.9, 0.99), weight_decay=0.0, fused=True)]


def _naming_layers(network: Network, head: TrainingHead) -> nn.ModuleList:
    """Return what tells labels apart above a frozen trunk: the neck's coarse levels and the label branch."""
    neck = network.neck
    coarse = list(neck.laterals)[neck.main + 1 :] if isinstance(neck, Neck) else []
    return nn.ModuleList(filter(None, [*coarse, head.label]))
