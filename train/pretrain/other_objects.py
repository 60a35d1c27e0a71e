"""Model-labelled boxes for the things in a photo that its own labels leave out.

DETR (Carion et al., 2020) knows COCO's 80 classes. Running it needs the `pretrain` extra.
"""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torchvision.ops import box_convert
from tqdm import tqdm

from gridbox.model.choices import OBJECT
from gridbox.model.compiling import fastest_backend
from gridbox.model.files import replacing
from gridbox.model.geometry import iou
from gridbox.model.inference.nms import Candidates, nms
from gridbox.model.inference.threads import map_ahead
from gridbox.model.inference.transform import Transform
from gridbox.model.media.images import load_image
from gridbox.model.network.export import trace

from ..data.photos import Dataset, Photo, box_sizes

DETR = "facebook/detr-resnet-50"
SIZE = 384  # DETR is at its best near 800, and five times slower there
DOUBTFUL, SURE = 0.65, 0.8  # DETR's scores
SMALLEST = 0.03  # a box's size, as a share of the photo's
VOC_CLASSES = frozenset(  # by their names in COCO
    "airplane,bicycle,bird,boat,bottle,bus,car,cat,chair,couch,cow,dining table,dog,horse,motorcycle,"
    "person,potted plant,sheep,train,tv".split(",")
)


class Detr(nn.Module):
    """uint8 pixels in; each query's normalised xyxy box and its probability for each class out."""

    def __init__(self) -> None:
        from transformers import DetrForObjectDetection

        super().__init__()
        self.net = DetrForObjectDetection.from_pretrained(DETR, attn_implementation="eager").eval()

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]).view(2, 1, 3, 1, 1)
        found = self.net((pixels.permute(0, 3, 1, 2) / 255 - mean) / std)
        return box_convert(found.pred_boxes, "cxcywh", "xyxy"), found.logits.softmax(dim=2)[..., :-1]


def _run_detr(photos: Sequence[Photo], folder: Path) -> None:
    """Write DETR's boxes for each photo that has no file in `folder` yet."""
    todo = [photo for photo in photos if not (folder / f"{photo.digest}.json").exists()]
    if not todo:
        return
    detr, workers = Detr(), torch.get_num_threads()
    run = fastest_backend(detr, lambda: trace(detr, SIZE), workers)

    def label(photo: Photo) -> None:
        [boxes], [probabilities] = run(Transform(SIZE).pixels(load_image(photo.path))[None])
        scores, classes = probabilities.max(axis=1), probabilities.argmax(axis=1)
        rows = zip(boxes.clip(0, 1).tolist(), scores.tolist(), classes.tolist(), strict=True)
        names = detr.net.config.id2label
        found = [(box, score, names[index]) for box, score, index in rows if score > 0.3]
        with replacing(folder / f"{photo.digest}.json") as draft:
            draft.write_text(json.dumps(found))

    folder.mkdir(parents=True, exist_ok=True)
    for _ in tqdm(map_ahead(label, todo, workers), "Labelling other objects", len(todo)):
        pass


def with_other_objects(voc: Dataset, folder: Path) -> Dataset:
    """Add to the training photos what DETR finds outside VOC's classes. `folder` caches its boxes."""
    _run_detr(voc.split("train"), folder)
    photos = [
        add_found(photo, json.loads((folder / f"{photo.digest}.json").read_text()))
        if photo.split == "train"
        else photo
        for photo in voc.photos
    ]
    return replace(voc, photos=photos, labels=[*voc.labels, OBJECT])


def add_found(photo: Photo, found: Sequence[tuple[list[float], float, str]]) -> Photo:
    """Add (normalised box, score, COCO class) findings. The doubtful and the tiny are added as ignored."""
    found = [row for row in found if row[1] >= DOUBTFUL and row[2] not in VOC_CLASSES]
    boxes, scores = np.array([row[0] for row in found]).reshape(-1, 4), np.array([row[1] for row in found])
    kept = nms(Candidates(boxes, scores, np.zeros(len(found), int)), 0.5, across_labels=True)
    known = iou(boxes[kept].T[:, :, None], photo.normalized_boxes.T) > 0.5  # such as a car as a truck
    kept = kept[~known.any(axis=1) & (boxes[kept, 2:] > boxes[kept, :2]).all(axis=1)]
    added = boxes[kept]
    ignored = (scores[kept] < SURE) | (box_sizes(added) < SMALLEST)
    return replace(
        photo,
        boxes=np.concatenate([photo.boxes, added * ([photo.width, photo.height] * 2)]),
        labels=photo.labels + (OBJECT,) * len(kept),
        ignored=np.concatenate([photo.ignored, ignored]),
    )
