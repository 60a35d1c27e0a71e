"""Labels reach the photo that they mean, and one source of labels is chosen openly."""

import json
import time
import unicodedata
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st
from test_datasets import BOX, FORMATS, STUDIO_BOX, TABLE, YOLO_ROW, build, coco, objects, voc

from gridbox.train import read_dataset
from gridbox.train.data.formats.coco import coco_dataset
from gridbox.train.data.inspection import contact_sheet
from gridbox.train.data.names import parse_name, plain


def listing(**names):
    """A COCO file with one box, of the keyword's label, in each image."""
    return json.dumps(coco_dataset((name, (200, 100), [(label, BOX)]) for label, name in names.items()))


def labelled(root, **options):
    photos = read_dataset(root, **options).photos
    return {photo.path.relative_to(root).as_posix(): " ".join(photo.labels) for photo in photos}


def noted(dataset, *words):
    return sum(count for note, count in dataset.notes.items() if all(word in note for word in words))


def in_folder(folder, name, label):
    return voc(name=name, label=label).replace("<filename>", f"<folder>{folder}</folder><filename>")


def naming(name):
    """The label files of each format for an image of this name."""
    stem = parse_name(name).stem
    task = {"data": {"image": name}, "annotations": [{"result": [{"value": STUDIO_BOX}]}]}
    return {
        "voc": {f"Annotations/{stem}.xml": voc(name=name)},
        "coco": {"c.json": coco(name)},
        "yolo": {f"labels/{stem}.txt": YOLO_ROW, "classes.txt": "x\ncafé"},
        "cvat": {"c.xml": FORMATS["cvat"]["annotations.xml"].replace("a.jpg", name)},
        "labelme": {f"{stem}.json": FORMATS["labelme"]["a.json"]},
        "studio": {"c.json": json.dumps([task])},
        "csv": {"c.csv": TABLE.replace("a.jpg", name)},
    }


@pytest.mark.parametrize("format", naming("a.jpg"))
@pytest.mark.parametrize(
    ("stated", "actual"),
    [
        ("for%C3%AAt%201.jpg", "forêt 1.jpg"),
        ("forêt 1.jpg", "for%C3%AAt%201.jpg"),
        ("FORÊT.JPG", unicodedata.normalize("NFD", "forêt.jpg")),
        ("0a1b2c3d-my_photo_1.jpg", "my photo (1).jpg"),
        ("9f8e7d6c__0a1b2c3d-a.jpg", "a.jpg"),
        ("0a1b2c3d-a.jpg", "9f8e7d6c__0a1b2c3d-a.jpg"),
        ("v1.2.jpg", "v1.2.png"),
        ("100%.jpg", "100%.jpg"),
    ],
)
def test_names_match_alike_in_every_format(tmp_path, format, stated, actual):
    build(tmp_path, naming(stated)[format], [f"images/{actual}", "images/other.jpg"])
    assert labelled(tmp_path) == {f"images/{actual}": "café"}


@given(
    st.text(st.characters(categories=["L", "N"], include_characters=" -_.&#?"), min_size=1, max_size=12),
    st.sampled_from(["/data/local-files/?d=x%2F{}", "https://host/x/{}?key=1/2", "C:\\x\\{}", "s3://b/x/{}"]),
)
def test_any_name_survives_any_link(stem, link):
    name = parse_name(link.format(quote(f"{stem}.jpg")))
    assert (name.folders[-1], plain(name.stem), name.suffix) == ("x", plain(stem), ".jpg")


