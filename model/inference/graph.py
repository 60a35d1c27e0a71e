"""A network as a runtime needs it: its operations in ONNX, and its weights beside them.

The operations take the weights as named inputs. So they stay true when the weights change, and a
model folder holds its weights only once.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..cache import fingerprint
from ..config import Config
from ..store.folder import Arrays

if TYPE_CHECKING:
    import onnx

GRAPH_VERSION = 1  # in the cache's keys: raise it when a network, or its int8 form, gives other numbers
PIXELS = "pixels"  # the one input that is not a weight
# The key under which a tensor names an outside file, after the last byte of the key's length.
_EXTERNAL_DATA = re.compile(rb"[\x00\x08]location")


@dataclass(frozen=True, eq=False)
class Graph:
    operations: bytes
    weights: Arrays = field(default_factory=dict)
    calibration: Arrays = field(default_factory=dict)  # for int8; see quantization.py
    name: str = "the graph"

    def __post_init__(self) -> None:
        if _EXTERNAL_DATA.search(self.operations):
            raise ValueError(f"{self.name} refers to other files, which no graph from Gridbox does")

    @cached_property
    def fingerprint(self) -> str:
        operations = {"": np.frombuffer(self.operations, np.uint8)}
        return fingerprint({**operations, **self.weights}, fingerprint(self.calibration))

    def model(self) -> "onnx.ModelProto":
        """Return the ONNX model with the weights in it, whose only input is the pixels."""
        import onnx  # a start from the compiled cache does without it
        from google.protobuf.message import DecodeError

        try:
            model = onnx.load_from_string(self.operations)
        except DecodeError as error:
            raise ValueError(f"{self.name} is damaged or cut off: copy or download it again") from error
        for slot in [slot for slot in model.graph.input if slot.name != PIXELS]:
            shape = tuple(side.dim_value for side in slot.type.tensor_type.shape.dim)
            weight = self.weights.get(slot.name)
            if weight is None or weight.shape != shape:
                raise ValueError(
                    f"{self.name} is that of another model: {slot.name} does not fit its weights"
                )
            model.graph.initializer.append(onnx.numpy_helper.from_array(weight, slot.name))
            model.graph.input.remove(slot)
        return model


@dataclass(frozen=True)
class DeferredGraph:
    """A graph that takes seconds to trace, and so is made only if the compiled cache lacks `fingerprint`."""

    make: Callable[[], Graph]
    fingerprint: str
    name: str

    def model(self) -> "onnx.ModelProto":
        return self.make().model()


def graph_for_weights(weights: Path, config: Config, make: Callable[[], Graph]) -> DeferredGraph:
    """Return the graph of a model that carries none, known by its config and its file of weights."""
    content = np.frombuffer(weights.read_bytes(), np.uint8)
    return DeferredGraph(make, fingerprint({"weights": content}, config.signature), weights.parent.name)
