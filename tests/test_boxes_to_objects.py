"""The NumPy half of detection: transforms, NMS and tiles."""

import numpy as np
import pytest
import torch
import torchvision.ops
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from gridbox import Predictor
from gridbox.model.geometry import iou
from gridbox.model.inference import nms as suppression
from gridbox.model.inference.nms import Candidates, candidates, nms
from gridbox.model.inference.tiles import merge_tiles, tile_windows
from gridbox.model.inference.transform import Transform
from gridbox.train.scenes import draw_scene

SEEDS = st.integers(0, 2**31)


def random_boxes(random, count, largest=0.5):
    corners = random.random((count, 2))
    return np.hstack([corners, corners + random.uniform(0.01, largest, (count, 2))]).astype(np.float32)


@given(SEEDS)
def test_iou_is_torchvisions_on_arrays_and_tensors(seed):
    boxes = random_boxes(np.random.default_rng(seed), 20)
    tensors = torch.from_numpy(boxes)
    wanted = torchvision.ops.box_iou(tensors, tensors).numpy()
    assert iou(boxes.T[:, :, None], boxes.T) == pytest.approx(wanted, abs=1e-5)
    assert iou(tensors[:, None].unbind(2), tensors.unbind(1)).numpy() == pytest.approx(wanted, abs=1e-5)


@given(
    SEEDS,
    st.integers(0, 300),
    st.sampled_from([0, 0.1, 0.5, 0.9, 1]),
    st.booleans(),
    st.sampled_from([0.05, 0.8]),
)
def test_nms_is_torchvisions(seed, cells, overlap, across_labels, largest):
    random = np.random.default_rng(seed)
    scores = (random.permutation(cells * 3) / (cells * 3 + 1)).reshape(cells, 3).astype(np.float32)
    found = candidates(random_boxes(random, cells, largest), scores, 0.3)
    boxes, scores, classes = map(torch.from_numpy, found)
    wanted = torchvision.ops.batched_nms(
        boxes.double(), scores.double(), classes * (not across_labels), overlap
    )
    assert nms(found, overlap, across_labels).tolist() == wanted.tolist()


def test_overlaps_are_worked_out_once_however_many_labels_share_the_boxes(monkeypatch):
    random, pairs = np.random.default_rng(0), []
    monkeypatch.setattr(suppression, "iou", lambda *boxes: pairs.append(iou(*boxes)) or pairs[-1])
    found = candidates(random_boxes(random, 100), random.random((100, 2000)), threshold=0)
    assert len(nms(found, 0.5, across_labels=False)) > 100_000
    assert sum(each.size for each in pairs) <= 100**2


@given(SEEDS, st.booleans())
def test_a_transform_moves_pixels_and_boxes_alike(seed, mirrored):
    random = np.random.default_rng(seed)
    window = (*random.uniform(-0.2, 0.25, 2), *random.uniform(0.75, 1.2, 2))
    transform, box = Transform(100, window, mirrored), np.array([[0.3, 0.4, 0.5, 0.7]])
    image = Image.new("RGB", (300, 200))
    image.paste("white", (90, 80, 150, 140))
    white = Image.fromarray(transform.pixels(image)[..., 0] > 128).getbbox()
    assert white == pytest.approx(100 * transform.to_square(box)[0], abs=1.5)
    assert transform.to_photo(transform.to_square(box)) == pytest.approx(box)


@given(st.integers(1, 3000), st.integers(1, 3000), st.integers(200, 1000))
def test_tiles_cover_the_photo(width, height, tile):
    covered = np.zeros((height, width), bool)
    for window in tile_windows(width, height, tile):
        x0, y0, x1, y1 = np.multiply(window, [width, height] * 2).round().astype(int)
        assert 0 <= x0 < x1 <= min(width, x0 + tile)
        assert 0 <= y0 < y1 <= min(height, y0 + tile)
        covered[y0:y1, x0:x1] = True
    assert covered.all() == (max(width, height) > tile)


@given(SEEDS, st.sampled_from([10, 48, 50, 52, 90, 190, 400]))
def test_an_object_of_any_size_is_whole_wherever_the_borders_fall(seed, side):
    corner = np.random.default_rng(seed).uniform(0, 800 - side, 2)
    box = np.array([[*corner, *(corner + side)]]) / 800
    tiles = [Transform(100, window) for window in tile_windows(800, 800, 200)]  # they share 50 px
    merged = merge_tiles(tiles, [candidates(tile.to_square(box), np.ones((1, 1)), 0.5) for tile in tiles])
    assert len(merged.boxes) > 0
    assert merged.boxes == pytest.approx(box.repeat(len(merged.boxes), axis=0), abs=1e-5)


def test_a_piece_that_nothing_continues_is_dropped():
    tiles = [Transform(100, window) for window in ((0, 0, 0.6, 1), (0.4, 0, 1, 1))]
    boxes = [[[0, 0.2, 0.4, 1.0], [0.5, 0.2, 1.0, 0.4]], [[0, 0.7, 0.5, 0.9]]]
    found = [Candidates(np.array(each), np.ones(len(each)), np.zeros(len(each), int)) for each in boxes]
    assert merge_tiles(tiles, found).boxes == pytest.approx(np.array([[0, 0.2, 0.24, 1.0]]))


def test_tiles_find_each_small_object_once(shapes_model):
    large, wanted = Image.new("RGB", (3000, 2000), (70, 70, 70)), []
    for seed, corner in enumerate([(100, 50), (1300, 900), (2450, 1600)], start=2000):
        scene, objects = draw_scene(seed)
        large.paste(scene, corner)
        wanted += [np.add(box, corner * 2) for _, box in objects]
    model = Predictor.from_pretrained(shapes_model)
    whole, tiled = (model.detect(large, tile=tile, across_labels=True) for tile in (None, 400))
    hits = [
        (iou(found.boxes.T[:, :, None], np.array(wanted).T) > 0.5).sum(axis=0) for found in (whole, tiled)
    ]
    assert hits[0].sum() < len(wanted) / 2
    assert hits[1].tolist() == [1] * len(wanted)