NAMESAKES = {
    "has its own label": (
        {"c.json": listing(lost="north/1.jpg", own="south/1.jpg")},
        {"images/south/1.jpg": "own"},
        [],
    ),
    "in a labelled folder": (
        {"c.json": listing(lost="north/1.jpg", own="south/2.jpg")},
        {"south/2.jpg": "own"},
        ["south/1.jpg"],
    ),
    "in two folders": (
        {"c.json": listing(lost="north/1.jpg", own="2.jpg")},
        {"2.jpg": "own"},
        ["east/1.jpg", "south/1.jpg"],
    ),
    "at the root": (
        {"c.json": listing(lost="north/1.jpg", own="north/2.jpg")},
        {"north/2.jpg": "own"},
        ["1.jpg"],
    ),
    "stale paths": (
        {"c.json": listing(lost="C:\\old\\north\\1.jpg", own="C:\\old\\south\\2.jpg")},
        {"new/south/2.jpg": "own"},
        ["new/south/1.jpg"],
    ),
    "folders of one name": (
        {"c.json": listing(lost="a/cam/1.jpg", own="b/cam/2.jpg")},
        {"b/cam/2.jpg": "own"},
        ["b/cam/1.jpg"],
    ),
    "in another split": (
        {"train.json": listing(lost="1.jpg", own="2.jpg")},
        {"train/2.jpg": "own"},
        ["val/1.jpg"],
    ),
    "labelled in another split": (
        {"train.json": listing(lost="1.jpg"), "val.json": listing(own="1.jpg")},
        {"val/1.jpg": "own"},
        [],
    ),
    "in another subset": (
        {"instances_north.json": listing(lost="1.jpg", own="2.jpg")},
        {"north/2.jpg": "own"},
        ["south/1.jpg"],
    ),
    "another extension": ({"c.json": listing(lost="1.png", own="1.jpg")}, {"1.jpg": "own"}, []),
    "another upload": (
        {"c.json": listing(lost="0a1b2c3d-1.jpg", own="2.jpg")},
        {"2.jpg": "own"},
        ["ffffffff-1.jpg"],
    ),
    "a date is no prefix": (
        {"c.json": listing(lost="20240131-1.jpg", own="2.jpg")},
        {"2.jpg": "own"},
        ["1.jpg"],
    ),
    "yolo": (
        {"train/labels/1.txt": YOLO_ROW, "valid/labels/2.txt": YOLO_ROW},
        {"valid/images/2.jpg": "1"},
        ["valid/images/1.jpg"],
    ),
    "a mask": (
        {"Annotations/1.xml": voc(name="1.jpg"), "Annotations/2.xml": voc(name="2.jpg")},
        {"JPEGImages/2.jpg": "café"},
        ["SegmentationClass/1.png"],
    ),
    "beside its photo": (
        {"north/1.xml": voc(name="1.jpg"), "south/2.xml": voc(name="2.jpg")},
        {"south/2.jpg": "café"},
        ["south/1.jpg"],
    ),
    "voc's folder": (
        {
            "Annotations/1.xml": in_folder("north", "1.jpg", "lost"),
            "Annotations/2.xml": in_folder("south", "2.jpg", "own"),
        },
        {"images/south/2.jpg": "own"},
        ["images/south/1.jpg"],
    ),
}


@pytest.mark.parametrize("case", NAMESAKES)
def test_a_missing_image_takes_no_namesake(tmp_path, case):
    files, expected, others = NAMESAKES[case]
    assert labelled(build(tmp_path, files, [*expected, *others])) == expected
    assert noted(read_dataset(tmp_path), "whose image is missing") == 1


