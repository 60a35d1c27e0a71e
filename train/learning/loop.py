"""The training loop, on cached features alone."""

import itertools
import math
import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gridbox.model.detector import Detector
from gridbox.model.inference.backends import has_bf16

from ..features.extraction import CachedView, read_batch
from ..plan import Plan
from ..recipe import Recipe
from .depthwise import quick_depthwise
from .distributed import Team
from .dropout import dropout
from .loss import DetectionLoss
from .optimizer import build_optimizers

WARM_UP = 0.03  # share of the run
AVERAGE_OVER = 0.03  # share of the steps so far that the averaged weights look back on


class Trainer:
    """Trains what lies above the seam. `state` and `restore` carry a run over an interruption."""

    def __init__(self, network: Detector, plan: Plan, recipe: Recipe, team: Team) -> None:
        self.network, self.plan, self.recipe, self.team = network, plan, recipe, team
        self.loss = DetectionLoss(network, recipe, smoothing=plan.dropout)
        self.trained = nn.ModuleList(plan.seam.trained_modules(network))
        self.optimizers = build_optimizers(network, self.trained, plan)
        self.weights = [weight for group in self._groups() for weight in group["params"]]
        buffers = list(self.trained.buffers())
        self.counters = [buffer for buffer in buffers if not buffer.is_floating_point()]
        self.live = [tensor.detach() for tensor in (*self.weights, *buffers) if tensor.is_floating_point()]
        self.averaged = [tensor.clone() for tensor in self.live]
        self.fraction = 0.0
        self.losses: list[float] = []

    def run(self, views: Sequence[CachedView], deadline: float = math.inf) -> Iterator[float]:
        """Yield each step's loss, until the plan's steps are done or the `time.monotonic` deadline comes."""
        device, bf16 = self.network.device, has_bf16(self.network.device)
        classes = {label: index for index, label in enumerate(self.network.labels)}
        batches = _batches(
            views, max(1, self.plan.batch // self.team.size), [self.recipe.seed, self.team.rank]
        )
        batches = itertools.islice(batches, len(self.losses), None)
        started, resumed_at = time.monotonic(), self.fraction
        self.trained.train()
        while self.fraction < 1:
            random = np.random.default_rng([self.recipe.seed, self.team.rank, len(self.losses)])
            batch = read_batch(next(batches), classes, device)
            levels = [level.to(torch.bfloat16 if bf16 else torch.float32) for level in batch.levels]
            with (
                dropout(self.network, self.plan.dropout, random),
                quick_depthwise(self.network),
                torch.autocast(device.type, torch.bfloat16, enabled=bf16, cache_enabled=False),
            ):
                loss = self.loss(self.plan.seam.above(self.network, levels), batch)
            self._update(loss)
            elapsed = (time.monotonic() - started) / max(deadline - started, 1e-6)
            by_clock = resumed_at + (1 - resumed_at) * elapsed if deadline < math.inf else 0
            self.fraction = self.team.agree(min(1.0, max(len(self.losses) / self.plan.steps, by_clock)))
            yield self.losses[-1]

    def finish(self) -> None:
        """Put the averaged weights, which are the best so far, into the network."""
        torch._foreach_copy_(self.live, self.averaged)
        self.network.eval().zero_grad()
        self.network.trunk.requires_grad_(False)

    def state(self) -> dict[str, Any]:
        optimizers = [optimizer.state_dict() for optimizer in self.optimizers]
        return {
            "tensors": self.live + self.averaged + self.counters,
            "optimizers": optimizers,
            "fraction": self.fraction,
            "losses": self.losses,
        }

    def restore(self, state: dict[str, Any]) -> None:
        for tensor, saved in zip(self.live + self.averaged + self.counters, state["tensors"], strict=True):
            tensor.copy_(saved)
        for optimizer, saved in zip(self.optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict(saved)
        self.fraction, self.losses = state["fraction"], state["losses"]

    def _groups(self) -> list[dict[str, Any]]:
        return [group for optimizer in self.optimizers for group in optimizer.param_groups]

    def _update(self, loss: Tensor) -> None:
        if not loss.isfinite():
            raise FloatingPointError(
                "training diverged; try another --seed, or the default encoding and loss"
            )
        for weight in self.weights:
            weight.grad = None
        loss.backward()
        self.team.average_gradients(self.weights)
        torch.nn.utils.clip_grad_norm_(self.weights, 5.0, foreach=True)
        schedule = min(0.1 + self.fraction / WARM_UP, 1.0, 1.5 * (1 - self.fraction) + 0.01)
        for group in self._groups():
            group["lr"] = group["peak"] * schedule
        for optimizer in self.optimizers:
            optimizer.step()
        self.losses.append(loss.item())
        torch._foreach_lerp_(self.averaged, self.live, 1 / max(1.0, AVERAGE_OVER * len(self.losses)))


def _batches(views: Sequence[CachedView], size: int, seed: list[int]) -> Iterator[list[CachedView]]:
    """Go through the views in a new order each time, for ever."""
    random = np.random.default_rng(seed)
    order = (views[i] for _ in itertools.count() for i in random.permutation(len(views)))
    while True:
        yield list(itertools.islice(order, size))
