import csv
import json
import shutil
import subprocess
import sys

import av
import numpy as np
import onnxruntime
import pytest
from conftest import ROOT
from PIL import Image

from gridbox import Detector
from gridbox.model import load_image
from gridbox.model.inference.transform import Transform
from gridbox.model.media.video import read_frames
from gridbox.train import read_dataset


@pytest.fixture
def photos(tmp_path, cat, astronaut):
    """Two photos with one name, and one with nothing in it."""
    for folder, source in (("a", cat), ("b", astronaut)):
        (tmp_path / folder).mkdir()
        shutil.copy(source, tmp_path / folder / "photo.jpg")
    Image.new("RGB", (90, 60), "gray").save(tmp_path / "b" / "photo.png")
    return [tmp_path / "a", tmp_path / "b"]


def test_help_imports_nothing_heavy():
    ran = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "gridbox", "train", "--help"],
        capture_output=True,
        text=True,
    )
    assert "--seconds" in ran.stdout
    assert not any(name in ran.stderr for name in ("torch", "numpy", "gradio"))


def test_detect_and_eval_never_import_torch(cli, cat, shapes_model, new_scenes, tmp_path):
    def run(*arguments):
        command = [sys.executable, "-X", "importtime", "-m", "gridbox", *arguments]
        ran = subprocess.run(command, capture_output=True, text=True, check=True)
        assert " torch\n" not in ran.stderr
        return json.loads(ran.stdout)

    found = run("detect", cat, "--out", tmp_path, "--format=image", "--format=coco")
    assert found["detections"][0]["label"] == "cat"
    cli("export", "--model", shapes_model, "--out", tmp_path / "m.onnx")
    folder, file = (
        run("eval", new_scenes, "--json", "--model", m) for m in (shapes_model, tmp_path / "m.onnx")
    )
    assert folder["ap"] == pytest.approx(file["ap"], abs=0.05)
    assert file["ap"] > 0.6


@pytest.mark.parametrize(
    ("name", "value"),
    [("CACHE_GB", "lots"), ("CACHE_GB", "-1"), ("CACHE_GB", "inf"), ("DEVICE", "gpu"), ("DEVICE", "cuda:99"),
     ("BF16", "maybe"), ("INT8", "2")],
)  # fmt: skip
def test_a_bad_environment_variable_gets_one_line(cli, cat, monkeypatch, name, value):
    monkeypatch.setenv(f"GRIDBOX_{name}", value)
    ran = cli("cache") if name == "CACHE_GB" else cli("detect", cat)
    assert (ran.code, ran.err.count("\n"), value in ran.err) == (1, 0, True)


def test_detect_prints_a_line_per_image(cli, photos):
    first, *others = cli("detect", *photos).lines
    assert (first["image"], first["width"], first["height"]) == (str(photos[0] / "photo.jpg"), 451, 300)
    assert first["detections"][0].keys() == {"box", "score", "label"}
    assert [len(line["detections"]) > 0 for line in others] == [True, False]


def test_a_damaged_file_does_not_stop_the_rest_and_names_do_not_collide(cli, photos, tmp_path):
    (photos[0] / "broken.jpg").write_text("no image")
    (photos[0] / "broken.mp4").write_text("no video")
    ran = cli("detect", *photos, "--out", tmp_path / "out")
    assert (ran.code, len(ran.lines), len(ran.err.splitlines())) == (1, 3, 2)
    assert {path.name for path in (tmp_path / "out").glob("[!.]*")} == {
        "photo.jpg",
        "photo-2.jpg",
        "photo-3.png",
    }


@pytest.mark.parametrize("format", ["json", "coco", "yolo", "csv"])
def test_training_reads_the_output_back(cli, photos, tmp_path, format):
    lines = cli("detect", *photos, "--out", tmp_path / "out", "--format", format).lines
    read = {(photo.width, photo.height): photo for photo in read_dataset(tmp_path / "out").photos}
    assert len(read) == 3
    for line in lines:
        photo = read[line["width"], line["height"]]
        assert list(photo.labels) == [item["label"] for item in line["detections"]]
        assert photo.boxes.ravel() == pytest.approx(
            [v for item in line["detections"] for v in item["box"]], abs=0.02
        )


def test_own_ids_come_back_and_labels_stay_text(cli, cat, tmp_path):
    model = Detector.from_pretrained()
    labels = [f"={label}()" for label in model.labels]
    model.config = model.config.replace(
        labels=labels, label_ids={label: 7 * n for n, label in enumerate(labels)}
    )
    model.save_pretrained(tmp_path / "model")
    cli("detect", cat, "--model", tmp_path / "model", "--out", tmp_path, "--format=coco", "--format=csv")
    assert json.loads((tmp_path / "coco.json").read_text())["annotations"][0][
        "category_id"
    ] == 7 * labels.index("=cat()")
    assert (
        next(csv.DictReader((tmp_path / "detections.csv").read_text("utf-8-sig").splitlines()))["class"]
        == "'=cat()"
    )
    assert read_dataset(tmp_path / "detections.csv").photos[0].labels[0] == "=cat()"


