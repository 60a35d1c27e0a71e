import json
import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
import torch
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torch.testing import assert_close
from torchvision.ops import box_iou

from gridbox import Detector
from gridbox.train import Photo, Recipe, evaluate, fit, read_dataset
from gridbox.train.features.views import View
from gridbox.train.fitting import Interrupted
from gridbox.train.learning.loss import paired_iou
from gridbox.train.learning.matcher import assign_center, assign_quality, nearby_cells
from gridbox.train.learning.optimizer import orthogonalized
from gridbox.train.plan import make_plan
from gridbox.train.scenes import write_scenes

QUICK = {"size": 128, "views": 1, "steps": 12}


def test_a_short_run_learns_new_objects(shapes_model, new_scenes):
    scores = evaluate(Detector.from_pretrained(shapes_model), new_scenes)
    assert scores.ap50 > 0.9
    assert scores.ap > 0.6


def test_the_folder_has_a_report_and_the_best_threshold(shapes_model):
    assert set(os.listdir(shapes_model)) == {
        "README.md",
        "config.json",
        "model.safetensors",
        "report.html",
        "report.json",
    }
    report = json.loads((shapes_model / "report.json").read_text())
    assert Detector.from_pretrained(shapes_model).config.threshold == report["validation"]["best_threshold"]
    assert report["training_images"] + report["validation"]["images"] == 40
    assert (shapes_model / "report.html").read_text().count("<polyline") == 1 + len(
        report["validation"]["label_ap"]
    )


@pytest.mark.parametrize(
    "options",
    [
        {"encoding": "centroid", "standardize": "ssd"},
        {"encoding": "corners", "loss": "smooth-l1"},
        {"encoding": "minmax", "standardize": "centered"},
        {"single_class": True, "standardize": "off"},
        {"head_only": True},
        {"assignment": "center"},
        {"fine_grid": True},
        {"tune_trunk": False},
        {"recipe": "baseline"},
    ],
    ids=str,
)
def test_every_option_learns_and_decodes(scenes, new_scenes, detector, tmp_path, options):
    fit(scenes, tmp_path, size=160, views=2, steps=80, **options)
    model = Detector.from_pretrained(tmp_path, device="cpu")
    assert evaluate(model, new_scenes).ap50 > (0.3 if "recipe" in options else 0.6)
    assert (model.head.label is None) == bool(options.keys() & {"recipe", "single_class"})
    assert model.config.encoding.name == options.get("encoding", "ltrb")
    trunk_frozen = bool(options.keys() & {"tune_trunk", "head_only", "recipe"})
    for part, frozen in (("trunk", trunk_frozen), ("neck", "head_only" in options)):
        old, new = (getattr(each, part).state_dict() for each in (detector, model))
        assert all(name in new and torch.equal(new[name], old[name]) for name in old) == frozen


@pytest.mark.parametrize("tune_trunk", [False, True])
def test_training_in_bf16_moves_every_weight(scenes, detector, tmp_path, monkeypatch, tune_trunk):
    for module in ("loop", "optimizer"):
        monkeypatch.setattr(f"gridbox.train.learning.{module}.has_bf16", lambda _: True)
    model = fit(scenes, tmp_path, size=64, views=1, steps=3, tune_trunk=tune_trunk)
    old, new = detector.state_dict(), model.cpu().state_dict()
    trained = [name for name in old if not name.startswith("trunk.") and ".mix." not in name]
    assert all(new[name].isfinite().all() and not torch.equal(new[name], old[name]) for name in trained)


def test_a_seed_gives_the_same_model_again(scenes, tmp_path, own_cache):
    for name, seed in (("cold", 1), ("warm", 1), ("other", 2)):
        fit(scenes, tmp_path / name, seed=seed, **QUICK)
    cold, warm, other = (
        (tmp_path / name / "model.safetensors").read_bytes() for name in ("cold", "warm", "other")
    )
    assert cold == warm != other


def stop_after(fraction, stop):
    def progress(now):
        if now.stage == "Training" and now.fraction >= fraction:
            stop()

    return progress


def test_ctrl_c_keeps_a_model_and_the_same_call_resumes(scenes, tmp_path):
    whole = fit(scenes, tmp_path / "whole", **QUICK)
    with pytest.raises(Interrupted, match="50%"):
        fit(
            scenes,
            tmp_path / "cut",
            progress=stop_after(0.5, lambda: signal.raise_signal(signal.SIGINT)),
            **QUICK,
        )
    assert Detector.from_pretrained(tmp_path / "cut").labels == whole.labels
    with pytest.raises(FileExistsError):
        fit(scenes, tmp_path / "cut", seed=5, **QUICK)
    seen = []
    resumed = fit(scenes, tmp_path / "cut", progress=seen.append, **QUICK)
    assert sum(progress.stage == "Training" for progress in seen) == 6
    assert_close(resumed.state_dict(), whole.state_dict())


