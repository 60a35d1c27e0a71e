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
from PIL import Image, ImageDraw
from torch.testing import assert_close

from gridbox import Detector, Predictor
from gridbox.train import evaluate, fit, read_dataset
from gridbox.train.data.formats.coco import coco_dataset
from gridbox.train.learning.interrupts import Interrupted
from gridbox.train.scenes import write_scenes

QUICK = {"size": 128, "views": 1, "steps": 12}


def test_a_short_run_learns_new_objects(shapes_model, new_scenes):
    scores = evaluate(Detector.from_pretrained(shapes_model), new_scenes)
    assert scores.ap50 > 0.9
    assert scores.ap > 0.6


def test_the_folder_has_a_report(shapes_model):
    assert set(os.listdir(shapes_model)) == {
        "README.md",
        "config.json",
        "model.safetensors",
        "graph.onnx",
        "int8.safetensors",
        "report.html",
        "report.json",
    }
    report = json.loads((shapes_model / "report.json").read_text())
    assert report["scored_before_the_end"]
    assert report["training_images"] + report["validation"]["images"] == 40
    assert (shapes_model / "report.html").read_text().count("<polyline") == 1 + len(
        report["validation"]["label_ap"]
    )


def test_the_default_threshold_counts_new_objects(shapes_model, new_scenes):
    photos = read_dataset(new_scenes).photos
    found = Predictor.from_pretrained(shapes_model).detect([photo.path for photo in photos])
    assert sum(map(len, found)) == pytest.approx(sum(len(photo.boxes) for photo in photos), rel=0.15)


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
    fit(scenes, tmp_path, size=160, views=2, steps=80, batch=8, **options)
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
    monkeypatch.setattr("gridbox.train.learning.loop.has_bf16", lambda _: True)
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
    with pytest.raises(Interrupted, match="92%"):  # after the held-out photos have joined
        fit(
            scenes,
            tmp_path / "cut",
            progress=stop_after(0.9, lambda: signal.raise_signal(signal.SIGINT)),
            **QUICK,
        )
    assert Detector.from_pretrained(tmp_path / "cut").labels == whole.labels
    with pytest.raises(FileExistsError):
        fit(scenes, tmp_path / "cut", seed=5, **QUICK)
    seen = []
    resumed = fit(scenes, tmp_path / "cut", progress=seen.append, **QUICK)
    assert sum(progress.stage == "Training" for progress in seen) == 1
    assert_close(resumed.state_dict(), whole.state_dict())
    assert resumed.config == whole.config


def interrupt():
    raise KeyboardInterrupt


def test_ctrl_c_never_replaces_a_good_model(scenes, detector, tmp_path):
    detector.save_pretrained(tmp_path)
    good = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    for fraction in (0.01, 0.5):
        with pytest.raises(Interrupted, match="still holds the earlier model"):
            fit(scenes, tmp_path, overwrite=True, progress=stop_after(fraction, interrupt), **QUICK)
        assert {name: (tmp_path / name).read_bytes() for name in good} == good
    with pytest.raises(FileExistsError, match="--overwrite"):
        fit(scenes, tmp_path, **QUICK)
    seen = []
    assert "circle" in fit(scenes, tmp_path, overwrite=True, progress=seen.append, **QUICK).labels
    assert sum(progress.stage == "Training" for progress in seen) == 6


def test_overwrite_leaves_a_users_own_files(scenes, tmp_path):
    mine = {"README.md": "my project", "config.json": "{}"}
    for name, text in mine.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(FileExistsError, match="Gridbox did not write it"):
        fit(scenes, tmp_path, overwrite=True, progress=pytest.fail, **QUICK)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == mine


