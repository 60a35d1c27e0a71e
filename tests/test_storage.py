import errno
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch
from conftest import ROOT
from torch.testing import assert_close

from gridbox import Detector, Predictor
from gridbox.model import Config
from gridbox.model.network.weights import weight_arrays
from gridbox.model.store import folder as storage

FIXTURES = ROOT / "tests" / "fixtures"


@pytest.fixture
def folder(detector, tmp_path):
    detector.save_pretrained(tmp_path / "model")
    return tmp_path / "model"


def test_round_trip_is_exact_and_silent(detector, folder, capsys):
    loaded = Detector.from_pretrained(folder, device="cpu")
    assert loaded.config == detector.config
    assert_close(loaded.state_dict(), detector.state_dict(), atol=0, rtol=0)
    assert sorted(os.listdir(folder)) == [
        "README.md",
        "config.json",
        "graph.onnx",
        "int8.safetensors",
        "model.safetensors",
    ]
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("kind", [Detector, Predictor])
@pytest.mark.parametrize("version", [1, 2, 3])
def test_every_format_version_still_opens(cat, version, kind, in_float):
    found = kind.from_pretrained(FIXTURES / f"format-{version}").detect(cat)
    expected = json.loads((FIXTURES / f"format-{version}.json").read_text())["detections"]
    assert found.labels == [item["label"] for item in expected]
    assert found.boxes == pytest.approx(np.array([item["box"] for item in expected]), abs=0.1)
    assert found.scores == pytest.approx([item["score"] for item in expected], abs=1e-3)


@pytest.mark.parametrize("kind", [Detector, Predictor])
def test_format_3_keeps_its_graph_and_calibration(cat, kind):
    model = kind.from_pretrained(FIXTURES / "format-3")
    assert model.config.signature.encode() in (FIXTURES / "format-3/graph.onnx").read_bytes()
    assert (model.backend().name, model.backend().precision) == ("OpenVINO", "int8")
    assert model.detect(cat).objectness.shape == (12, 12)


def test_a_copy_of_a_model_whose_trunk_is_on_the_hub_opens(tmp_path):
    copy = shutil.copytree(storage.BUNDLE / "gridbox-accurate", tmp_path / "copy")
    assert Detector.from_pretrained(copy).config.trunk == "dinov2"


def test_edited_files_never_meet_a_stale_graph(detector, folder, cat):
    def edit_config(**changes):
        (folder / "config.json").write_text(detector.config.replace(**changes).model_dump_json())
        return Predictor.from_pretrained(folder)

    renamed = edit_config(labels=[label.upper() for label in detector.labels], threshold=0.5)
    assert (renamed.detect(cat).labels, renamed.backend().precision) == (["CAT"], "int8")
    smaller = edit_config(preprocessing=detector.config.preprocessing.replace(size=224))
    assert (smaller.detect(cat).objectness.shape, smaller.backend().precision) == ((14, 14), "float32")
    weights = weight_arrays(detector)
    weights["head.objectness.output.bias"] -= 50
    safetensors.numpy.save_file(weights, folder / "model.safetensors")
    blind = edit_config()
    assert (len(blind.detect(cat)), blind.backend().precision) == (0, "float32")


def test_half_precision_keeps_int8(shapes_model, tmp_path):
    Detector.from_pretrained(shapes_model).save_pretrained(tmp_path, half=True)
    assert Predictor.from_pretrained(tmp_path).backend().precision == "int8"


def test_saving_never_replaces_a_users_own_files(detector, tmp_path):
    (tmp_path / "README.md").write_text("my project")
    (tmp_path / "config.json").write_text('{"my": "settings"}')
    with pytest.raises(FileExistsError, match=r"config\.json would be overwritten"):
        detector.save_pretrained(tmp_path)
    (tmp_path / "config.json").rename(tmp_path / "mine.json")
    for _ in range(2):
        detector.save_pretrained(tmp_path)
    assert (tmp_path / "README.md").read_text() == "my project"


def test_bundled_files_are_under_10_mb():
    assert 0 < max(path.stat().st_size for path in storage.BUNDLE.glob("*/*")) < 10**7


@pytest.mark.parametrize("name", ["my-modle", "./runs/x", "tests/typo", "gridbox-fats", Path("user/model")])
def test_a_mistyped_folder_is_reported_as_one(name, monkeypatch):
    monkeypatch.chdir(ROOT)
    with pytest.raises(FileNotFoundError, match="no such model folder"):
        Detector.from_pretrained(name)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 4}, "upgrade Gridbox"),
        ({"labels": ["a", "b"]}, "another model"),
        ({"neck_width": 0}, "another model"),
        ({"trunk": "hf-hub:some/one"}, "trunk"),
        ({"trunk": "nonesuch"}, "unknown trunk"),
        ({"preprocessing": {"size": 10**6}}, "preprocessing.size"),
        ({"labels": [str(n) for n in range(2001)]}, "at most 2000"),
    ],
)
def test_loading_is_strict(folder, change, message):
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | change))
    with pytest.raises(ValueError, match=message):
        Detector.from_pretrained(folder)


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "graph.onnx", "int8.safetensors"])
def test_a_cut_off_file_is_named(folder, name):
    os.truncate(folder / name, 200)
    with pytest.raises(ValueError, match=f"{name} is damaged"):
        Predictor.from_pretrained(folder).backend()
    if name != "graph.onnx":  # a Detector makes its own
        with pytest.raises(ValueError, match=f"{name} is damaged"):
            Detector.from_pretrained(folder)


def test_a_pickle_is_never_read(detector, folder):
    (folder / "model.safetensors").unlink()
    torch.save(detector.state_dict(), folder / "pytorch_model.bin")
    with pytest.raises(FileNotFoundError, match="safetensors only"):
        Detector.from_pretrained(folder)


def test_a_full_disk_leaves_the_old_model(detector, folder, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        Detector(Config()).save_pretrained(folder)
    assert Detector.from_pretrained(folder).config == detector.config
    assert len(os.listdir(folder)) == 5


def test_a_kill_at_any_step_of_saving_leaves_a_whole_model(detector, folder, tmp_path, monkeypatch):
    moments = []
    for name, original in (("rename", os.rename), ("replace", os.replace)):

        def after_a_copy(*arguments, move=original):
            moments.append(shutil.copytree(folder, tmp_path / str(len(moments))))
            move(*arguments)

        monkeypatch.setattr(os, name, after_a_copy)
    Detector(Config()).save_pretrained(folder)
    monkeypatch.undo()
    assert [len(Detector.from_pretrained(moment).labels) for moment in moments] == [21, 1, 1, 1, 1]
    detector.save_pretrained(moments[2])
    assert Detector.from_pretrained(moments[2]).config == detector.config


def test_labels_stay_text_in_the_card():
    card = (
        Detector(Config(labels=["<script>x</script>", "![a](http://b)\n# c"])).files()["README.md"].decode()
    )
    assert not any(mark in card for mark in ("<script", "](", "\n# c"))
