"""Ids and crossings: on boxes that we make up, and then on a video."""

import csv
import json
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from test_video import write_clip

from gridbox import Detections, Predictor
from gridbox.model.inference.crossings import Line, LineCounter
from gridbox.model.inference.tracking import Tracker
from gridbox.model.media.video import read_frames

DOWN = Line(300, 0, 300, 400)


def thing(x, y=200, label="person", score=0.5, size=(40, 100)):
    return [x - size[0] / 2, y - size[1] / 2, x + size[0] / 2, y + size[1] / 2], score, label


def found(things, ids=None):
    boxes, scores, labels = (
        zip(*sorted(things, key=lambda each: -each[1]), strict=True) if things else [()] * 3
    )
    boxes = np.array(boxes, np.float32).reshape(-1, 4)
    return Detections(boxes, np.array(scores), list(labels), 600, 400, None, None, None, ids=ids)


def tracked(frames, rate=10, threshold=0.35):
    """Return each id's label, and the last tally. A frame that is None was dropped."""
    tracker, counter, labels = Tracker(threshold), LineCounter(DOWN), {}
    for number, things in enumerate(frames):
        if things is not None:
            objects = tracker.update(found(things), number / rate)
            tally = counter.update(objects, tracker.ids.values())
            assert len(set(objects.ids)) == len(objects)
            for id, label in zip(objects.ids.tolist(), objects.labels, strict=True):
                assert labels.setdefault(id, label) == label
    return labels, tally.by_label


def counted(points, line=DOWN):
    counter = LineCounter(line)
    return [counter.update(found([thing(*point)], np.array([1])), [1]) for point in points][-1].total


def test_an_empty_video_has_no_ids():
    assert tracked([[], []]) == ({}, {})


@pytest.mark.parametrize("threshold", [0.05, 0.35, 0.9])
def test_nine_people_are_nine_at_any_models_threshold(threshold):
    places = [(x, y) for x in (0, 90, 180) for y in (60, 200, 340)]
    frames = [[thing(x + 8 * n, y, score=threshold) for x, y in places] for n in range(45)]
    labels, crossings = tracked(frames, threshold=threshold)
    assert (sorted(labels), crossings) == (list(range(1, 10)), {"person": {"in": 9, "out": 0}})


def test_weak_boxes_continue_a_track_but_start_none():
    frames = [[thing(260 + 4 * n, score=0.5 if n < 3 else 0.15), thing(50, score=0.15)] for n in range(20)]
    assert tracked(frames) == ({1: "person"}, {"person": {"in": 1, "out": 0}})


def test_a_track_that_stays_weak_is_hidden_until_it_is_sure_again():
    tracker, scores = Tracker(0.35), [0.5] * 3 + [0.15] * 50 + [0.5]
    ids = [
        tracker.update(found([thing(100, score=score)]), n / 10).ids.tolist()
        for n, score in enumerate(scores)
    ]
    assert ids[1:22] == [[1]] * 21
    assert ids[23:] == [[]] * 30 + [[1]]


@pytest.mark.parametrize("rate", [5, 30, 120])
@pytest.mark.parametrize("gap", [None, []], ids=["dropped", "hidden"])
def test_a_walker_keeps_its_id_across_missing_frames(rate, gap):
    frames = [gap if 1.5 < n / rate < 2.7 else [thing(100 + 100 * n / rate)] for n in range(4 * rate)]
    assert tracked(frames, rate) == ({1: "person"}, {"person": {"in": 1, "out": 0}})


def test_after_a_long_break_nobody_is_taken_for_somebody_else():
    frames = [[thing(285)]] * 10 + [None] * 600 + [[thing(315)]] * 10
    assert tracked(frames) == ({1: "person", 2: "person"}, {})


def test_a_time_lapse_is_tracked():
    frames = [[thing(250 + 10 * n)] for n in range(10)]
    assert tracked(frames, rate=0.1) == ({1: "person"}, {"person": {"in": 1, "out": 0}})


def test_labels_that_pass_each_other_keep_their_ids_and_counts():
    frames = [[thing(200 + 5 * n), thing(400 - 5 * n, label="dog", score=0.4)] for n in range(40)]
    crossings = {"person": {"in": 1, "out": 0}, "dog": {"in": 0, "out": 1}}
    assert tracked(frames) == ({1: "person", 2: "dog"}, crossings)


