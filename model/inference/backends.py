"""Runs a network on uint8 pixels: compiled with OpenVINO on a CPU, in PyTorch everywhere else."""

import hashlib
import importlib.util
import io
import logging
import operator
import os
import sys
import threading
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..files import replacing
from ..names import cache_folder

# (1, size, size, 3) uint8 pixels in, the module's outputs on the CPU out. Safe to call from threads.
Runner = Callable[[np.ndarray], list[Tensor]]

WORTH_COMPILING = 60  # photos at 320 px; fewer are done in PyTorch before compiling would pay
KEPT_GRAPHS = 12
log = logging.getLogger(__name__)
_tracing = threading.Lock()  # PyTorch's exporter keeps global state


def best_device() -> torch.device:
    """Return CUDA or MPS when present, else the CPU, unless GRIDBOX_DEVICE names a device."""
    if chosen := os.environ.get("GRIDBOX_DEVICE"):
        return torch.device(chosen)
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def has_bf16(device: torch.device) -> bool:
    """Tell whether to compute in bf16: the device does that itself, and GRIDBOX_BF16 is not 0.

    Emulated, it is slower than float32.
    """
    if os.environ.get("GRIDBOX_BF16") == "0":
        return False
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def fingerprint(module: nn.Module, *settings: object) -> str:
    """Hash a module's weights together with whatever else decides its output."""
    digest = hashlib.sha256(repr(settings).encode())
    for name, tensor in module.state_dict().items():
        digest.update(name.encode())
        digest.update(tensor.cpu().contiguous().numpy())
    return digest.hexdigest()[:32]


def eager_runner(module: nn.Module) -> Runner:
    device = next(module.parameters()).device

    def run(pixels: np.ndarray) -> list[Tensor]:
        with torch.no_grad():
            return [output.cpu() for output in module(torch.from_numpy(pixels).to(device))]

    return run


def fastest_runner(module: nn.Module, size: int, key: str, streams: int = 1) -> Runner:
    """Compile `module`, whose fingerprint is `key`, for `streams` callers that share the cores."""
    device = next(module.parameters()).device
    if device.type != "cpu" or not importlib.util.find_spec("openvino"):
        return eager_runner(module)
    options: dict[str, Any] = {"INFERENCE_NUM_THREADS": torch.get_num_threads(), "NUM_STREAMS": streams}
    options["ENABLE_CPU_PINNING"] = False  # pinned threads pile up when programs run side by side
    options["INFERENCE_PRECISION_HINT"] = "bf16" if has_bf16(device) else "f32"
    try:
        core = _openvino().Core()
        compiled = core.compile_model(core.read_model(_cached_graph(module, size, key)), "CPU", options)
    except RuntimeError as error:  # some timm trunks use operators that cannot be exported
        log.warning("Running in PyTorch, since compiling failed: %s", str(error).strip().splitlines()[0])
        return eager_runner(module)
    local = threading.local()

    def run(pixels: np.ndarray) -> list[Tensor]:
        if not hasattr(local, "request"):
            local.request = compiled.create_infer_request()
        return list(map(torch.from_numpy, local.request.infer(pixels, share_inputs=True).to_tuple()))

    return run


def to_onnx(module: nn.Module, size: int, outputs: Sequence[str] = ()) -> bytes:
    """Trace a module that takes uint8 pixels. Naming its `outputs` makes the batch size dynamic."""
    pixels = torch.zeros(1, size, size, 3, dtype=torch.uint8, device=next(module.parameters()).device)
    file = io.BytesIO()
    with _tracing, warnings.catch_warnings(action="ignore"):
        # The tracing exporter takes one second where the default takes six, of a one-minute budget.
        torch.onnx.export(
            module.eval(),
            (pixels,),
            file,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=17,
            input_names=["pixels"],
            output_names=list(outputs),
            dynamic_axes={name: {0: "batch"} for name in ("pixels", *outputs)} if outputs else None,
        )
    return file.getvalue()


def _cached_graph(module: nn.Module, size: int, key: str) -> bytes:
    source = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    folder = cache_folder() / "compiled"
    path = folder / f"{key}-{hashlib.sha256(source).hexdigest()[:8]}.onnx"
    with suppress(OSError):
        stored = path.read_bytes()
        if hashlib.sha256(stored[32:]).digest() == stored[:32]:
            return stored[32:]
    graph = to_onnx(module, size)
    with suppress(OSError):  # a cache that cannot be written costs a second, and nothing else
        with replacing(path) as draft:
            draft.write_bytes(hashlib.sha256(graph).digest() + graph)
        for old in sorted(folder.glob("*.onnx"), key=lambda p: p.stat().st_mtime)[:-KEPT_GRAPHS]:
            old.unlink()
    return graph


def _openvino() -> Any:
    # OpenVINO reports its own import over the network, unless its telemetry package is missing.
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    import openvino

    return openvino


class WeightWatch:
    """Tells in microseconds whether a module's weights may have changed since it was made.

    Hashing them takes longer than a detection, and version counters miss writes through `.data`.
    So each tensor is marked copy-on-write, a mark that PyTorch removes at the first write.
    """

    def __init__(self, module: nn.Module) -> None:
        tables: list[dict[str, Any]] = []
        for part in module.modules():
            tables += filter(None, [part._modules, part._parameters, part._buffers])
        slots = [(table, name, value) for table in tables for name, value in table.items()]
        self.tables, self.names, self.values = zip(*slots, strict=True)
        self.tensors = [value for value in self.values if isinstance(value, Tensor)]
        for tensor in self.tensors:
            with suppress(RuntimeError):  # shared memory takes no mark, and always counts as changed
                torch._lazy_clone(tensor)

    def changed(self) -> bool:
        replaced = any(map(operator.is_not, map(dict.get, self.tables, self.names), self.values))
        return replaced or not all(map(torch._C._is_cow_tensor, self.tensors))  # type: ignore[attr-defined]
