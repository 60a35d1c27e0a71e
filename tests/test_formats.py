"""Each format's shapes and fields keep the meaning that their tool gave them."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps
from test_datasets import BOX, STUDIO_BOX, TABLE, YOLO_ROW, build, coco, objects, voc
from test_matching import listing, noted

from gridbox.train import read_dataset
from gridbox.train.data.formats.label_studio import read_label_studio
from gridbox.train.data.formats.yolo_pose import are_poses

TURNED = [45, 0, 95, 85]  # BOX, a quarter turn about its centre, clipped
SIZE = {"original_width": 200, "original_height": 100}


def cvat(shapes):
    return {"c.xml": f'<annotations><image name="a.jpg">{shapes}</image></annotations>'}


def labelme(*shapes):
    shapes = [{"label": "café"} | shape for shape in shapes]
    return {"a.json": json.dumps({"imagePath": "a.jpg", "shapes": shapes})}


def task(*values, image="a.jpg", **more):
    results = [SIZE | {"value": value} for value in values]
    return {"data": {"image": image}, "annotations": [{"result": results}]} | more


def studio(*values):
    return {"c.json": json.dumps([task(*values)])}


def brush(mask):
    """Pack a mask as runs of RGBA values, each with a length of 16 bits."""
    values = np.repeat(mask.ravel() * 255, 4)
    bits = f"{len(values):032b}{7:05b}" + "1111" * 4
    for run in np.split(values, np.flatnonzero(np.diff(values)) + 1):
        bits += f"100{len(run) - 1:016b}{run[0]:08b}"
    return [int(bits[start : start + 8].ljust(8, "0"), 2) for start in range(0, len(bits), 8)]


def mask_of(box, size=(200, 100)):
    mask = np.zeros(size[::-1], dtype=int)
    mask[box[1] : box[3], box[0] : box[2]] = 1
    return mask


RECTANGLE = {key: STUDIO_BOX[key] for key in ("x", "y", "width", "height")}
CVAT_TURN = "<attributes><attribute><name>rotation</name><value>90.0</value></attribute></attributes>"
SHAPES = {
    "coco rotation": ({"c.json": coco(attributes={"rotation": 90.0})}, [TURNED]),
    "coco rotated mask": (
        {"c.json": coco(attributes={"rotation": 90.0}, segmentation={"size": [100, 200], "counts": [20000]})},
        [BOX],
    ),
    "coco rle": (
        {"c.json": coco(bbox=[], segmentation={"size": [100, 200], "counts": [2010, 50, 17940]})},
        [[20, 10, 21, 60]],
    ),
    "coco polygon": ({"c.json": coco(bbox=[0] * 4, segmentation=[[20, 10, 30, 10, 120, 60]])}, [BOX]),
    "voc rotation": ({"a.xml": voc(extra=CVAT_TURN)}, [TURNED]),
    "voc robndbox": (
        {
            "a.xml": voc(
                extra="<robndbox><cx>70</cx><cy>35</cy><w>50</w><h>100</h><angle>1.5707963</angle></robndbox>"
            )
        },
        [BOX],
    ),
    "cvat rotation": (
        cvat('<box label="café" xtl="20" ytl="10" xbr="120" ybr="60" rotation="90"/>'),
        [TURNED],
    ),
    "cvat round ellipse": (
        cvat('<ellipse label="café" cx="50" cy="50" rx="10" ry="10" rotation="45"/>'),
        [[40, 40, 60, 60]],
    ),
    "cvat mask": (
        cvat('<mask label="café" rle="0, 5000" left="20" top="10" width="100" height="50"/>'),
        [BOX],
    ),
    "cvat group": (
        cvat(
            '<polygon label="café" group_id="2" points="20,10;30,10;30,20"/><tag label="day"/>'
            '<box label="café" group_id="2" xtl="90" ytl="30" xbr="120" ybr="60"/>'
        ),
        [BOX],
    ),
    "cvat skeleton": (
        cvat(
            '<skeleton label="café"><points outside="0" points="20,60"/><points outside="1" points="0,0"/>'
            '<points outside="0" points="120,10"/></skeleton>'
        ),
        [BOX],
    ),
    "cvat cuboid": (
        cvat(
            '<cuboid label="café" xtl1="20" ytl1="20" xbl1="20" ybl1="60" '
            'xtr1="99" ytr1="20" xbr1="99" ybr1="60" '
            'xtl2="40" ytl2="10" xbl2="40" ybl2="50" xtr2="120" ytr2="10" xbr2="120" ybr2="50"/>'
        ),
        [BOX],
    ),
    "cvat tag": (cvat('<tag label="empty"/>'), []),
    "labelme group": (
        labelme(
            {"group_id": 0, "points": [[20, 10], [30, 20]]},
            {"group_id": 0, "points": [[99, 10], [120, 60]]},
            {"group_id": 0, "shape_type": "point", "points": [[1, 1]]},
        ),
        [BOX],
    ),
    "labelme mask": (labelme({"shape_type": "mask", "points": [[20, 10], [119, 59]]}), [BOX]),
    "labelme oriented": (
        labelme({"shape_type": "oriented_rectangle", "points": [[20, 20], [115, 10], [120, 50], [25, 60]]}),
        [BOX],
    ),
    "labelme background": (labelme({"label": "_background_", "points": [[0, 0], [9, 9]]}), []),
    "studio rotation": (studio(STUDIO_BOX | {"x": 60, "width": 25, "height": 100, "rotation": 90}), [BOX]),
    "studio ellipse": (
        studio({"x": 35, "y": 35, "radiusX": 12.5, "radiusY": 50, "rotation": 90, "ellipselabels": ["café"]}),
        [BOX],
    ),
    "studio brush": (studio({"format": "rle", "rle": brush(mask_of(BOX)), "brushlabels": ["café"]}), [BOX]),
    "studio controls": (
        studio(RECTANGLE, RECTANGLE | {"labels": ["café"]}, RECTANGLE | {"choices": ["hot"]}),
        [BOX],
    ),
    "studio choice": (studio({"choices": ["empty"]}), []),
    "yolo obb": ({"a.txt": "0 0.1 0.2 0.575 0.1 0.6 0.5 0.125 0.6"}, [BOX]),
    "yolo pose": ({"a.txt": "0 0.35 0.35 0.5 0.5 0.2 0.2 2 0 0 0"}, [BOX]),
    "yolo pose of one point": ({"a.txt": "0 0.35 0.35 0.5 0.5 0.2 0.2 1"}, [BOX]),
    "yolo pose without visibility": ({"a.txt": "0 0.35 0.35 0.5 0.5 0.2 0.3 0.5 0.3 0.3 0.55"}, [BOX]),
    "yolo polygon on the edge": ({"a.txt": "0 0.1 0.1 0.6 0.1 0.9 0.5 1 0.9 0.5 1"}, [[20, 10, 200, 100]]),
    "yolo doubled": ({"a.txt": YOLO_ROW * 2}, [BOX]),
    "csv doubled": ({"c.csv": TABLE + TABLE}, [BOX]),
}


@pytest.mark.parametrize("case", SHAPES)
def test_a_shape_becomes_its_box(tmp_path, case):
    files, boxes = SHAPES[case]
    assert [box for _, box in objects(read_dataset(build(tmp_path, files)))] == boxes


@given(st.lists(st.integers(0, 12), min_size=2, max_size=2, unique=True).map(sorted), st.integers(0, 7))
def test_any_brush_gives_its_extent(columns, top):
    box = [columns[0], top, columns[1], 8]
    region = {
        "original_width": 12,
        "original_height": 8,
        "rle": brush(mask_of(box, (12, 8))),
        "labels": ["x"],
    }
    [record] = read_label_studio(None, [{"image": "a.jpg", "annotation_id": 1, "tag": [region]}])
    assert np.multiply(record.boxes[0].xyxy, [12, 8] * 2) == pytest.approx(box)


@given(st.integers(0, 1000), st.integers(3, 17))
def test_poses_are_told_from_polygons(seed, count):
    random, poses, polygons = np.random.default_rng(seed), [], []
    for _ in range(12):
        center, size = random.uniform(0.25, 0.75, 2), random.uniform(0.05, 0.4, 2)
        poses.append([*center, *size, *(center + size * random.uniform(-0.5, 0.5, (count, 2))).ravel()])
        angles = np.linspace(0, 2 * np.pi, count, endpoint=False) + random.uniform(0, 6)
        polygons.append((center + size / 2 * np.stack([np.cos(angles), np.sin(angles)], 1)).ravel().tolist())
    assert are_poses(poses)
    assert not are_poses(polygons)


@pytest.mark.parametrize(
    "files",
    [
        cvat('<points label="café" points="1,2"/>'),
        cvat('<skeleton label="café"><points points="1,2"/></skeleton>'),
        labelme({"shape_type": "line", "points": [[1, 2], [30, 40]]}),
        studio({"x": 1, "y": 2, "width": 0.3, "keypointlabels": ["café"]}),
        studio(STUDIO_BOX, {"rle": [1, 2], "brushlabels": ["café"]}),
        studio(RECTANGLE),
        {"c.json": coco(bbox=[300, 10, 20, 20])},
    ],
)
def test_an_object_without_a_box_is_not_background(tmp_path, files):
    dataset = read_dataset(build(tmp_path, files | {"b.xml": voc(name="b.jpg")}, ["a.jpg", "b.jpg"]))
    assert [photo.path.name for photo in dataset.photos] == ["b.jpg"]
    assert noted(dataset, "gives no box", "a.jpg") == 1


def test_an_ignored_region_is_ignored_for_every_label(tmp_path):
    files = labelme({"label": "__ignore__", "points": [[0, 0], [9, 9]]}, {"points": [[20, 10], [120, 60]]})
    dataset = read_dataset(build(tmp_path, files | {"b.xml": voc(label="tea")}, ["a.jpg", "b.jpg"]))
    photo = dataset.photos[0]
    assert dataset.labels == ["café", "tea"]
    assert (photo.labels, photo.ignored.tolist()) == (("café", "tea", "café"), [True, True, False])


def test_a_cvat_project_keeps_its_subsets(tmp_path):
    subsets = ["Train", "Validation", "default"]
    images = "".join(
        f'<image name="1.jpg" subset="{name}"><box label="{name}" xtl="1" ytl="1" xbr="9" ybr="9"/></image>'
        for name in subsets
    )
    files = {"annotations.xml": f"<annotations>{images}</annotations>"}
    photos = read_dataset(build(tmp_path, files, [f"images/{name}/1.jpg" for name in subsets])).photos
    assert [photo.labels[0] for photo in photos] == [photo.path.parent.name for photo in photos] == subsets
    assert [photo.split for photo in photos] == ["train", "val", None]


def test_other_coco_tasks_beside_the_instances(tmp_path):
    empty = json.loads(coco()) | {"annotations": []}
    files = {
        "instances_val.json": coco(),
        "captions_val.json": json.dumps(empty),
        "person_keypoints_val.json": listing(person="a.jpg"),
        "a_panoptic.json": json.dumps(empty | {"annotations": [{"image_id": 1, "segments_info": []}]}),
        "image_info.json": json.dumps({key: empty[key] for key in ("images", "categories")}),
    }
    dataset = read_dataset(build(tmp_path, files))
    assert objects(dataset) == [("café", BOX)]
    assert list(dataset.notes.values()) == [4]


def test_label_studio_annotators_predictions_and_pages(tmp_path):
    def annotation(label, **more):
        return {"result": [{"value": RECTANGLE | {"labels": [label]}}]} | more

    several = [annotation("new", created_at="2"), annotation("old", created_at="1")]
    pages = [{"result": [{"item_index": 1, "value": STUDIO_BOX}]}]
    tasks = [
        task(annotations=[*several, annotation("skipped", created_at="3", was_cancelled=True)]),
        task(image="b.jpg", annotations=[], predictions=[annotation("guess")]),
        task(image=["c.jpg", "d.jpg"], annotations=pages),
    ]
    dataset = read_dataset(build(tmp_path, {"c.json": json.dumps(tasks)}, [f"{name}.jpg" for name in "abcd"]))
    assert {photo.path.stem: photo.labels for photo in dataset.photos} == {
        "a": ("new",),
        "c": (),
        "d": ("café",),
    }
    assert noted(dataset, "disagree", "a.jpg") == 1
    with pytest.raises(ValueError, match=r"c\.json, entry 1: the task has several images"):
        read_dataset(build(tmp_path, {"c.json": json.dumps([task(STUDIO_BOX, image=["c.jpg", "d.jpg"])])}))


def test_rows_that_could_be_poses_or_polygons_are_named(tmp_path):
    dataset = read_dataset(build(tmp_path, {"a.txt": "0 0.5 0.4 0.6 0.5 0.4 0.6"}))
    assert objects(dataset) == [("0", [80, 40, 120, 60])]
    assert noted(dataset, "kpt_shape", "a.txt") == 1
    build(tmp_path, {"data.yaml": "nc: 1\nkpt_shape: [1, 2]"})
    assert objects(read_dataset(tmp_path)) == [("0", [40, 15, 160, 65])]


@given(
    st.sampled_from(sorted(SHAPES)),
    st.integers(0, 600),
    st.integers(0, 6),
    st.text('09-."[]{}e,', max_size=3),
)
def test_a_damaged_shape_is_read_or_refused_clearly(tmp_path_factory, case, start, length, noise):
    [(name, text)] = SHAPES[case][0].items()
    start %= len(text)
    root = build(tmp_path_factory.mktemp("damaged"), {name: text[:start] + noise + text[start + length :]})
    try:
        assert all(np.isfinite(photo.boxes).all() for photo in read_dataset(root).photos)
    except (ValueError, FileNotFoundError) as error:
        assert str(root) in str(error)


def test_a_project_with_only_a_count_of_classes(tmp_path):
    build(tmp_path, {"data.yaml": "val: images\nnc: 2", "labels/a.txt": YOLO_ROW})
    assert [(photo.labels, photo.split) for photo in read_dataset(tmp_path).photos] == [(("1",), "val")]
    assert read_dataset(build(tmp_path, {"classes.txt": "tea\ncafé"})).labels == ["café"]


def phone_photo(path, orientation=6):
    """Save a photo whose stored pixels are white in BOX, and return that box in the upright photo."""
    image = Image.new("L", (200, 100))
    image.paste(255, BOX)
    image.getexif()[274] = orientation
    image.save(path, exif=image.getexif())
    return list(ImageOps.exif_transpose(image).getbbox())


@pytest.mark.parametrize(
    ("info", "annotation", "box"),
    [
        ({"contributor": "Label Studio"}, {"bbox": [10, 20, 30, 40]}, [10, 20, 40, 60]),
        ({"contributor": "Label Studio"}, {"segmentation": [[20, 10, 120, 10, 120, 60]]}, [10, 20, 60, 120]),
        ({}, {"bbox": [40, 20, 50, 160]}, [40, 20, 90, 180]),
    ],
)
def test_upright_boxes_under_the_stored_size_are_not_turned(tmp_path, info, annotation, box):
    phone_photo(tmp_path / "a.png")
    text = json.dumps(json.loads(coco("a.png", **annotation)) | {"info": info})
    dataset = read_dataset(build(tmp_path, {"result.json": text}, []))
    assert (objects(dataset), dataset.notes) == ([("café", box)], {})


@pytest.mark.parametrize("orientation", [2, 3, 4])
def test_a_photo_without_evidence_follows_the_others(tmp_path, orientation):
    boxes = [phone_photo(tmp_path / "a.png"), phone_photo(tmp_path / "b.png", orientation)]
    build(tmp_path, {"a.xml": voc(size=(0, 0)), "b.xml": voc()}, [])
    assert objects(read_dataset(tmp_path)) == [("café", box) for box in boxes]


def test_a_frame_that_nothing_tells_is_named(tmp_path):
    phone_photo(tmp_path / "a.png")
    dataset = read_dataset(build(tmp_path, {"a.txt": YOLO_ROW}, []))
    assert objects(dataset) == [("1", [10, 20, 60, 120])]
    assert noted(dataset, "EXIF", "a.png") == 1
    build(tmp_path, {"classes.txt": "a\nb", "notes.json": '{"info": {"contributor": "Label Studio"}}'}, [])
    assert not noted(read_dataset(tmp_path), "EXIF")
