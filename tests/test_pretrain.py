import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from gridbox import Detector
from gridbox.train import Photo, read_dataset
from gridbox.train.data.photos import Dataset
from gridbox.train.pretrain.mosaics import as_mosaics
from gridbox.train.pretrain.other_objects import add_found
from gridbox.train.pretrain.recipes import MODELS, bundle, pretrain

CAR = Photo(None, 200, 100, np.array([[0.0, 0, 100, 50]]), ("car",), np.zeros(1, bool))
CUP = [0.6, 0.6, 0.8, 0.9]


@pytest.mark.parametrize(
    ("found", "ignored"),
    [
        ([], []),
        ([(CUP, 0.95, "cup")], [False]),
        ([(CUP, 0.95, "cup"), (CUP, 0.9, "vase")], [False]),
        ([(CUP, 0.7, "cup")], [True]),
        ([(CUP, 0.4, "cup")], []),
        ([(CUP, 0.95, "couch")], []),
        ([([0, 0, 0.5, 0.55], 0.95, "truck")], []),
        ([([0.6, 0.6, 0.61, 0.61], 0.95, "cup")], [True]),
        ([([0.6, 0.6, 0.6, 0.9], 0.95, "cup")], []),
    ],
)
def test_only_other_things_become_objects(found, ignored):
    photo = add_found(CAR, found)
    assert photo.labels == ("car",) + ("object",) * len(ignored)
    assert photo.ignored.tolist() == [False, *ignored]
    if ignored:
        assert photo.boxes[1] == pytest.approx(np.multiply(found[0][0], [200, 100] * 2))


def test_mosaics_keep_each_box_on_its_object_and_leave_validation_alone(tmp_path):
    photos = []
    for number in range(10):
        image, box = Image.new("RGB", (200 + 20 * number, 100)), (10 * number, 20, 10 * number + 60, 90)
        image.paste("white", box)
        image.save(tmp_path / f"{number}.png")
        boxes, split = np.array([box, [0, 0, 2, 2]], float), "train" if number else "val"
        photos.append(
            Photo(tmp_path / f"{number}.png", *image.size, boxes, ("a", "b"), np.zeros(2, bool), split)
        )

    joined = as_mosaics(Dataset(photos, ["a", "b"]), {1: 1, 2: 2, 3: 1}, tmp_path / "mosaics")
    assert joined.split("val") == photos[:1]
    assert {len(photo.boxes) for photo in joined.split("train")} == {2, 8, 18}
    for photo in joined.split("train"):
        assert photo.ignored.tolist() == [label == "b" for label in photo.labels]
        expected = np.zeros((photo.height, photo.width), bool)
        for x0, y0, x1, y1 in photo.boxes[~photo.ignored].round().astype(int):
            expected[y0:y1, x0:x1] = True
        assert (expected == (np.array(Image.open(photo.path).convert("L")) > 127)).mean() > 0.99


def test_pretraining_adds_objects_and_keeps_a_finished_run(scenes, tmp_path):
    data = read_dataset(scenes)
    data.photos = [replace(photo, split="train") for photo in data.photos[:4]]
    (tmp_path / "other-objects").mkdir()
    for photo in data.photos:  # as DETR would leave them
        found = [([0.45, 0.05, 0.55, 0.95], 0.9, "cup")]
        (tmp_path / f"other-objects/{photo.digest}.json").write_text(json.dumps(found))
    quick = [
        stage._replace(recipe=replace(stage.recipe, size=96, views=1, batch=4, steps=2))
        for stage in MODELS["gridbox-fast"][:2]
    ]
    trained = pretrain(quick, data, tmp_path / "tiny")
    assert set(trained.labels) == {label for photo in data.photos for label in photo.labels} | {"object"}

    written = (tmp_path / "tiny/2/model.safetensors").stat().st_mtime_ns
    bundle("tiny", pretrain(quick, data, tmp_path / "tiny"), tmp_path / "bundle")
    assert (tmp_path / "tiny/2/model.safetensors").stat().st_mtime_ns == written
    bundled = Detector.from_pretrained(tmp_path / "bundle")
    torch.testing.assert_close(bundled.state_dict(), trained.state_dict(), atol=1e-3, rtol=1e-3)
