"""A module's weights as arrays, from a file, and watched for changes."""

import operator
from collections.abc import Mapping
from itertools import chain
from pathlib import Path

import numpy as np
import torch
import xxhash
from torch import Tensor, nn

from ..store.folder import CONFIG, read_tensors


def weight_arrays(module: nn.Module) -> dict[str, np.ndarray]:
    """Return a copy of the weights and statistics by name, with floating-point ones as float32."""
    return {
        name: np.array((tensor.float() if tensor.is_floating_point() else tensor).cpu().numpy(), order="C")
        for name, tensor in module.state_dict().items()
    }


def load_weights(module: nn.Module, path: Path, others: Mapping[str, Tensor]) -> None:
    """Load a safetensors file that, together with `others`, fits the module exactly."""
    state = {**others, **read_tensors(path, "pt")[0]}
    wanted, given = ({(name, t.shape) for name, t in s.items()} for s in (module.state_dict(), state))
    if misfits := sorted({name for name, _ in wanted ^ given}):
        raise ValueError(
            f"{path} holds the weights of another model than {CONFIG} describes "
            f"({len(misfits)} tensors do not fit, such as {misfits[0]})"
        )
    module.load_state_dict(state)


class WeightWatch:
    """Tells whether a module on the CPU has changed since this was made.

    Version counters miss a write through `.data`, so the weights' bytes are hashed, at the speed of memory.
    """

    def __init__(self, module: nn.Module) -> None:
        # A module keeps its parameters, buffers and children in dicts; walking it anew would take 1 ms.
        self.tables = [
            table
            for part in module.modules()
            for table in vars(part).values()
            if table and isinstance(table, dict)
        ]
        self.members = self._members()
        self.tensors = [member for member in self.members if isinstance(member, Tensor)]
        self.addresses = self._addresses()
        storages = {storage.data_ptr(): storage for storage in map(Tensor.untyped_storage, self.tensors)}
        self.live = [torch.empty(0, dtype=torch.uint8).set_(each).numpy().data for each in storages.values()]
        self.hashes = self._hashes()

    def changed(self) -> bool:
        members = self._members()
        if len(members) != len(self.members) or any(map(operator.is_not, members, self.members)):
            return True
        return self._addresses() != self.addresses or self._hashes() != self.hashes

    def _members(self) -> list[object]:
        return list(chain.from_iterable(table.values() for table in self.tables))

    def _addresses(self) -> list[int]:
        return list(map(Tensor.data_ptr, self.tensors))

    def _hashes(self) -> list[int]:
        return list(map(xxhash.xxh3_64_intdigest, self.live))
