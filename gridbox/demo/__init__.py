"""The web page: a Detect tab, a Teach tab, and the `/detect` endpoint."""

import logging
import os
from typing import Any

from gridbox.model.choices import DEFAULT_MODEL

log = logging.getLogger(__name__)


def launch(
    model: str = DEFAULT_MODEL,
    port: int | None = None,
    project: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Any:
    """Serve the page, on loopback unless this is a Space. `options` go to Gradio's `launch`.

    With a `project` folder, Teach works on the photos there, and every visitor sees them.
    """
    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    os.environ["HF_XET_TELEMETRY_ENABLED"] = "false"  # the Hub client's part for large files has its own
    if cores := os.environ.get("CPU_CORES"):
        _limit_threads(cores)
    if os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true"):  # as `spaces` reads it
        _stay_on_the_cpu_of_zero_gpu()

    from gridbox.train.memory import keep_freed_memory

    from .page import serve

    keep_freed_memory()
    return serve(model, port, project, **options)


def _limit_threads(cores: str) -> None:
    """A Space sees all of its host's cores, and is told its share. Call this before torch loads."""
    try:
        threads = min(max(1, int(float(cores))), os.cpu_count() or 1)
    except (ValueError, OverflowError):
        log.warning("Ignoring CPU_CORES=%r, which is not a number of cores", cores)
    else:
        os.environ["OMP_NUM_THREADS"] = str(threads)


def _stay_on_the_cpu_of_zero_gpu() -> None:
    """ZeroGPU starts only if a function asks for a GPU, so register one that is never called."""
    import spaces
    from spaces.zero.torch import unpatch  # internal: the package has no public way to do this

    spaces.GPU(lambda: None)
    unpatch()  # importing `spaces` makes torch pretend to have CUDA, which breaks optimisers and tracing
    os.environ["GRIDBOX_DEVICE"] = "cpu"
