"""Muon (Jordan et al., 2024) for weight matrices, AdamW for everything else.

Muon gives every direction of a matrix an equal step, and so needs far fewer steps. PyTorch's own
always computes in bf16, which most CPUs only emulate.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from gridbox.model.inference.backends import has_bf16
from gridbox.model.network.neck import Neck
from gridbox.model.network.network import Network

from ..plan import Plan

ADAM_RATE = 4e-3
MUON_RATE = 18e-3  # the root mean square of a step is a fifth of this
WEIGHT_DECAY = 0.05
MOMENTUM = 0.9


class Muon(torch.optim.Optimizer):
    """A `relative` group scales each row's step by the row's size, as folded batch norms need."""

    def __init__(self, groups: list[dict[str, Any]]) -> None:
        super().__init__(groups, {"lr": MUON_RATE, "weight_decay": 0.0, "relative": False})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            alike = defaultdict(list)
            for weight in group["params"]:
                if weight.grad is not None:
                    momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                    update = weight.grad.lerp(momentum.lerp_(weight.grad, 1 - MOMENTUM), MOMENTUM).flatten(1)
                    tall = update.shape[0] > update.shape[1]
                    update = update.T if tall else update
                    alike[update.shape].append((weight, tall, update))
            for (_, columns), items in alike.items():
                steps = orthogonalized(torch.stack([update for *_, update in items]))
                for (weight, tall, _), step in zip(items, steps, strict=True):
                    step = (step.T if tall else step).reshape(weight.shape)
                    if group["relative"]:
                        step = step * weight.square().mean(dim=(1, 2, 3), keepdim=True).sqrt()
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                    weight.add_(step, alpha=-0.2 * columns**0.5 * group["lr"])


def orthogonalized(matrices: Tensor) -> Tensor:
    """Push the singular values of (B, rows, columns >= rows) matrices towards 1, by Newton-Schulz."""
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    x = x.bfloat16() if has_bf16(x.device) else x
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.float()


def build_optimizers(network: Network, trained: nn.Module, plan: Plan) -> list[torch.optim.Optimizer]:
    """Unfreeze `trained` and the trunk's tuned layers, and return their optimisers.

    Each group's `peak` is its learning rate before the schedule.
    """
    tuned = nn.ModuleList(plan.seam.tuned_layers(network))
    network.requires_grad_(False)
    trained.requires_grad_(True)
    tuned.requires_grad_(True)
    for layer in trained.modules():
        if plan.keep_kernels and isinstance(layer, nn.Conv2d) and layer.groups > 1:
            layer.requires_grad_(False)

    outputs = [branch.get_submodule("output") for branch in network.head.children()]
    matrices = {
        layer.weight: None
        for layer in trained.modules()
        if isinstance(layer, nn.Conv2d) and layer.groups == 1 and layer not in outputs
    }
    rest = [weight for weight in trained.parameters() if weight.requires_grad and weight not in matrices]
    quick = set() if tuned else set(_naming_layers(network).parameters())

    def groups(weights: Iterable[Tensor], rate: float, **options: Any) -> list[dict[str, Any]]:
        split: dict[bool, list[Tensor]] = {False: [], True: []}
        for weight in weights:
            split[weight in quick].append(weight)
        return [
            {"params": split[False], "peak": rate * plan.rate, **options},
            {"params": split[True], "peak": rate * plan.full_rate, **options},
        ]

    trunk = {"params": [one.weight for one in tuned], "peak": plan.trunk_rate, "relative": True}
    muon = Muon([*groups(matrices, MUON_RATE, weight_decay=WEIGHT_DECAY), trunk])
    others = [
        *groups((weight for weight in rest if weight.ndim > 1), ADAM_RATE, weight_decay=WEIGHT_DECAY),
        *groups((weight for weight in rest if weight.ndim == 1), ADAM_RATE),
        {"params": [layer.bias for layer in tuned], "peak": ADAM_RATE / 4 * plan.full_rate},
    ]
    return [muon, torch.optim.AdamW(others, betas=(0.9, 0.99), weight_decay=0.0, fused=True)]


def _naming_layers(network: Network) -> nn.ModuleList:
    """Return what tells labels apart above a frozen trunk: the neck's coarse levels and the label branch."""
    neck = network.neck
    coarse = list(neck.laterals)[neck.main + 1 :] if isinstance(neck, Neck) else []
    return nn.ModuleList(filter(None, [*coarse, network.head.label]))
