"""A project folder: its format, and what it reads."""

import json
import shutil

import pytest
from conftest import ROOT

from gridbox.demo.project.coco_file import LABEL_FILE
from gridbox.demo.project.contents import Edit
from gridbox.demo.project.folder import Project
from gridbox.demo.project.importing import add_zip
from gridbox.train import read_dataset


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(ROOT / "tests/fixtures/project-1", tmp_path / "project")


def summary(project):
    return {
        photo.name: (photo.checked, photo.boxes and [(box.label, box.draft) for box in photo.boxes])
        for photo in project.photos()
    }


def unzipped(source, tmp_path):
    project = Project(tmp_path / "unzipped")
    add_zip(project, tmp_path / shutil.make_archive(tmp_path / "set", "zip", source), lambda size: None)
    return project


def test_version_1_opens_and_saves_without_loss(folder):
    """Users' projects look like this fixture. Never regenerate it."""
    project = Project(folder)
    assert project.contents.labels == {"mug": 3, "théière": 7, "unused": 8}
    assert summary(project) == {
        "checked.png": (True, [("mug", False), ("théière", False)]),
        "empty.png": (True, ()),
        "half-done.png": (False, [("mug", False), ("mug", True)]),
        "IMG_0001.PNG": (False, None),
    }
    checked = project.photos()[0]
    assert (checked.split, checked.boxes[0].xyxy, checked.boxes[1].ignored) == (
        "val",
        (1.5, 2, 20.1, 18),
        True,
    )
    assert [photo.name for photo in project.photos(removed_too=True) if photo.removed] == ["removed.png"]
    project.apply(Edit())
    assert Project(folder).contents == project.contents


def test_other_readers_see_only_the_checked_photos(folder):
    from pycocotools.coco import COCO

    Project(folder).apply(Edit())
    assert [photo.path.name for photo in read_dataset(folder).photos] == ["checked.png", "empty.png"]
    assert len(COCO(folder / LABEL_FILE).anns) == 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.replace('"project_version": 1', '"project_version": 2'), "upgrade Gridbox"),
        (lambda text: text[:-20], f"{LABEL_FILE} is damaged at line"),
        (lambda text: text.replace("categories", "kinds"), "is damaged, and was left as it is"),
        (lambda text: '{"images": [], "annotations": []}', "did not write it"),
    ],
)
def test_a_file_that_cannot_be_read_is_left_alone(folder, change, message):
    (folder / LABEL_FILE).write_text(text := change((folder / LABEL_FILE).read_text()))
    with pytest.raises((ValueError, FileExistsError), match=message):
        Project(folder)
    assert (folder / LABEL_FILE).read_text() == text


def test_a_failed_save_changes_nothing(folder, monkeypatch):
    def disk_full(_):
        raise OSError(28, "No space left on device")

    project = Project(folder)
    monkeypatch.setattr("os.fsync", disk_full)
    with pytest.raises(OSError, match="No space"):
        project.apply(Edit(labels=["other"], labels_edited=2**50))
    assert project.contents == Project(folder).contents
    assert "other" not in project.contents.labels


def test_an_older_edit_never_replaces_a_newer_one_and_a_renamed_label_keeps_its_id(folder):
    project = Project(folder)
    before = summary(project)
    project.apply(Edit(photos={project.photos()[0].id: {"boxes": [], "edited": 1}}))
    assert summary(project) == before
    project.apply(Edit(labels=["mug", "théière", "spoon", "fork"], labels_edited=2**50))
    assert project.contents.labels == {"mug": 3, "théière": 7, "spoon": 8, "fork": 9}


def test_a_photo_that_is_away_keeps_its_boxes(folder, tmp_path):
    before = summary(Project(folder))
    (folder / "checked.png").rename(tmp_path / "away.png")
    project = Project(folder)
    assert "checked.png" not in summary(project)
    project.apply(Edit())
    (tmp_path / "away.png").rename(folder / "checked.png")
    assert summary(Project(folder)) == before


def test_labels_that_another_tool_adds_reach_only_untouched_photos(folder):
    shutil.copy(folder / "empty.png", folder / "new.png")
    Project(folder).apply(Edit())
    rows = [f"{name},32,24,spoon,1,1,9,9" for name in ("new.png", "empty.png")]
    (folder / "labels.csv").write_text("\n".join(["filename,width,height,class,xmin,ymin,xmax,ymax", *rows]))
    photos = summary(Project(folder))
    assert (photos["new.png"], photos["empty.png"]) == ((True, [("spoon", False)]), (True, ()))


def test_a_photo_that_was_turned_since_is_checked_no_longer(folder):
    from PIL import Image

    Image.open(folder / "checked.png").rotate(90, expand=True).save(folder / "checked.png")
    project = Project(folder)
    turned = project.photos()[0]
    assert (turned.width, turned.height, turned.checked, len(turned.boxes)) == (24, 32, False, 2)
    assert "size has changed" in project.contents.notes[-1]


def test_a_zips_label_file_can_name_nothing_outside_it(folder, tmp_path, cat):
    coco = json.loads((folder / LABEL_FILE).read_text())
    coco["images"][0]["file_name"] = str(cat)
    (folder / LABEL_FILE).write_text(json.dumps(coco))
    (folder / "checked.png").unlink()
    assert "checked.png" not in summary(unzipped(folder, tmp_path))


@pytest.mark.parametrize("kind", ["coco", "yolo", "csv", "json"])
def test_a_models_labels_open_as_drafts(cli, cat, tmp_path, kind):
    (source := tmp_path / "source").mkdir()
    cli("detect", shutil.copy(cat, source), "--format", kind, "--out", source / "labels")
    assert list(summary(unzipped(source, tmp_path)).values()) == [(False, [("cat", True)])]


def test_a_zip_keeps_its_splits_and_its_bare_photos(scenes, new_scenes, cat, tmp_path):
    shutil.copytree(scenes, tmp_path / "source/train")
    shutil.copytree(new_scenes, tmp_path / "source/valid")
    shutil.copy(cat, tmp_path / "source")
    photos = unzipped(tmp_path / "source", tmp_path).photos()
    assert [(p.split, p.checked) for p in photos] == [(None, False)] + [("train", True)] * 40 + [
        ("val", True)
    ] * 16
