"""Large and wide photos: the tiles that a model chooses, the crops that it learns from, and the whole way."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from gridbox import Predictor
from gridbox.model.config import Config
from gridbox.model.geometry import iou
from gridbox.model.inference.levels import TiledPhoto, tile_sides, tilings
from gridbox.model.inference.nms import Candidates, candidates, concatenated, nms
from gridbox.model.inference.tiles import MAX_TILES, tile_windows
from gridbox.model.inference.transform import Transform
from gridbox.model.network.export import export_onnx
from gridbox.train import Photo, evaluate, fit, read_dataset
from gridbox.train.data.formats.coco import coco_dataset
from gridbox.train.features import cache, crops
from gridbox.train.scale import with_scale
from gridbox.train.scenes import draw_scene

PLAIN, TILED = Config(), Config(tile=400, photo_sides=(1600, 2000))
FOR_WIDE = Config(aspects=(5, 5.4))


@pytest.mark.parametrize(
    ("config", "size", "tile", "wanted"),
    [
        *[(PLAIN, size, None, [[]]) for size in ((1920, 1080), (2000, 1000), (1080, 2520), (60, 3))],
        (PLAIN, (2000, 375), None, [[500]]),
        (PLAIN, (375, 2000), None, [[500]]),
        (PLAIN, (2000, 375), 0, [[]]),
        (FOR_WIDE, (2000, 375), None, [[]]),
        (FOR_WIDE, (8000, 375), None, [[2025]]),
        (FOR_WIDE, (375, 2000), None, [[500]]),
        (TILED, (1920, 1080), None, [[400]]),
        (TILED, (1920, 1080), 0, [[]]),
        (TILED, (1920, 1080), 640, [[640]]),
        (TILED, (4000, 3000), None, [[1600, 400], [800]]),
        (TILED, (400, 300), None, [[], [200]]),
    ],
)
def test_which_tiles_a_photo_gets(config, size, tile, wanted):
    assert tilings(config, *size, tile) == wanted


@given(st.floats(0, 8), st.floats(0, 1), st.sampled_from([PLAIN, Config(tile=64)]))
def test_the_models_own_tiles_stay_within_the_limit(digits, share, config):
    width, height = round(10 ** (digits * share)), round(10 ** (digits * (1 - share)))
    assert all(len(tile_windows(width, height, s)) <= MAX_TILES for s in tile_sides(config, width, height))


def seen_by(config, size, boxes, score, tile=None):
    """Detect with a model that gives each of these pixel boxes a `score` by its share of the view."""

    def look(view):
        square = view.to_square(np.divide(boxes, size * 2))
        scores = [[score(side)] for side in (square[:, 2:] - square[:, :2]).max(axis=1)]
        return candidates(square, np.array(scores), 0.05)

    found = TiledPhoto(config, size, look).objects(look(Transform(320)), tile)
    found = found.take(found.scores >= config.threshold)
    found = found.take(nms(found, 0.5, across_labels=False))
    return found._replace(boxes=found.boxes * (size * 2))


@given(st.integers(0, 2**31), st.sampled_from([30, 99, 101, 300, 900, 2500]))
def test_an_object_of_any_size_is_found_once(seed, side):
    corner = np.random.default_rng(seed).uniform(0, 3000 - side, 2)
    boxes = np.array([[*corner, *(corner + side)], [3900, 100, 3930, 130]])
    found = seen_by(Config(tile=400), (4000, 3000), boxes, lambda share: 0.8 * (0.05 < share < 0.9))
    assert found.boxes[found.boxes[:, 0].argsort()] == pytest.approx(boxes, abs=0.1)


@pytest.mark.parametrize("side", [32, 64], ids=["more ground", "more pixels"])
def test_a_larger_photo_is_seen_at_the_scale_of_training(side):
    found = seen_by(TILED, (4000, 3000), [[50, 50, 50 + side, 50 + side]], lambda s: 0.9 - 5 * abs(s - 0.08))
    assert found.scores == pytest.approx([0.9])


@pytest.mark.parametrize(("cars", "count"), [(3, 3), (0, 1)])
def test_asked_for_tiles_are_doubted_only_if_the_whole_view_sees_their_objects(cars, count):
    boxes = [[100 * n + 10, 10, 100 * n + 70, 70] for n in range(cars)]
    boxes.append([900, 500, 916, 516])
    found = seen_by(PLAIN, (1920, 1080), boxes, lambda s: 0.7 if s > 0.03 else 0.45 * (s > 0.02), tile=640)
    assert len(found.scores) == count


def test_asked_for_tiles_tighten_what_the_whole_view_sees_loosely():
    true, loose = np.array([[100, 100, 130, 180]]) / 1200, np.array([[90, 95, 140, 185]]) / 1200
    whole = Candidates(loose, np.array([0.6]), np.array([0]))
    photo = TiledPhoto(
        PLAIN, (1200, 1200), lambda tile: candidates(tile.to_square(true), np.array([[0.6]]), 0.05)
    )
    found = photo.objects(whole, 400)
    found = found.take(nms(found, 0.5, across_labels=False))
    assert found.boxes == pytest.approx(true, abs=1e-5)
    assert found.scores == pytest.approx([0.6])


def test_a_part_of_a_better_box_is_no_object():
    def box(corners, score, label=0):
        return Candidates(np.array([corners]), np.array([score]), np.array([label]))

    def look(tile):
        parts = concatenated(
            [
                box([0.1, 0.1, 0.2, 0.2], 0.5),
                box([0.2, 0.2, 0.3, 0.3], 0.5, label=1),
                box([0, 0, 0.9, 0.9], 0.6, label=1),
            ]
        )
        return parts if tile.window[:2] == (0, 0) else parts.take(np.zeros(0, int))

    found = TiledPhoto(Config(tile=400), (800, 800), look).objects(box([0, 0, 0.5, 0.5], 0.8), None)
    assert (found.scores.tolist(), found.classes.tolist()) == ([0.8, 0.5], [0, 1])


def test_a_wide_photo_keeps_its_objects(detector, astronaut):
    wide, person = Image.new("RGB", (5 * 384, 384)), Image.open(astronaut).resize((384, 384))
    for place in range(5):
        wide.paste(person, (384 * place, 0))
    found = detector.detect(wide)
    centers = found[found.labels == "person"].boxes[:, ::2].mean(axis=1)
    assert sorted(centers // 384) == [0, 1, 2, 3, 4]


def test_a_model_knows_the_shapes_that_it_was_trained_on():
    photos = [Photo.without_boxes(None, *size) for size in [(2000, 400)] * 19 + [(400, 2000)]]
    config = with_scale(PLAIN, photos, None)
    assert (tile_sides(config, 2000, 400), tile_sides(config, 400, 2000)) == ([], [533])
    assert config.signature == with_scale(PLAIN, photos, 400).signature == PLAIN.signature


@pytest.fixture(scope="module")
def lone_box(tmp_path_factory):
    path, image = tmp_path_factory.mktemp("lone") / "photo.png", Image.new("RGB", (2000, 1500))
    image.paste("white", (1500, 20, 1540, 50))
    image.save(path)
    return Photo(path, *image.size, np.array([[1500.0, 20, 1540, 50]]), ("a",), np.zeros(1, bool))


def test_most_crops_show_a_rare_object_under_its_box(lone_box):
    views = crops.views_of(lone_box, TILED, range(30))
    image, shown = views[0].load_photo(), 0
    for view in views:
        for box in view.boxes()[0]:
            white = Image.fromarray(view.pixels(image).mean(axis=2) > 100).getbbox()
            assert white == pytest.approx(320 * box, abs=1.5)
            shown += 1
    assert 15 < shown < 30


def test_a_crop_that_moves_has_another_place_in_the_cache(lone_box):
    moved = replace(lone_box, boxes=lone_box.boxes - [900, 0, 900, 0])
    for config, count in ((TILED, 2), (PLAIN, 1)):
        assert len({crops.views_of(photo, config, [0])[0].name for photo in (lone_box, moved)}) == count


def test_the_cache_counts_and_clears_crops(lone_box, own_cache):
    with cache.hold("0" * 32) as folder:
        (folder / f"{crops.views_of(lone_box, TILED, [0])[0].name}.features").write_bytes(b"abc")
    assert (cache.clear_cache(), folder.exists()) == (3, False)


def test_int8_is_measured_on_crops_from_one_decoding(lone_box, monkeypatch):
    loads, load = [], crops.load_image
    monkeypatch.setattr(crops, "load_image", lambda path: loads.append(path) or load(path))
    squares = crops.sample_pixels([lone_box], TILED, 6, workers=1)
    assert (len(loads), len(squares)) == (1, 6)
    assert (squares[0] > 200).mean() > 0.002  # ten times its share of the whole view


def write_fields(folder, seeds):
    """Write photos of 1200 x 600 with shapes of 14 to 34 px."""
    folder.mkdir()
    entries = []
    for seed in seeds:
        image, objects = Image.new("RGB", (1200, 600), (70, 70, 70)), []
        for place, corner in enumerate([(30, 40), (260, 420), (560, 230), (1080, 500)]):
            scene, shapes = draw_scene(4 * seed + place, 100, 75)
            image.paste(scene, corner)
            objects += [("shape", np.add(box, corner * 2).tolist()) for _, box in shapes]
        image.save(folder / f"{seed}.jpg", quality=90)
        entries.append((f"{seed}.jpg", image.size, objects))
    (folder / "labels.json").write_text(json.dumps(coco_dataset(entries)))
    return folder


def test_small_objects_in_large_photos_need_no_option(tmp_path, cli):
    data, new = write_fields(tmp_path / "data", range(4)), write_fields(tmp_path / "new", [50, 51])
    model = fit(data, tmp_path / "model", views=12, steps=40, batch=4, tune_trunk=False)
    assert model.config.tile == 352
    assert "crops of about 352 px" in (tmp_path / "model/README.md").read_text("utf-8")
    saved, photo = Predictor.from_pretrained(tmp_path / "model"), read_dataset(new).photos[0]
    assert evaluate(saved, new).ap50 > 0.65 > 0.3 > evaluate(saved, new, tile=0).ap50

    export_onnx(model, tmp_path / "model.onnx")
    assert Predictor.from_pretrained(tmp_path / "model.onnx").config.photo_sides == (1200, 1200)
    counts = []
    for options in ([], ["--no-tile"]):
        [line] = cli("detect", photo.path, "--model", tmp_path / "model.onnx", *options).lines
        boxes = np.reshape([each["box"] for each in line["detections"]], (-1, 4))
        counts.append((iou(boxes.T[:, :, None], photo.boxes.T) > 0.5).sum())
    assert counts[0] == pytest.approx(len(photo.boxes), rel=0.25)
    assert counts[1] < counts[0] / 2
