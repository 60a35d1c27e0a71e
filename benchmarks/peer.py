"""Ultralytics as the peer, offline and with its analytics off. Run as a script, it trains one model.

python benchmarks/peer.py DATA.yaml MODEL EPOCHS OUT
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
    import ultralytics
    import ultralytics.data.utils

    ultralytics.settings.update(sync=False)
    ultralytics.data.utils.check_font = lambda *_: None  # it would download one
    return ultralytics.YOLO(model)


def train(data: str, model: str, epochs: int, out: str) -> None:
    """Train with the default recipe, images in memory, and no validation between epochs."""
    network = yolo(model)
    import torch

    # Ultralytics leaves one core idle by default; the comparison gives both sides all of them.
    network.add_callback("on_train_start", lambda _: torch.set_num_threads(os.cpu_count() or 1))
    network.train(
        data=data, epochs=epochs, imgsz=SIZE, batch=16, cache=True, val=False, plots=False, device="cpu",
        project=out, name="peer", exist_ok=True,
    )  # fmt: skip


if __name__ == "__main__":
    train(sys.argv[1], sys.argv[2], int(sys.argv[3]), sys.argv[4])
