"""Training from names, with the real teacher, and on several datasets."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from gridbox.train import Dataset, evaluate, fit, read_dataset
from gridbox.train.data.formats.coco import coco_dataset
from gridbox.train.labelling.drafts_file import with_corrections, write_drafts
from gridbox.train.reading import read_data

QUICK = {"size": 96, "views": 1, "steps": 2, "tune_trunk": False}


@pytest.fixture
def loose(tmp_path, cat):
    """A folder of three photos, with no labels."""
    (tmp_path / "photos").mkdir()
    for name in ("cat", "coffee", "astronaut"):
        shutil.copy(cat.with_stem(name), tmp_path / "photos")
    return tmp_path / "photos"


def write_photos(folder, labels, first=0):
    """Write a distinct photo for each label: with one box, with none for "", and with no entry for None."""
    folder.mkdir(parents=True, exist_ok=True)
    entries = []
    for number, label in enumerate(labels, start=first):
        Image.new("RGB", (64, 48), (number, 0, 0)).save(folder / f"{number}.png")
        if label is not None:
            entries.append((f"{number}.png", (64, 48), [(label, [4, 4, 30, 30])] if label else []))
    if entries:
        (folder / "labels.json").write_text(json.dumps(coco_dataset(entries)))
    return folder


def draft_all(photos, folder):
    box = {"boxes": np.array([[1.0, 2, 30, 40]]), "labels": ("a",), "ignored": np.zeros(1, bool)}
    return write_drafts(folder, {replace(photo, **box): np.array([0.5]) for photo in photos}, ["a"])


def edit(path, change):
    data = json.loads(path.read_text())
    change(data["annotations"])
    path.write_text(json.dumps(data))
    return path.read_bytes()


def test_from_names_to_a_model_and_on_from_corrected_drafts(cli, loose):
    out = loose / "model"  # among the photos, where its sheet and drafts must not be taken for data
    ran = cli("train", loose, "--labels", "cat,cup", "--out", out, "--size", 96, "--views", 1, "--steps", 2)
    assert ran.code == 0, ran.err
    drafts = {photo.path.stem: photo for photo in read_dataset(out / "drafts.json").photos}
    sure = {name: np.compress(~photo.ignored, photo.labels).tolist() for name, photo in drafts.items()}
    assert sure == {"cat": ["cat"], "coffee": ["cup"], "astronaut": []}
    assert all(photo.model_labelled for photo in drafts.values())
    assert Image.open(out / "drafts.jpg").size == (1080, 360)
    config, report = (json.loads((out / name).read_text()) for name in ("config.json", "report.json"))
    assert (config["labels"], config["metrics"]) == (["cat", "cup"], {})
    assert (report["validation"], report["model_labelled_images"]) == (None, 3)
    assert "AP" not in ran.err.replace(str(out), "")

    def correct(annotations):
        for box in (box for box in annotations if box["category_id"] == 1):
            del box["score"]

    corrected = edit(out / "drafts.json", correct)
    fit(loose, out, labels=["Cat", "cup"], overwrite=True, **QUICK)
    assert (out / "drafts.json").read_bytes() == corrected
    assert {photo.path.stem for photo in read_dataset(out / "drafts-2.json").photos} == {
        "coffee",
        "astronaut",
    }
    report = json.loads((out / "report.json").read_text())
    assert (report["training_images"], report["model_labelled_images"]) == (3, 2)
    assert list(report["training_boxes"]) == ["cat", "cup"]
    assert report["training_boxes"]["cup"] == 1  # though the corrected photo showed none


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (" ,", "name at least one thing"),
        (",".join(f"thing {n}" for n in range(300)), "up to 100 names"),
        ("the small red mug that stands on the table beside the window in my kitchen", "too long"),
        ("cat,giraffe", "next to nothing for “giraffe” (in 0 of 3 photos)"),
    ],
    ids=["none", "hundreds", "sentence", "absent"],
)
def test_bad_names_stop_the_run_before_anything_is_written(cli, loose, tmp_path, labels, message):
    ran = cli("train", loose, "--labels", labels, "--out", tmp_path / "m")
    assert ran.code == 1
    assert message in ran.err
    assert not (tmp_path / "m").exists()


def test_no_photos_no_names_and_nothing_to_draft_are_explained(cli, loose, tmp_path):
    (loose / "empty").mkdir()  # the photos beside it are not its own
    assert "found no photos" in cli("train", loose / "empty", "--labels", "cat", "--out", tmp_path / "m").err
    assert "--labels" in cli("train", loose, "--out", tmp_path / "m").err
    with pytest.raises(ValueError, match="none is without labels"):
        fit(write_photos(tmp_path / "done", "ab"), tmp_path / "m", labels=["c"])


def test_a_users_own_picture_is_not_replaced_by_the_sheet(loose, cat):
    (loose / "m").mkdir()
    shutil.copy(cat, loose / "m/drafts.jpg")
    with pytest.raises(FileExistsError, match=r"drafts\.jpg"):
        fit(loose, loose / "m", labels=["cat"])


def test_only_new_training_photos_are_drafted(tmp_path):
    write_photos(tmp_path / "train", ["a", "", None, None])
    write_photos(tmp_path / "test", [None], first=3)  # a copy of a training photo
    write_photos(tmp_path / "more", [None, None, None])  # copies of three
    data = read_data(tmp_path, None, None, 0, drafts_folder=tmp_path / "m")
    assert [photo.path.name for photo in data.dataset.unlabelled] == ["2.png"]
    assert [photo.labels for photo in data.train] == [("a",), ()]


@pytest.mark.parametrize(("labels", "drafted"), [(["a", "a", ""], 0), (["a", "", ""], 2)])
def test_empty_entries_are_background_unless_they_are_most(tmp_path, labels, drafted):
    data = read_data(write_photos(tmp_path, labels), None, None, 0, drafts_folder=tmp_path / "m")
    assert (len(data.dataset.unlabelled), len(data.train)) == (drafted, 3 - drafted)


def test_drafts_are_never_the_truth_even_after_one_is_corrected(tmp_path, detector):
    loose = read_dataset(write_photos(tmp_path / "photos", [None] * 60), unlabelled=True)
    path = draft_all(loose.unlabelled, tmp_path / "m")
    with pytest.raises(ValueError, match="model-labelled"):
        evaluate(detector, path)
    assert read_data(write_photos(tmp_path / "real", "a" * 20, first=100), path, None, 0).held == []
    edit(path, lambda annotations: annotations[0].pop("score"))
    assert [photo.model_labelled for photo in read_dataset(path).photos].count(False) == 1
    assert read_data(path, None, None, 0).held == []


def test_only_untouched_drafts_are_replaced_or_drafted_again(tmp_path):
    loose, folder = (
        read_dataset(write_photos(tmp_path / "photos", [None] * 4), unlabelled=True),
        tmp_path / "m",
    )
    path = draft_all(loose.unlabelled, folder)
    assert draft_all(loose.unlabelled, folder) == path
    assert with_corrections(loose, folder).photos == []

    def correct(annotations):
        annotations[0]["bbox"][2] = 9
        del annotations[1]

    corrected = edit(path, correct)
    dataset = with_corrections(loose, folder)
    assert [photo.boxes.tolist() for photo in dataset.photos] == [[[1, 2, 10, 40]], []]
    assert [photo.path.name for photo in dataset.unlabelled] == ["2.png", "3.png"]
    assert draft_all(dataset.unlabelled, folder).name == "drafts-2.json"
    assert path.read_bytes() == corrected

    path.write_text(json.dumps(coco_dataset([("3.png", (64, 48), [("b", [0, 0, 9, 9])])])))  # a tool's export
    [photo] = with_corrections(loose, folder).photos
    assert (photo.path.name, photo.labels, photo.model_labelled) == ("3.png", ("b",), False)


def test_several_datasets_train_one_model(cli, tmp_path):
    sets = write_photos(tmp_path / "a", "aa"), write_photos(tmp_path / "b", "bb", first=2)
    ran = cli("train", *sets, "--out", tmp_path / "m", "--size", 96, "--views", 1, "--steps", 2)
    assert ran.code == 0, ran.err
    assert json.loads((tmp_path / "m/report.json").read_text())["training_boxes"] == {"a": 2, "b": 2}
    assert json.loads((tmp_path / "m/config.json").read_text())["label_ids"] == {}  # both had id 1


def test_a_photo_in_several_datasets_is_there_once_with_each_ones_labels(tmp_path):
    sets = [write_photos(tmp_path / str(n), labels) for n, labels in enumerate(["aa", "b", "a"])]
    drafts = draft_all(read_dataset(sets[0]).photos, tmp_path / "m")
    data = read_data([drafts, *sets], None, None, 0)
    assert [(photo.labels, photo.model_labelled) for photo in data.train] == [
        (("a", "b"), False),
        (("a",), False),
    ]


def test_each_dataset_is_validated_and_no_photo_is_on_both_sides(tmp_path):
    write_photos(tmp_path / "a/train", "aa")
    write_photos(tmp_path / "a/val", "a", first=2)
    other = read_dataset(write_photos(tmp_path / "b", "b" * 20, first=2))
    _, train, held = read_data([Dataset(other.photos, ["b"]), tmp_path / "a"], None, None, 0)
    assert {label for photo in held for label in photo.labels} == {"a", "b"}
    assert "2.png" in {photo.path.name for photo in held} - {photo.path.name for photo in train}
    assert len(train) + len(held) == 22
    assert any(photo.split != "val" for photo in held)  # such a photo joins the training at its end
