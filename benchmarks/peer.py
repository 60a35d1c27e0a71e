"""Ultralytics as the peer, offline and with its analytics off. Run as a script, it trains one model.

python benchmarks/peer.py DATA.yaml MODEL EPOCHS SIZE OUT
"""

import os
import sys
import tempfile
from pathlib import Path
from typing import Any

SIZE = 320


def yolo(model: str) -> Any:
    """Return an Ultralytics model: a `.yaml` is an untrained architecture, a `.pt` local weights."""
    if model.endswith(".pt") and not Path(model).is_file():
        raise SystemExit(f"{model}: download these weights first")
    settings = Path(tempfile.gettempdir(), "gridbox-peer")
    settings.mkdir(exist_ok=True)
    os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0", YOLO_VERBOSE="0", YOLO_CONFIG_DIR=str(settings))
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    # Ultralytics would lower the threads of its own process, and of every child: both sides get all cores.
    os.environ.setdefault("OMP_NUM_THREADS", str(os.cpu_count()))
    import ultralytics
    import ultralytics.utils.torch_utils

    ultralytics.utils.torch_utils.NUM_THREADS = int(os.environ["OMP_NUM_THREADS"])
    ultralytics.settings.update(sync=False)
    if os.environ.get("GRIDBOX_BF16") == "0" and model.rstrip("/").endswith("openvino_model"):
        _keep_openvino_in_float32()
    return ultralytics.YOLO(model)


def _keep_openvino_in_float32() -> None:
    """A run without bf16 is without it on both sides. Ultralytics has no option for that."""
    import openvino

    class Core(openvino.Core):
        def __init__(self) -> None:
            super().__init__()
            self.set_property("CPU", {"INFERENCE_PRECISION_HINT": "f32"})

    openvino.Core = Core  # type: ignore[misc]


def train(data: str, model: str, epochs: int, size: int, out: str) -> None:
    """Train with the default recipe, images in memory, and no validation between epochs."""
    network = yolo(model)
    network.train(
        data=data, epochs=epochs, imgsz=size, batch=16, cache=True, val=False, plots=False, device="cpu",
        project=out, name="peer", exist_ok=True,
    )  # fmt: skip


if __name__ == "__main__":
    train(sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4]), sys.argv[5])
