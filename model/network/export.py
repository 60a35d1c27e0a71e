"""One ONNX file with normalisation and decoding inside, and the labels in its metadata."""

import json
import os
from pathlib import Path

import onnx

from ..files import replacing
from ..inference.backends import to_onnx
from ..names import DEFAULT_OVERLAP
from .network import Decoded, Network

DOC = """\
pixels: (batch, size, size, 3) uint8 RGB, the photo stretched
boxes: (batch, cells, 4) xyxy from 0 to 1, not clipped
scores: (batch, cells, labels); threshold them, then apply NMS
objectness: (batch, S, S)
"""


def export_onnx(network: Network, path: str | os.PathLike[str]) -> None:
    """Write the network as ONNX. `DOC`, which the file carries too, gives its input and outputs."""
    if Path(path).suffix.lower() != ".onnx":
        raise ValueError(f"{path}: the file's name must end in .onnx")
    config, size = network.config, network.config.preprocessing.size
    model = onnx.load_from_string(to_onnx(Decoded(network), size, ("boxes", "scores", "objectness")))
    model.doc_string = DOC
    cells, grid = network.grid_size**2, network.grid_size
    for output, shape in zip(
        model.graph.output, [(cells, 4), (cells, len(config.labels)), (grid, grid)], strict=True
    ):
        output.CopyFrom(
            onnx.helper.make_tensor_value_info(output.name, onnx.TensorProto.FLOAT, ["batch", *shape])
        )
    metadata = {
        "labels": config.labels,
        "size": size,
        "threshold": config.threshold,
        "overlap": DEFAULT_OVERLAP,
    }
    onnx.helper.set_model_props(model, {name: json.dumps(value) for name, value in metadata.items()})
    with replacing(Path(path)) as draft:
        draft.write_bytes(model.SerializeToString())