def test_a_phone_video_comes_out_upright(cli, cat, tmp_path):
    upright = Image.open(cat).resize((300, 200))
    with av.open(str(tmp_path / "clip.mov"), "w") as container:
        stream = container.add_stream("libx264", rate=10, width=200, height=300)
        stream.set_display_rotation(-90)
        for _ in range(5):
            container.mux(stream.encode(av.VideoFrame.from_image(upright.rotate(90, expand=True))))
        container.mux(stream.encode())
    lines = cli("detect", tmp_path / "clip.mov", "--out", tmp_path / "out").lines
    assert [(line["frame"], line["time"], line["width"]) for line in lines] == [
        (n, n / 10, 300) for n in range(5)
    ]
    assert lines[0]["detections"][0]["label"] == "cat"
    frames = list(read_frames(tmp_path / "out/clip.mp4"))
    assert [frame.time for frame in frames] == pytest.approx([0, 0.1, 0.2, 0.3, 0.4])
    assert np.median(np.abs(np.asarray(frames[0].image, float) - upright)) < 8


def test_the_onnx_example_matches_detect_without_torch(cli, cat, tmp_path, in_float):
    detector = Detector.from_pretrained()
    assert cli("export", "--out", tmp_path / "m.onnx").code == 0
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    assert json.loads(session.get_modelmeta().custom_metadata_map["labels"]) == detector.labels
    outputs = session.run(None, {"pixels": np.zeros((3, 352, 352, 3), np.uint8)})
    assert [output.shape for output in outputs] == [(3, 484, 4), (3, 484, 21), (3, 22, 22)]

    Image.open(ROOT / "examples/cameraman.jpg").crop((0, 0, 380, 512)).save(tmp_path / "tall.png")
    for photo in (cat, tmp_path / "tall.png"):
        command = [
            sys.executable,
            "-X",
            "importtime",
            ROOT / "examples/run_onnx.py",
            tmp_path / "m.onnx",
            photo,
        ]
        ran = subprocess.run(command, capture_output=True, text=True, check=True)
        assert " torch\n" not in ran.stderr
        theirs, ours = json.loads(ran.stdout), detector.detect(photo)
        assert [item["label"] for item in theirs] == ours.labels != []
        boxes = session.run(None, {"pixels": Transform(352).pixels(load_image(photo))[None]})[0]
        scaled = boxes.reshape(22, 22, 4) * ([ours.width, ours.height] * 2)
        assert scaled == pytest.approx(ours.cell_boxes, abs=0.1)
        # The example resizes with Pillow, whose pixels differ from ours by one step in 255 at most.
        assert np.array([item["box"] for item in theirs]) == pytest.approx(ours.boxes, abs=1)


def test_inspect_train_eval(cli, scenes, tmp_path):
    [facts] = cli("inspect", scenes, "--json", "--sheet", tmp_path / "sheet.jpg").lines
    assert (facts["images"], facts["boxes"]) == (40, sum(facts["labels"].values()))
    assert Image.open(tmp_path / "sheet.jpg").size == (1800, 1440)
    ran = cli(
        "train", scenes, "--out", tmp_path / "m", "--size=128", "--views=1", "--steps=30", "--single-class"
    )
    assert (ran.code, ran.out) == (0, "")
    assert "left" in ran.err
    [scores] = cli("eval", scenes, "--model", tmp_path / "m", "--json").lines
    assert 0 < scores["ap"] < scores["ap50"] <= 1


def test_eval_names_the_labels_that_the_model_lacks(cli, cat, tmp_path):
    shutil.copy(cat, tmp_path)
    rows = ["image,label,xmin,ymin,xmax,ymax", "cat.jpg,cat,0,0,400,300", "cat.jpg,whisker,0,200,90,250"]
    (tmp_path / "boxes.csv").write_text("\n".join(rows))
    table, _, lacking = cli("eval", tmp_path).out.partition("The model lacks")
    assert "  cat " in table
    assert "whisker" not in table
    assert "whisker" in lacking


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("detect nothing.jpg", "nothing.jpg: No such file"),
        ("detect .", "holds no images"),
        ("detect CAT --threshold 50", "between 0 and 1"),
        ("detect CAT --model typo", "no such model folder"),
        ("detect CAT --format csv", "need --out"),
        ("detect CAT --out o --ids CAT", "--ids needs --format coco"),
        ("detect CAT --model none.onnx", "none.onnx: No such file"),
        ("inspect nothing", "no such file or folder"),
        ("inspect CAT", "found no labels"),
        ("train . --out m", "found no labels"),
        ("train SCENES --out CAT", "is a file"),
        ("train SCENES --out m --seconds -1", "positive"),
        ("train SCENES --out m --size 100", "multiple of 32"),
        ("train SCENES --out m --size 6400", "at most 1344"),
        ("train SCENES --out m --trunk ssdlite --trunk-weights CAT", "could not load the ssdlite trunk from"),
        ("train SCENES --out m --trunk-weights CAT", "needs trunk"),
        ("eval SCENES --split dev", "no split 'dev'"),
        ("export --out m.pt", "must end in .onnx"),
        ("push . me/x", "not a model folder"),
    ],
)
def test_a_mistake_gets_one_line(cli, cat, scenes, tmp_path, monkeypatch, command, message):
    monkeypatch.chdir(tmp_path)
    ran = cli(*({"CAT": cat, "SCENES": scenes}.get(word, word) for word in command.split()))
    assert (ran.code, ran.out) == (1, "")
    assert ran.err.splitlines()[-1].startswith("gridbox: ")
    assert message in ran.err.splitlines()[-1]
    assert not list(tmp_path.iterdir())


def test_a_process_that_loaded_torch_fails_in_one_line(tmp_path):
    command = [sys.executable, "-m", "gridbox", "train", tmp_path / "absent", "--out", tmp_path / "model"]
    ran = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (ran.returncode, len(ran.stderr.splitlines())) == (1, 1)
