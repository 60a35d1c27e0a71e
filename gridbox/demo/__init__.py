"""The web page: a Detect tab, a Teach tab, and the `/detect` endpoint."""

import os
from typing import Any

from gridbox.model.choices import DEFAULT_MODEL


def launch(model: str = DEFAULT_MODEL, port: int | None = None, **options: Any) -> Any:
    """Serve the page, on loopback unless this is a Space. `options` go to Gradio's `launch`."""
    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    if os.environ.get("SPACES_ZERO_GPU"):
        # ZeroGPU starts only if a function asks for a GPU, and lends one only inside that function.
        # Gridbox needs none, so it registers one that is never called. This must precede torch.
        import spaces

        spaces.GPU(lambda: None)
        os.environ["GRIDBOX_DEVICE"] = "cpu"
    if cores := os.environ.get("CPU_CORES"):  # a Space sees all of its host's cores
        import torch

        torch.set_num_threads(max(1, int(float(cores))))

    from .page import serve

    return serve(model, port, **options)
