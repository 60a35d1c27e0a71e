"""How long a run trains, and how large its steps are."""

from dataclasses import dataclass

WARM_UP = 0.03  # share of the run


@dataclass(frozen=True, kw_only=True)
class Schedule:
    batch: int
    steps: int
    rate: float  # times the learning rates of neck and head
    full_rate: float  # the same for the layers that learn what the new objects look like
    trunk_rate: float  # Muon's, as a share of each row's own root mean square
    dropout: float
    label_smoothing: float
    keep_kernels: bool  # in a short run, more steps are worth more than new depthwise kernels


def rate_factor(fraction: float) -> float:
    """Return the share of the peak rates at this point of a run: a warm-up, a plateau, and a linear decay."""
    return min(0.1 + fraction / WARM_UP, 1.0, 1.5 * (1 - fraction) + 0.01)
