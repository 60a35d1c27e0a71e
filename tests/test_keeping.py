import json
import logging

import numpy as np
import pytest

from gridbox import Detector, Predictor
from gridbox.model import export_onnx
from gridbox.train import evaluate, fit

QUICK = {"views": 1, "steps": 4}


@pytest.fixture(scope="module")
def with_shapes(scenes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("kept")
    fit(scenes, folder, keep=["person", "cat"], views=2, steps=50, batch=4, tune_trunk=True)
    return folder


def assert_finds_what_the_base_did(model, labels, photo, pixels=0.05):
    wanted, found = Predictor.from_pretrained(labels=labels).detect(photo), model.detect(photo)
    found = found[np.isin(found.labels, labels)]
    assert found.labels == wanted.labels != []
    assert found.boxes == pytest.approx(wanted.boxes, abs=pixels)


def test_one_model_has_the_old_labels_and_the_new(with_shapes, new_scenes, astronaut, tmp_path, in_float):
    detector = Detector.from_pretrained(with_shapes)
    export_onnx(detector, tmp_path / "m.onnx")
    assert detector.config.kept.shared_levels == 1
    for model in (detector, *map(Predictor.from_pretrained, (with_shapes, tmp_path / "m.onnx"))):
        assert (sorted(model.labels[:3]), model.labels[3:]) == (
            ["circle", "square", "triangle"],
            ["person", "cat"],
        )
        assert_finds_what_the_base_did(model, ["person", "cat"], astronaut)
    assert_finds_what_the_base_did(detector.with_labels("person"), ["person"], astronaut)
    assert evaluate(detector, new_scenes).ap50 > 0.7


def test_both_networks_run_in_int8(with_shapes, cat):
    detector = Detector.from_pretrained(with_shapes)
    assert {name.split(".")[0] for name in detector.int8_inputs()} == {"trunk", "neck", "kept"}
    assert (detector.backend().precision, "cat" in detector.detect(cat).labels) == ("int8", True)


def test_a_model_can_be_added_to_again_and_at_another_size(with_shapes, scenes, cat, tmp_path, in_float):
    fit(scenes, tmp_path, base=with_shapes, keep="all", single_class=True, size=448, **QUICK)
    model = Predictor.from_pretrained(tmp_path)
    assert (len(model.labels), model.config.network_count) == (6, 3)
    assert_finds_what_the_base_did(model, ["cat"], cat, pixels=15)


def test_the_run_says_what_becomes_of_the_bases_labels(scenes, with_shapes, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("gridbox"), "propagate", True)
    with caplog.at_level("INFO", "gridbox"):
        model = fit(scenes, tmp_path, base=with_shapes, keep="circle", size=64, **QUICK)
    assert "learnt anew: circle\n" in caplog.text
    assert "dropped (--keep keeps them): person, cat\n" in caplog.text
    assert (model.kept, len(model.labels)) == (None, 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--keep unicorn", "no label 'unicorn'"),
        ("--keep ,", "is empty"),
        ("--keep all --trunk dinov2", "bare trunk"),
    ],
)
def test_a_mistake_is_refused_before_training(cli, scenes, tmp_path, options, message):
    ran = cli("train", scenes, "--out", tmp_path / "m", *options.split())
    assert (ran.code, message in ran.err, (tmp_path / "m").exists()) == (1, True, False)


def test_a_config_cannot_nest_without_end(with_shapes, tmp_path):
    config = json.loads((with_shapes / "config.json").read_text())
    for depth in range(6):
        config = config | {
            "labels": [str(depth), *config["labels"]],
            "kept": config["kept"] | {"config": config},
        }
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(ValueError, match="added to 5 times"):
        Detector.from_pretrained(tmp_path)