def test_a_failure_while_scoring_keeps_the_model(scenes, new_scenes, tmp_path):
    val = shutil.copytree(new_scenes, tmp_path / "val")
    os.truncate(val / "scene-1000.jpg", 2000)
    with pytest.raises(ValueError, match="scene-1000"):
        fit(scenes, tmp_path / "model", val=val, **QUICK)
    assert "circle" in Detector.from_pretrained(tmp_path / "model").labels
    seen = []
    fit(scenes, tmp_path / "model", val=new_scenes, progress=seen.append, **QUICK)
    assert "Training" not in {progress.stage for progress in seen}


def test_nothing_in_out_is_destroyed_unless_asked(scenes, detector, tmp_path):
    detector.save_pretrained(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(FileExistsError, match="--overwrite"):
        fit(scenes, tmp_path, **QUICK)
    assert Detector.from_pretrained(tmp_path).labels == detector.labels
    fit(scenes, tmp_path, overwrite=True, **QUICK)
    assert "circle" in Detector.from_pretrained(tmp_path).labels
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_two_runs_cannot_share_a_folder(scenes, tmp_path):
    with pytest.raises(FileExistsError, match="another run"):
        fit(scenes, tmp_path, progress=lambda _: fit(scenes, tmp_path, **QUICK), **QUICK)


def test_one_image_trains_and_the_report_advises_as_text(tmp_path):
    data = write_scenes(tmp_path / "data", 1)
    labels = json.loads((data / "labels.json").read_text())
    labels["categories"][0]["name"] = "<img src=x>"
    (data / "labels.json").write_text(json.dumps(labels))
    fit(data, tmp_path / "model", **QUICK)
    page = (tmp_path / "model/report.html").read_text("utf-8")
    assert "“&lt;img src=x&gt;” has too few examples" in page
    assert "not scored" in page


def test_a_model_of_format_version_1_can_be_the_base(scenes, tmp_path):
    fit(scenes, tmp_path, base=ROOT / "tests/fixtures/format-1", **QUICK)
    config = Detector.from_pretrained(tmp_path).config
    assert (config.format_version, config.box_voting, config.trunk) == (2, True, "lcnet_035")


def test_validation_data_with_other_labels_is_refused_before_training(scenes, new_scenes, tmp_path):
    val, seen = shutil.copytree(new_scenes, tmp_path / "val"), []
    (val / "labels.json").write_text((val / "labels.json").read_text().replace('"name": "', '"name": "old '))
    with pytest.raises(ValueError, match=r"old circle.*none of the model's"):
        fit(scenes, tmp_path / "model", val=val, progress=seen.append, **QUICK)
    assert not seen


def test_no_boxes_is_an_error_and_leaves_no_folder(scenes, tmp_path):
    data = shutil.copytree(scenes, tmp_path / "data")
    (data / "labels.json").write_text(
        json.dumps(json.loads((data / "labels.json").read_text()) | {"annotations": []})
    )
    with pytest.raises(ValueError, match="no boxes"):
        fit(data, tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_two_processes_learn_as_well_as_one(scenes, new_scenes, shapes_model, tmp_path):
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--standalone",
        "--local-addr=127.0.0.1",
    ]
    command = [
        "-m",
        "gridbox",
        "train",
        scenes,
        "--out",
        tmp_path / "m",
        "--size=160",
        "--views=4",
        "--steps=120",
    ]
    environment = os.environ | {"GRIDBOX_DEVICE": "cpu", "GRIDBOX_CACHE": str(tmp_path / "cache")}
    subprocess.run(launcher + command, check=True, timeout=300, env=environment)
    assert len(list(tmp_path.glob("cache/features/*/*.safetensors"))) == 36 * 4
    one, two = (
        evaluate(Detector.from_pretrained(folder), new_scenes) for folder in (shapes_model, tmp_path / "m")
    )
    assert two.ap == pytest.approx(one.ap, abs=0.1)


def test_the_plan_follows_boxes_and_budget(detector):
    def plan(side, seconds):
        photo = Photo(None, 100, 100, np.array([[0, 0, side, side]]), ("a",), np.zeros(1, bool))
        return make_plan(detector, [photo] * 300, 30, Recipe(), seconds, speed=1)

    assert (plan(50, 60).size, plan(50, 60).fine_grid) == (320, False)
    assert (plan(3, 60).size > 320, plan(3, 60).fine_grid) == (True, True)
    assert plan(50, 20).views < plan(50, 60).views
    assert (plan(50, 15).seam.tune_trunk, plan(50, 60).seam.tune_trunk) == (False, True)
    assert (plan(7, 60).fine_grid, plan(7, 900).fine_grid) == (False, True)


def test_a_very_long_run_is_held_back_from_overfitting(detector):
    photos = [Photo(None, 100, 100, np.array([[0, 0, 50, 50]]), ("a",), np.zeros(1, bool))] * 300
    short, long = (make_plan(detector, photos, 30, Recipe(), seconds, speed=1) for seconds in (60, 900))
    assert short.dropout == 0 < long.dropout
    assert long.trunk_rate / long.full_rate < short.trunk_rate / short.full_rate / 2


def test_few_photos_of_each_label_lower_the_trunks_rate(detector):
    def rate(labels):
        box = np.array([[0, 0, 50, 50]])
        photos = [Photo(None, 100, 100, box, (str(n % labels),), np.zeros(1, bool)) for n in range(300)]
        return make_plan(detector, photos, 30, Recipe(), 60, speed=1).trunk_rate

    assert rate(1) == rate(5) == 2 * rate(20)


def test_only_a_trained_neck_takes_small_steps(detector):
    photos = [Photo(None, 100, 100, np.array([[0, 0, 50, 50]]), ("a",), np.zeros(1, bool))] * 300
    neckless = Detector(detector.config.replace(neck_width=0))
    trained, new = (make_plan(base, photos, 30, Recipe(), 15, speed=1) for base in (detector, neckless))
    assert (trained.rate < new.rate, trained.keep_kernels, new.keep_kernels) == (True, True, False)


@given(st.integers(0, 500))
def test_a_view_keeps_its_boxes_on_their_objects(scenes, number):
    image = Image.new("RGB", (200, 100))
    image.paste("white", (60, 20, 130, 70))
    photo = Photo(
        scenes / "scene-0.jpg", 200, 100, np.array([[60.0, 20, 130, 70]]), ("a",), np.zeros(1, bool)
    )
    view = View(photo, 160, number)
    bright, (boxes, _) = np.pad(view.pixels(image).mean(axis=2) > 100, 3), view.boxes()
    assert len(boxes) > 0
    for x0, y0, x1, y1 in (boxes * 160).round().astype(int) + 3:
        assert bright[y0 + 1 : y1 - 1, x0 + 1 : x1 - 1].all()
        assert not bright[y0 - 2 : y1 + 2, [x0 - 2, x1 + 1]].any()
        assert not bright[[y0 - 2, y1 + 1], x0 - 2 : x1 + 2].any()


@given(st.integers(0, 2**31), st.integers(1, 30))
def test_assignment_gives_each_cell_one_box_at_most(seed, count):
    random = torch.Generator().manual_seed(seed)
    boxes = torch.rand(count, 2, 2, generator=random).sort(dim=1).values.flatten(1)
    assert_close(paired_iou(boxes, boxes.flip(0)), box_iou(boxes, boxes.flip(0)).diagonal())

    pairs = nearby_cells(boxes, 10, radius=2)
    scores, ious = torch.rand(2, len(pairs.cells), generator=random)
    quality = assign_quality(pairs, pairs.cells, scores, ious, 7)
    assert len(set(pairs.boxes.tolist())) == count
    assert 0 <= quality.min() <= quality.max() <= 1
    assert pairs.cells[quality > 0].bincount().max() == 1
    assert pairs.boxes[quality > 0].bincount().max() <= 7

    pairs = nearby_cells(boxes, 10, radius=0)
    assert sorted(pairs.cells[assign_center(boxes, pairs, pairs.cells) > 0]) == pairs.cells.unique().tolist()


def test_orthogonalized_evens_out_singular_values():
    matrices = (
        torch.randn(3, 16, 40, generator=torch.Generator().manual_seed(0)) * torch.logspace(0, 1, 16)[:, None]
    )
    values = torch.linalg.svdvals(orthogonalized(matrices))
    assert 0.6 < values.min() < values.max() < 1.25


def test_a_dataset_object_and_separate_validation(scenes, new_scenes, tmp_path):
    fit(read_dataset(scenes), tmp_path, val=new_scenes, **QUICK)
    report = json.loads((tmp_path / "report.json").read_text())
    assert (report["training_images"], report["validation"]["images"]) == (40, 16)
