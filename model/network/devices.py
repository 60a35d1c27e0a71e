"""Which device PyTorch uses, and at what precision."""

import logging

import torch

from ..environment import bf16_allowed, device_name
from ..inference.backends import cpu_has_bf16

log = logging.getLogger(__name__)


def choose_device(wanted: str | torch.device | None = None) -> torch.device:
    """Return the wanted device, else GRIDBOX_DEVICE, else CUDA where it works, else the CPU.

    MPS is used only when it is asked for, since it is not safe to call from several threads.
    """
    if name := wanted or device_name():
        if failure := _failure(name):
            raise ValueError(f"the device {name} does not work here: {failure}")
        return torch.device(name)
    if not torch.cuda.is_available():
        return torch.device("cpu")
    if failure := _failure("cuda"):  # such as a card that is too old for this PyTorch
        log.info("Using the CPU, since the GPU does not work with this PyTorch: %s", failure)
        return torch.device("cpu")
    return torch.device("cuda")


def has_bf16(device: torch.device) -> bool:
    """Tell whether to compute in bf16: the device does that itself, and GRIDBOX_BF16 is not 0."""
    if not bf16_allowed():
        return False
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and cpu_has_bf16()


def _failure(device: str | torch.device) -> str | None:
    """Run one kernel on the device, and return why that failed."""
    try:
        torch.ones(1, device=device).add(1).item()
    except (RuntimeError, AssertionError) as error:
        return str(error).strip().partition("\n")[0]
    return None
