"""`labels=` on a model with labels of its own narrows its result."""

import sys
from subprocess import check_output

import numpy as np
import pytest
import torch

from gridbox import Detector, Predictor
from gridbox.model import export_onnx, parse_labels

NAMES = ["person", "cat"]  # not in the model's order


def assert_same(found, expected, pixels=0.0, score=0.0):
    assert len(expected) > 0
    assert found.labels == expected.labels
    np.testing.assert_allclose(found.boxes, expected.boxes, atol=pixels)
    np.testing.assert_allclose(found.scores, expected.scores, atol=score)


@pytest.mark.parametrize(
    ("given", "names"),
    [("cat", ["cat"]), (" red mug,cat,,cat, ", ["red mug", "cat"]), (("nuts, salted",), ["nuts, salted"])],
)
def test_a_list_of_names(given, names):
    assert parse_labels(given) == names


@pytest.mark.parametrize("nothing", ["", " , ", [], [" "]])
def test_no_names(nothing):
    with pytest.raises(ValueError, match="at least one"):
        Predictor.from_pretrained(labels=nothing)


@pytest.mark.parametrize("kind", [Detector, Predictor])
def test_narrowing_keeps_those_labels_scores_and_the_precision(kind, astronaut):
    whole, narrow = kind.from_pretrained(), kind.from_pretrained(labels=NAMES)
    everything = whole.detect(astronaut, 0.01)
    expected = everything[np.isin(everything.labels, NAMES)]
    assert len(expected) < len(everything)
    assert_same(narrow.detect(astronaut, 0.01), expected)
    assert_same(whole.with_labels(NAMES).detect(astronaut, 0.01), expected)
    assert (narrow.labels, len(whole.labels)) == (NAMES, 21)
    assert narrow.backend().precision == whole.backend().precision


def test_a_narrowed_model_stays_so_when_saved_and_exported(cat, tmp_path, in_float):
    narrow = Detector.from_pretrained(labels=NAMES, device="cpu")
    narrow.save_pretrained(tmp_path / "m")
    export_onnx(narrow, tmp_path / "m.onnx")
    assert (tmp_path / "m" / "int8.safetensors").exists()
    for kind, name in ((Detector, "m"), (Predictor, "m"), (Predictor, "m.onnx")):
        loaded = kind.from_pretrained(tmp_path / name)
        assert loaded.labels == NAMES
        assert_same(loaded.with_labels("cat").detect(cat), narrow.detect(cat), pixels=0.1, score=1e-3)
        with pytest.raises(ValueError, match="no label 'dog'"):
            loaded.with_labels("dog")


def test_a_narrowed_detector_with_a_new_head_leaves_the_shared_graph(cat):
    whole = Detector.from_pretrained(device="cpu")
    narrow = whole.with_labels("cat")
    assert len(whole.detect(cat)) > 0
    narrow.head = Detector.from_pretrained(device="cpu").head
    torch.nn.init.constant_(narrow.head.objectness.output.bias, -100)
    assert len(narrow.detect(cat)) == 0
    assert len(whole.detect(cat)) > 0


def test_an_unknown_name_points_to_the_open_model(cli, cat):
    ran = cli("detect", cat, "--labels", "cat,kettle")
    assert ran.code == 1
    assert "'kettle'" in ran.err and "gridbox-open" in ran.err


def test_narrowing_needs_no_torch(cat):
    code = (
        "import sys; from gridbox import Predictor;"
        f"found = Predictor.from_pretrained(labels=['cat']).detect({str(cat)!r});"
        "print(found.labels, 'torch' in sys.modules)"
    )
    assert check_output([sys.executable, "-c", code], text=True).strip() == "['cat'] False"


def test_eval_scores_only_the_chosen_labels(cli, shapes_model, new_scenes):
    [whole] = cli("eval", new_scenes, "--model", shapes_model, "--json").lines
    label, ap = next(iter(whole["label_ap"].items()))
    [narrow] = cli("eval", new_scenes, "--model", shapes_model, "--json", "--labels", label).lines
    assert narrow["ap"] == pytest.approx(ap)
    assert list(narrow["label_ap"]) == [label]
