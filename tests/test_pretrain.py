import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from gridbox import Detector
from gridbox.train import Photo, Recipe, fit, read_dataset
from gridbox.train.other_objects import add_found
from gridbox.train.pretrain import Stage, bundle, train_stages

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


def test_stages_build_on_each_other_and_finished_ones_are_kept(scenes, tmp_path):
    data = read_dataset(scenes)
    data.photos = [replace(photo, split="train") for photo in data.photos[:4]]
    (tmp_path / "other-objects").mkdir()
    for photo in data.photos:  # as DETR would leave them
        found = [([0.45, 0.05, 0.55, 0.95], 0.9, "cup")]
        (tmp_path / f"other-objects/{photo.digest}.json").write_text(json.dumps(found))
    quick = Recipe(size=96, views=1, steps=2)
    stages = [Stage(replace(quick, trunk="mobilenetv3"), False), Stage(replace(quick, tune_trunk=True))]
    last = train_stages(stages, data, tmp_path, "tiny")
    assert last.labels == [*Detector.from_pretrained(tmp_path / "tiny-1").labels, "object"]

    written = (tmp_path / "tiny-2/model.safetensors").stat().st_mtime_ns
    bundle("tiny", train_stages(stages, data, tmp_path, "tiny"), tmp_path / "bundle")
    assert (tmp_path / "tiny-2/model.safetensors").stat().st_mtime_ns == written
    bundled = Detector.from_pretrained(tmp_path / "bundle")
    torch.testing.assert_close(bundled.state_dict(), last.state_dict(), atol=1e-3, rtol=1e-3)


def test_a_blend_lies_between_the_start_and_the_result(scenes, detector, tmp_path):
    options = {"size": 96, "views": 1, "steps": 3, "fine_grid": False}
    whole, blended = (fit(scenes, tmp_path / str(share), blend=share, **options) for share in (0, 0.4))
    start, end, between = (model.neck.output.weight.cpu() for model in (detector, whole, blended))
    assert not torch.equal(start, end)
    torch.testing.assert_close(between, 0.4 * start + 0.6 * end)


def test_the_teacher_is_learnt_from_and_not_saved(scenes, tmp_path):
    data = read_dataset(scenes)
    data.photos = data.photos[:4]
    options, losses = {"tune_trunk": True, "size": 96, "views": 2, "steps": 25}, {True: [], False: []}
    for teacher, seen in losses.items():
        fit(data, tmp_path / str(teacher), teacher=teacher, progress=seen.append, **options)
    taught, alone = (np.array([now.loss for now in seen if now.loss]) for seen in losses.values())
    assert 0 < (taught - alone)[-5:].mean() < 0.8 * (taught - alone)[0]
    taught, alone = (Detector.from_pretrained(tmp_path / str(teacher)).state_dict() for teacher in losses)
    assert taught.keys() == alone.keys()
    with pytest.raises(ValueError, match="tune_trunk"):
        fit(data, tmp_path / "frozen", teacher=True)
