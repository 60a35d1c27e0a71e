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

from .features import CachedView, read_batch
from .loss import DetectionLoss
from .machine import has_bf16
from .optimizer import build_optimizers
from .plan import Plan
from .recipe import Recipe
from .teacher import Teacher
from .team import Team

WARM_UP = 0.03  # share of the run
CHANNEL_DROPOUT = 0.05
AVERAGE_OVER = 0.03  # share of the steps so far that the averaged weights look back on


class Trainer:
    """Trains what lies above the seam. `state` and `restore` carry a run over an interruption."""

    def __init__(self, network: Detector, plan: Plan, recipe: Recipe, team: Team) -> None:
        self.network, self.plan, self.recipe, self.team = network, plan, recipe, team
        self.loss = DetectionLoss(network, recipe)
        self.teacher = Teacher(network.trunk.channels).to(network.device) if recipe.teacher else None
        self.trained = nn.ModuleList(filter(None, [*plan.seam.trained_modules(network), self.teacher]))
        self.optimizers = build_optimizers(network, self.trained, plan)
        self.weights = [weight for group in self._groups() for weight in group["params"]]
        buffers = list(self.trained.buffers())
        self.counters = [buffer for buffer in buffers if not buffer.is_floating_point()]
        self.live = [tensor.detach() for tensor in (*self.weights, *buffers) if tensor.is_floating_point()]
        self.starting, self.averaged = ([tensor.clone() for tensor in self.live] for _ in range(2))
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
            chosen = next(batches)
            batch = read_batch(chosen, classes, device)
            self._drop_channels(batch.levels)
            with torch.autocast(device.type, torch.bfloat16, enabled=bf16, cache_enabled=False):
                levels = self.network.trunk.resume(batch.levels) if self.teacher else batch.levels
                loss = self.loss(self.plan.seam.above(self.network, levels), batch)
                if self.teacher:
                    loss = loss + self.teacher(levels, chosen, len(self.losses))
            self._update(loss)
            elapsed = (time.monotonic() - started) / max(deadline - started, 1e-6)
            by_clock = resumed_at + (1 - resumed_at) * elapsed if deadline < math.inf else 0
            self.fraction = self.team.agree(min(1.0, max(len(self.losses) / self.plan.steps, by_clock)))
            yield self.losses[-1]

    def finish(self) -> None:
        """Put the averaged weights, which are the best so far, into the network."""
        torch._foreach_copy_(self.live, self.averaged)
        torch._foreach_lerp_(self.live, self.starting, self.recipe.blend)  # WiSE-FT: Wortsman et al., 2022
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

    def _drop_channels(self, levels: list[Tensor]) -> None:
        if self.plan.seam.tune_trunk or self.plan.seam.head_only:
            return
        random = np.random.default_rng([self.recipe.seed, self.team.rank, len(self.losses)])
        for level in levels:
            kept = random.random((*level.shape[:2], 1, 1)) >= CHANNEL_DROPOUT
            level *= level.new_tensor(kept / (1 - CHANNEL_DROPOUT))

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
