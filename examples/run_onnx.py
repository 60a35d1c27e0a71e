"""Run a model from `gridbox export` without torch: python run_onnx.py model.onnx photo.jpg"""

import json
import os
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # must come before the import

import numpy as np
import onnxruntime
from PIL import Image, ImageOps


def iou(first: np.ndarray, second: np.ndarray) -> float:
    shared = (np.minimum(first[2:], second[2:]) - np.maximum(first[:2], second[:2])).clip(0).prod()
    return shared / ((first[2:] - first[:2]).prod() + (second[2:] - second[:2]).prod() - shared)


session = onnxruntime.InferenceSession(sys.argv[1])
settings = {name: json.loads(text) for name, text in session.get_modelmeta().custom_metadata_map.items()}
photo = ImageOps.exif_transpose(Image.open(sys.argv[2])).convert("RGB")
pixels = np.asarray(photo.resize((settings["size"],) * 2, Image.Resampling.BILINEAR))
[boxes], [scores], _ = session.run(None, {"pixels": pixels[None]})
boxes = boxes.clip(0, 1) * (photo.size * 2)

found: list[dict] = []
for cell, index in sorted(np.argwhere(scores >= settings["threshold"]), key=lambda at: -scores[tuple(at)]):
    label = settings["labels"][index]
    rivals = [np.array(other["box"]) for other in found if other["label"] == label]
    if all(iou(boxes[cell], rival) <= settings["overlap"] for rival in rivals):
        found.append({"box": boxes[cell].tolist(), "score": float(scores[cell, index]), "label": label})
print(json.dumps(found))