def test_a_car_that_might_be_a_bus_is_counted_once():
    frames = [
        [thing(200 + 5 * n, label="car"), thing(201 + 5 * n, label="bus", score=0.4 + 0.2 * (n // 5 % 2))]
        for n in range(40)
    ]
    assert tracked(frames) == ({1: "car"}, {"car": {"in": 1, "out": 0}})


def test_an_endless_stream_is_forgotten_as_it_goes():
    tracker, counter = Tracker(0.35), LineCounter(DOWN)
    for number in range(300):
        objects = tracker.update(found([thing(100, label=str(number // 3))]), number / 2)
        counter.update(objects, tracker.ids.values())
    assert objects.ids.tolist() == [100]
    assert max(map(len, (tracker.by_label, tracker.ids, tracker.last_sure, counter.paths))) <= 3


@pytest.mark.parametrize(
    ("points", "crossings"),
    [
        ([(200,), (400,)], (1, 0)),
        ([(400,), (300,), (200,), (400,), (200,)], (1, 2)),
        ([(200,), *[(292,), (308,)] * 20, (400,)], (1, 0)),
        ([(200,), *[(292,), (308,)] * 20, (200,)], (0, 0)),
        ([(298,), (302,), (298,), (400,)], (0, 0)),  # first seen on the line
        ([(200, 450), (400, 450)], (0, 0)),
        ([(200, 200), (200, 450), (400, 450), (400, 200), (200, 200)], (0, 1)),  # round the end, and back
        ([(200, 300), (600, 500)], (1, 0)),
    ],
)
def test_crossings(points, crossings):
    assert tuple(counted(points).values()) == crossings


def test_in_is_up_for_a_line_drawn_rightwards():
    assert counted([(100, 300), (100, 100)], Line(0, 200, 600, 200)) == {"in": 1, "out": 0}


@given(st.lists(st.tuples(st.floats(250, 350), st.floats(1, 399)), max_size=12))
def test_any_walk_across_nets_one_crossing_and_a_reversed_line_swaps_them(between):
    points = [(100, 200), *between, (500, 200)]
    counts = counted(points)
    assert counts["in"] - counts["out"] == 1
    assert counted(points, Line(300, 400, 300, 0)) == {"in": counts["out"], "out": counts["in"]}


def test_a_line_is_four_numbers_in_any_form():
    assert Line.of(" 300, 0,300,400") == Line.of([(300, 0), (300, 400)]) == Line.of(np.array(DOWN)) == DOWN


@pytest.fixture(scope="module")
def clips(tmp_path_factory, cat, astronaut):
    """A person walks right and a cat left; then the same, backwards."""
    folder, images = tmp_path_factory.mktemp("clips"), []
    for step in range(12):
        images.append(Image.new("RGB", (400, 400), "gray"))
        images[-1].paste(Image.open(astronaut).resize((190, 190)), (18 * step, 0))
        images[-1].paste(Image.open(cat).resize((220, 190)), (190 - 18 * step, 210))
    for name, frames in (("there.mp4", images), ("back.mp4", images[::-1])):
        write_clip(folder / name, frames, ticks=range(0, 48, 4))
    return [folder / "there.mp4", folder / "back.mp4"]


def test_each_video_is_counted_apart_in_every_format(cli, clips, tmp_path):
    formats = [f"--format={name}" for name in ("image", "json", "csv", "mot")]
    ran = cli("detect", *clips, "--labels=person,cat", "--line=200,0,200,400", "--out", tmp_path, *formats)
    there, back = ran.lines[:12], ran.lines[12:]
    inward, outward = {"in": 1, "out": 0}, {"in": 0, "out": 1}
    assert there[-1]["crossings_by_label"] == {"person": inward, "cat": outward}
    assert back[-1]["crossings_by_label"] == {"person": outward, "cat": inward}
    assert [each["crossings"] for each in (back[0], back[-1])] == [{"in": 0, "out": 0}, {"in": 1, "out": 1}]
    assert "person: 1 in, 0 out" in ran.err

    written = json.loads((tmp_path / "detections.json").read_text())
    assert [frame | {"image": ""} for frame in written] == [frame | {"image": ""} for frame in ran.lines]
    rows = list(csv.DictReader((tmp_path / "detections.csv").read_text("utf-8-sig").splitlines()))
    crossed = {(row["filename"][-8:], row["class"], row["crossed"]) for row in rows if row["crossed"]}
    assert len(crossed) == 4
    assert ("back.mp4", "cat", "in") in crossed
    assert [rows[-1][key] for key in ("frame", "time", "in", "out")] == ["11", "1.76", "1", "1"]
    for clip, frames in zip(clips, (there, back), strict=True):
        mot = np.loadtxt(tmp_path / f"mot/{clip.stem}.txt", delimiter=",")
        mot[:, 4:6] += mot[:, 2:4]
        wanted = [[at["frame"] + 1, it["id"], *it["box"]] for at in frames for it in at["detections"]]
        np.testing.assert_allclose(mot[:, :6], wanted, atol=0.011)
        assert mot[:, 1].min() == 1
    assert min(next(read_frames(tmp_path / "there.mp4")).image.getpixel((200, 204))) > 200  # the white line


def test_python_gives_what_the_command_prints(cli, clips, detector):
    printed = cli("detect", clips[0], "--line=200,0,200,400").lines
    frames = list(Predictor.from_pretrained().detect_video(clips[0], line=(200, 0, 200, 400)))
    assert [frame.to_dict() for frame in frames] == printed
    *_, last = detector.detect_video(clips[0], line=(200, 0, 200, 400))
    assert last.crossings_by_label["cat"] == frames[-1].crossings_by_label["cat"] == {"in": 0, "out": 1}
    cats = last[last.labels == "cat"]
    assert (cats.frame, cats.ids.tolist()) == (11, last.ids[last.labels == "cat"].tolist())
    assert cats.to_supervision().tracker_id.tolist() == [row["id"] for row in cats.to_records()]
    assert cats.to_records()[0].keys() >= {"frame", "time", "crossed"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1,2,3", "x0,y0,x1,y1"),
        ("", "x0,y0,x1,y1"),
        ("0.5,0,0.5,1", "in pixels"),
        ("nan,0,5,100", "in pixels"),
        ("900,0,900,400", "outside the video's 400 x 400"),
        ("380,500,500,380", "outside"),
    ],
)
def test_a_line_that_could_count_nothing_is_refused(cli, clips, line, message):
    ran = cli("detect", clips[0], f"--line={line}")
    assert (ran.code, ran.out, message in ran.err) == (1, "", True)


def test_options_that_need_a_video_say_so(cli, cat, clips, tmp_path):
    assert "need a video" in cli("detect", cat, "--track").err
    assert "videos only" in cli("detect", cat, "--out", tmp_path, "--format=mot").err
    assert "image, json, csv, mot" in cli("detect", clips[0], "--out", tmp_path, "--format=yolo").err


def test_the_missing_extra_is_named(cli, clips, monkeypatch):
    monkeypatch.setitem(sys.modules, "trackers", None)
    assert "the `track` extra" in cli("detect", clips[0], "--track").err
