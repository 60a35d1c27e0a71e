"""`gridbox export`: a model as one ONNX file."""

from gridbox.model.detector import Detector
from gridbox.model.network.export import export_onnx


def run(model: str, labels: str | None, out: str) -> None:
    export_onnx(Detector.from_pretrained(model, labels=labels, device="cpu"), out)
    print(out)