MOVED = {
    "stale paths": (
        {"c.json": listing(a="/old/north/1.jpg", b="D:\\old\\south\\1.jpg")},
        {"pics/north/1.jpg": "a", "pics/south/1.jpg": "b"},
        [],
    ),
    "renamed": (
        {"c.json": listing(a="/old/batch/1.jpg", b="batch/2.jpg")},
        {"x/1.jpg": "a", "x/2.jpg": "b"},
        [],
    ),
    "flattened": (
        {"c.json": listing(a="north/1.jpg", b="south/2.jpg")},
        {"images/1.jpg": "a", "images/2.jpg": "b"},
        [],
    ),
    "sorted into folders": ({"c.json": listing(a="1.jpg", b="2.jpg")}, {"1.jpg": "a", "more/2.jpg": "b"}, []),
    "split by files only": (
        {"train.json": listing(a="1.jpg"), "val.json": listing(b="2.jpg")},
        {"train/1.jpg": "a", "train/2.jpg": "b"},
        [],
    ),
    "labels apart": ({"mine/1.xml": voc(name="1.jpg")}, {"shots/1.jpg": "café"}, []),
    "merged, one part stale": (
        {"a/c.json": listing(a="1.jpg"), "b/c.json": listing(b="C:/old/batch/1.jpg")},
        {"a/1.jpg": "a", "b/shots/1.jpg": "b"},
        [],
    ),
    "folders in another order": (
        {"c.json": listing(a="1/2/x.jpg", b="2/1/x.jpg", c="1/1/x.jpg")},
        {"images/1/1/x.jpg": "c", "images/1/2/x.jpg": "a", "images/2/1/x.jpg": "b"},
        [],
    ),
    "named subsets": (
        {"instances_north.json": listing(a="1.jpg"), "instances_south.json": listing(b="1.jpg")},
        {"images/north/1.jpg": "a", "images/south/1.jpg": "b"},
        [],
    ),
    "numbered folders": (
        {"labels1/1.txt": YOLO_ROW, "labels2/1.txt": ""},
        {"images1/1.jpg": "1", "images2/1.jpg": ""},
        [],
    ),
    "voc's folder": (
        {"Annotations/1.xml": in_folder("south", "1.jpg", "a")},
        {"south/1.jpg": "a"},
        ["north/1.jpg"],
    ),
    "moved with its photo": (
        {"train/1.xml": in_folder("test", "1.jpg", "a")},
        {"train/1.jpg": "a"},
        ["test/1.jpg"],
    ),
    "extension": ({"annotations/1.xml": voc(name="1.jpg")}, {"x/1.jpg": "café"}, ["annotations/1.png"]),
    "extension of a list": ({"c.json": listing(a="/old/1.png")}, {"x/1.png": "a"}, ["1.jpg"]),
}


@pytest.mark.parametrize("case", MOVED)
def test_a_moved_image_is_found(tmp_path, case):
    files, expected, others = MOVED[case]
    assert labelled(build(tmp_path, files, [*expected, *others])) == expected


def test_real_ambiguity_is_named(tmp_path):
    with pytest.raises(ValueError, match=r"1\.jpg could be .*north.* or .*south"):
        read_dataset(build(tmp_path / "a", {"c.json": listing(a="1.jpg")}, ["north/1.jpg", "south/x/1.jpg"]))
    files = {"c.json": listing(a="north/1.jpg", b="south/1.jpg", c="south/2.jpg")}
    dataset = read_dataset(build(tmp_path / "b", files, ["images/1.jpg", "images/2.jpg"]))
    assert objects(dataset) == [("c", BOX)]
    assert noted(dataset, "two images", "1.jpg") == 1


def test_a_list_names_no_namesake(tmp_path):
    files = {"train.txt": "north/1.jpg\nsouth/2.jpg", "val.txt": "south/1.jpg"}
    build(
        tmp_path, files | {"south/1.txt": YOLO_ROW, "south/2.txt": YOLO_ROW}, ["south/1.jpg", "south/2.jpg"]
    )
    assert [photo.split for photo in read_dataset(tmp_path).photos] == ["val", "train"]


def test_time_is_linear_when_names_repeat(tmp_path):
    image = (build(tmp_path, {}) / "images/a.jpg").read_bytes()

    def seconds(folders):
        root = tmp_path / str(folders)
        names = [f"clip{folder}/{frame}" for folder in range(folders) for frame in range(5)]
        build(root, {f"labels/{name}.txt": YOLO_ROW for name in names}, [])
        build(root, {f"images/{name}.jpg": name for name in names}, [], lambda name: image + name.encode())
        started = time.process_time()
        assert len(read_dataset(root).photos) == len(names)
        return time.process_time() - started

    assert seconds(300) < 25 * seconds(30)


