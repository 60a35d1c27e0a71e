"""`gridbox detect --out` replaces only what it wrote, and only with something whole."""

import errno
import json
import shutil

import pytest
from PIL import Image

from gridbox.model.files import locked
from gridbox.train import read_dataset
from gridbox.train.data.formats.writers import WRITERS


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch, cat, astronaut):
    """Two cameras that both start at IMG_0001."""
    monkeypatch.chdir(tmp_path)
    for folder, source in (("new", cat), ("album", astronaut)):
        (tmp_path / folder).mkdir()
        shutil.copy(source, f"{folder}/IMG_0001.jpg")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def refused(cli, tmp_path):
    """Run a command that must stop without changing any file, and return its message."""

    def run(command):
        before, ran = contents(tmp_path), cli(*command.split())
        assert (ran.code, ran.out, contents(tmp_path)) == (1, "", before)
        return ran.err

    return run


def test_a_photo_that_gridbox_did_not_draw_stays(cli, refused, tmp_path, astronaut):
    assert "Gridbox did not write it" in refused("detect new --out album --overwrite")
    assert "is an input" in refused("detect new --out new")
    shutil.copytree("album", "new/best")
    assert "is an input" in refused("detect new --out new/best")
    for _ in range(2):
        assert len(cli("detect", "album", "--out", "album/drawn").lines) == 1
    assert "is an input" in refused("detect album/drawn/IMG_0001.jpg --out album/drawn")
    shutil.copy(astronaut, "album/drawn/IMG_0001.jpg")
    assert "Gridbox did not write it" in refused("detect album/IMG_0001.jpg --out album/drawn")


@pytest.mark.parametrize("format", WRITERS)
def test_label_files_are_replaced_only_if_ours_and_asked(cli, refused, tmp_path, format):
    command = f"detect new --out out --format {format}"
    assert cli(*command.split()).code == 0
    assert "add --overwrite" in refused(command)
    assert cli(*command.split(), "--overwrite").code == 0
    (tmp_path / "album" / WRITERS[format].file_name).write_text("a person's labels")
    assert "Gridbox did not write it" in refused(f"detect new --out album --format {format} --overwrite")


def test_yolo_labels_go_with_their_own_photo(cli, refused, tmp_path, astronaut, shapes_model):
    for source in ("new", "album"):
        cli("detect", source, "--out", "out", "--format=yolo", "--overwrite")
    [photo] = read_dataset("out").photos
    assert (photo.labels[0], photo.path.read_bytes()) == ("person", astronaut.read_bytes())
    Image.new("RGB", (50, 50)).save("IMG_0001.png")
    assert "would take the labels" in refused("detect IMG_0001.png --out out --format=yolo --overwrite")
    shutil.copy(astronaut, "other.jpg")
    assert "other labels" in refused(
        f"detect other.jpg --model {shapes_model} --out out --format=yolo --overwrite"
    )
    assert cli("detect", "other.jpg", "--out", "out", "--format=yolo", "--overwrite").code == 0
    assert len(read_dataset("out").photos) == 2


def test_photos_are_labelled_where_they_lie_and_never_become_ours(cli, refused, tmp_path):
    shutil.copytree("new", "set/images")
    assert cli("detect", "set/images", "--out", "set", "--format=yolo").code == 0
    assert read_dataset("set").photos[0].labels == ("cat",)
    assert "Gridbox did not write it" in refused("detect album --out set --format=yolo --overwrite")


@pytest.mark.parametrize("format", WRITERS)
@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
def test_a_stopped_run_leaves_the_earlier_files_whole(cli, tmp_path, monkeypatch, format, failure):
    command = ("detect", "album", "new", "--out", "out", "--format", format, "--overwrite")
    cli(*command)
    before, add = contents(tmp_path), WRITERS[format].add

    def add_only_the_first(writer, result, *others):
        if "new" in result["image"]:
            raise failure
        add(writer, result, *others)

    monkeypatch.setattr(WRITERS[format], "add", add_only_the_first)
    assert cli(*command, "--threshold=0.01").code in (1, 130)
    assert contents(tmp_path) == before


def test_a_run_that_reads_nothing_replaces_nothing(cli, refused):
    cli("detect", "new", "--out", "out", "--format=csv")
    assert "No such file" in refused("detect typo.jpg --out out --format=csv --overwrite")


def test_two_runs_cannot_share_a_folder(refused, tmp_path):
    with locked(tmp_path / "out"):
        assert "another run" in refused("detect new --out out --format=json")


def test_coco_results_take_the_ids_of_the_ground_truth(cli, tmp_path):
    truth = {"images": [{"id": 77, "file_name": "IMG_0001.jpg"}], "categories": [{"id": 17, "name": "cat"}]}
    (tmp_path / "new/truth.json").write_text(json.dumps(truth))
    cli("detect", "new", "--out", "out", "--format=coco-results", "--ids", "new/truth.json")
    [result] = json.loads((tmp_path / "out/coco-results.json").read_text())
    assert (result["image_id"], result["category_id"]) == (77, 17)


@pytest.mark.parametrize("sheet", ["sheet.jpg", "sheet.png"])
def test_a_contact_sheet_replaces_only_a_contact_sheet(cli, refused, scenes, sheet):
    assert [cli("inspect", scenes, "--sheet", sheet).code for _ in range(2)] == [0, 0]
    assert "Gridbox did not write it" in cli("inspect", scenes, "--sheet", "album/IMG_0001.jpg").err
