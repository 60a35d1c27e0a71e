"""Detections written as label files: other tools read them, and we know them for drafts."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from pycocotools.coco import COCO
from test_datasets import BOX, FORMATS, TABLE, YOLO_ROW, build, coco, objects
from test_matching import noted

from gridbox.train import read_dataset
from gridbox.train.data.formats.coco import coco_dataset
from gridbox.train.data.formats.writers import WRITERS

DRAFT = {"box": [5, 6, 50, 60], "score": 0.5, "label": "tea"}
LABEL_FORMATS = ["json", "coco", "csv", "yolo"]


def write(format, root, names, found=(DRAFT,), label_ids=None, **options):
    folder = root / "drafts"
    folder.mkdir(exist_ok=True)
    with WRITERS[format](folder, ["no", "tea"], label_ids or {}, **options) as writer:
        for name in names:
            result = {"image": str(root / name), "width": 200, "height": 100, "detections": list(found)}
            writer.add(result, Path(name), f"../{name}")
    return folder


def results(folder):
    return json.loads((folder / "coco-results.json").read_text())


def test_the_table_imports_nothing_heavy():
    code = "import sys, gridbox.train.data.formats.writers; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("format", WRITERS)
def test_files_are_those_announced(tmp_path, format):
    names = ["a.jpg", "x/images/b.1.png"]
    folder = write(format, build(tmp_path, {}, names), names)
    written = {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}
    assert written == set(WRITERS[format].files(map(Path, names)))


@pytest.mark.parametrize("format", LABEL_FORMATS)
@pytest.mark.parametrize("found", [[], [DRAFT]])
def test_drafts_read_back_as_model_labelled(tmp_path, format, found):
    names = ["a.jpg", "img/a.jpg", "images/a.jpg", "x/images/a.jpg", "for%C3%AAt.jpg", "forêt.jpg"]
    dataset = read_dataset(write(format, build(tmp_path, {}, names), names, found))
    assert objects(dataset) == [("tea", DRAFT["box"])] * len(names) * len(found)
    assert noted(dataset, "boxes are model-labelled") == len(names)


@pytest.mark.parametrize("format", WRITERS)
@pytest.mark.parametrize("found", [[], [DRAFT]])
@pytest.mark.parametrize("people", FORMATS)
def test_people_outrank_drafts(tmp_path, format, found, people):
    write(format, build(tmp_path, FORMATS[people]), ["images/a.jpg"], found)
    for source in (tmp_path, *tmp_path.glob("data.yaml")):
        dataset = read_dataset(source)
        assert [photo.path for photo in dataset.photos] == [tmp_path / "images/a.jpg"]
        assert objects(dataset) == [("café", BOX)]
        assert not noted(dataset, "boxes are model-labelled")


def test_drafts_change_neither_names_nor_splits(tmp_path):
    build(tmp_path, {"val/labels/a.txt": YOLO_ROW}, ["val/images/a.jpg", "new/b.jpg"])
    for format in LABEL_FORMATS:
        write(format, tmp_path, ["val/images/a.jpg", "new/b.jpg"])
    photos = read_dataset(tmp_path).photos
    assert [(photo.labels, photo.split) for photo in photos] == [(("tea",), None), (("1",), "val")]


@pytest.mark.parametrize(
    "files",
    [
        {"coco.json": coco(score=0.9)},
        {"coco.json": json.dumps(json.loads(coco()) | {"info": {}, "annotations": []})},
        {"detections.csv": TABLE.replace("ymax", "ymax,score").replace("60", "60,0.9")},
        {"a.txt": "0 0.5 0.5 0.1 0.1 0.9"},
    ],
)
def test_scores_mark_the_drafts_of_other_programs(tmp_path, files):
    dataset = read_dataset(build(tmp_path, files | {"labels/a.txt": YOLO_ROW}, ["a.jpg"]))
    assert objects(dataset) == [("1", BOX)]


@pytest.mark.parametrize(("ids", "written"), [([1, 2], 2), ([7, 3], 3), ([0, 1], 1), ([-1, 10**9], 1)])
def test_yolo_classes_run_from_zero_without_gaps(tmp_path, ids, written):
    label_ids = dict(zip(["no", "tea"], ids, strict=True))
    folder = write("yolo", build(tmp_path, {}, ["a.jpg"]), ["a.jpg"], label_ids=label_ids)
    names = yaml.safe_load((folder / "data.yaml").read_text())["names"]
    assert list(names) == list(range(len(names)))
    assert (names[written], (folder / "labels/a.txt").read_text().split()[0]) == ("tea", str(written))


def test_image_ids_are_numeric_stems_and_agree(tmp_path):
    names = ["a.jpg", "000001.jpg", "x/1.jpg", "42.jpg"]
    for format in ("coco", "coco-results"):
        folder = write(format, build(tmp_path, {}, names), names)
    truth = COCO(folder / "coco.json")
    assert [item["image_id"] for item in results(folder)] == truth.getImgIds() == [2, 1, 3, 42]
    assert len(truth.loadRes(results(folder)).anns) == 4


def test_ids_come_from_a_reference(tmp_path, caplog):
    entries = [
        (name, (200, 100), [("Tea", BOX)]) for name in ("north/7.jpg", "south/7.jpg", "for%C3%AAt.jpg")
    ]
    names = ["forêt.jpg", "images/south/7.jpg", "unlisted.jpg"]
    build(tmp_path, {"gt/truth.json": json.dumps(coco_dataset(entries, {"Tea": 90}))}, names)
    for format in ("coco", "coco-results"):
        folder = write(format, tmp_path, names, reference=tmp_path / "gt/truth.json")
    assert [(item["image_id"], item["category_id"]) for item in results(folder)] == [(3, 90), (2, 90)]
    assert len(COCO(tmp_path / "gt/truth.json").loadRes(results(folder)).anns) == 2
    assert COCO(folder / "coco.json").getImgIds() == [3, 2, 4]
    assert "leaves out 1 images" in caplog.text


def test_a_dataset_carries_ignored_boxes_and_scores():
    data = coco_dataset([("a.jpg", (200, 100), [("x", BOX), ("y", BOX, True), ("x", BOX, False, 0.5)])])
    facts = [(item["category_id"], item["iscrowd"], item.get("score")) for item in data["annotations"]]
    assert facts == [(1, 0, None), (2, 1, None), (1, 0, 0.5)]