def test_sources_that_disagree_are_named(tmp_path):
    dataset = read_dataset(build(tmp_path, {"a.xml": voc(), "labels.csv": TABLE.replace("120", "121")}))
    assert not noted(dataset, "disagree")
    dataset = read_dataset(build(tmp_path, {"labels.csv": TABLE.replace("120", "150")}))
    assert objects(dataset) == [("café", BOX)]
    assert noted(dataset, "disagree", "a.jpg in a.xml and labels.csv") == 1


def test_copies_that_disagree_are_named(tmp_path):
    build(tmp_path, {"one/a.xml": voc()}, ["one/a.jpg"])
    build(tmp_path, {"two/a.xml": voc(label="tea")}, ["two/a.jpg"])
    assert noted(read_dataset(tmp_path), "labels differ", "a.jpg") == 1


UNRELATED = {
    "settings.json": '{"a": 1, // a comment\n}',
    "gallery.json": '{"images": ["a.jpg"], "categories": ["pets"]}',
    "toys.json": '{"shapes": ["round"], "detections": 3}',
    "numbers.json": "[1, 2]",
    "empty.json": "",
    "deep.json": "[" * 100_000,
    "log.jsonl": '{"data": 1, "annotations": 2}\n{"cut',
    "page.xml": "<html><br></html>",
    "schema.xml": "<?xml version='1.0'?><schema><annotation></schema>",
    "shop.json": '{"categories": [{"id": 1},]}',
    "remark.xml": "<annotation><text>hi</text></annotation>",
    "prices.csv": "name;price\ncaf\xe9;1",
    "tiles.csv": "tile,xmin,xmax\n1,2,3",
    "config.yaml": "a: [1\n b: {",
    "team.yaml": "names: {lead: {first: Ann}}",
    "network.yaml": "nc: 80\ndepth: 1",
    "notes.txt": "caf\xe9",
    "test.txt": "caf\xe9",
    "labels/README.txt": "One file for each photo.",
    "images/a.txt": "a photo of 2 cups",
}


@pytest.mark.parametrize("format", ["voc", "coco", "yolo"])
@pytest.mark.parametrize("name", UNRELATED)
def test_an_unrelated_file_is_counted(tmp_path, format, name):
    build(
        build(tmp_path, FORMATS[format]), {name: UNRELATED[name]}, encode=lambda text: text.encode("latin-1")
    )
    dataset = read_dataset(tmp_path)
    assert objects(dataset) == [("café", BOX)]
    assert noted(dataset, "not labels", name.split("/")[-1]) == 1


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("b.xml", ""),
        ("b.json", '{"version": "5'),
        ("labels/b.txt", "oops"),
        ("images/b.txt", "cup 0.5 0.5 0.1 0.1"),
        ("more.json", coco("b.jpg")[:-9]),
        ("more.csv", TABLE + "b.jpg,1,1,cup,x"),
    ],
)
def test_damaged_labels_stop_beside_good_ones(tmp_path, name, text):
    with pytest.raises(ValueError, match=rf"{name}, line \d"):
        read_dataset(build(tmp_path, {"a.xml": voc(), name: text}, ["images/a.jpg", "images/b.jpg"]))


def test_damaged_photos_do_not_stop_the_rest(tmp_path):
    build(tmp_path, {f"{name}.xml": voc() for name in "abc"} | {"b.png": "no image"}, ["a.png", "c.jpg"])
    (tmp_path / "c.jpg").write_bytes((tmp_path / "c.jpg").read_bytes()[:-100])
    dataset = read_dataset(tmp_path)
    assert [photo.path.name for photo in dataset.photos] == ["a.png", "c.jpg"]
    assert noted(dataset, "cannot be read", "b.png") == 1
    assert contact_sheet(dataset).size == (720, 360)