def test_damaged_photos_are_counted_and_removing_them_does_not_stop_a_resume(scenes, new_scenes, tmp_path):
    data, val = shutil.copytree(scenes, tmp_path / "data"), shutil.copytree(new_scenes, tmp_path / "val")
    damaged = [data / "scene-3.jpg", val / "scene-1000.jpg"]
    for path in damaged:
        os.truncate(path, 2000)

    def fail_while_scoring(progress):
        if progress.stage == "Scoring":
            raise OSError("the disk went away")

    with pytest.raises(OSError, match="went away"):
        fit(data, tmp_path / "model", val=val, progress=fail_while_scoring, **QUICK)
    assert "circle" in Detector.from_pretrained(tmp_path / "model").labels
    for path in (damaged[0], val / "scene-1001.jpg"):
        path.unlink()
    seen = []
    fit(data, tmp_path / "model", val=val, progress=seen.append, **QUICK)
    assert "Training" not in {progress.stage for progress in seen}
    report = json.loads((tmp_path / "model/report.json").read_text())
    assert (report["training_images"], report["validation"]["images"]) == (39, 14)
    assert "scene-1000.jpg" in (tmp_path / "model/report.html").read_text("utf-8")


def arrow(seed, direction):
    random = np.random.default_rng(seed)
    image = Image.new("RGB", (160, 160), tuple(random.integers(0, 110, 3).tolist()))
    side, (x, y) = int(random.integers(50, 90)), random.integers(0, 70, 2).tolist()
    outline = np.array([(0, 0.35), (0.5, 0.35), (0.5, 0), (1, 0.5), (0.5, 1), (0.5, 0.65), (0, 0.65)])
    points = (outline * [-1, 1] + [1, 0] if direction == "left" else outline) * side + [x, y]
    ImageDraw.Draw(image).polygon(points.ravel().tolist(), tuple(random.integers(150, 256, 3).tolist()))
    return image, [x, y, x + side, y + side]


@pytest.mark.parametrize("labels", [["left", "right"], ["left"]], ids=str)
def test_a_thing_is_told_from_its_mirror_image(tmp_path, labels):
    entries = []
    for seed, direction in enumerate(["left", "right"] * 20):
        image, box = arrow(seed, direction)
        image.save(tmp_path / f"{seed}.png")
        entries.append((f"{seed}.png", image.size, [(direction, box)] if direction in labels else []))
    (tmp_path / "labels.json").write_text(json.dumps(coco_dataset(entries)))
    model = fit(tmp_path, tmp_path / "model", size=160, views=32, steps=170, batch=8)
    right = [
        model.detect(arrow(seed, direction)[0], 0.45).labels[:1] == [direction] * (direction in labels)
        for seed, direction in enumerate(["left", "right"] * 24, start=100)
    ]
    assert sum(right) >= 46


def test_head_only_never_freezes_an_untrained_neck(scenes, detector, tmp_path):
    neckless = Detector(detector.config.replace(neck_width=0), detector.trunk)
    assert fit(scenes, tmp_path, base=neckless, head_only=True, **QUICK).config.neck_width == 0


def test_a_model_stays_in_float_where_int8_would_change_it(scenes, tmp_path, monkeypatch):
    monkeypatch.setattr("gridbox.model.inference.quantization.KERNEL_LIMIT", 1)
    assert fit(scenes, tmp_path, **QUICK).backend().precision == "float32"
    assert not (tmp_path / "int8.safetensors").exists()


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
    assert (config.format_version, config.box_voting, config.trunk) == (3, True, "lcnet_035")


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
    assert len(list(tmp_path.glob("cache/features/*/*.features"))) == 40 * 4
    one, two = (
        evaluate(Detector.from_pretrained(folder), new_scenes) for folder in (shapes_model, tmp_path / "m")
    )
    assert two.ap == pytest.approx(one.ap, abs=0.1)


def test_a_dataset_object_and_separate_validation(scenes, new_scenes, tmp_path):
    fit(read_dataset(scenes), tmp_path, val=new_scenes, **QUICK)
    report = json.loads((tmp_path / "report.json").read_text())
    assert (report["training_images"], report["validation"]["images"]) == (40, 16)
    assert not report["scored_before_the_end"]
