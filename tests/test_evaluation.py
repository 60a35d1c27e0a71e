import os
import shutil

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from gridbox import Detections, Predictor
from gridbox.model.media import images
from gridbox.train import Photo, evaluate
from gridbox.train.data.formats.coco import coco_dataset
from gridbox.train.evaluation.metrics import score


def photo(boxes, labels=None, ignored=None):
    ignored = np.zeros(len(boxes), bool) if ignored is None else np.array(ignored)
    return Photo(
        None, 1000, 1000, np.array(boxes, float).reshape(-1, 4), tuple(labels or "a" * len(boxes)), ignored
    )


def found(boxes, scores, labels=None):
    boxes = np.array(boxes).reshape(-1, 4)
    return Detections(boxes, np.array(scores), list(labels or "a" * len(boxes)), 1000, 1000, None, None, None)


def test_nothing_found():
    scores = score([photo([[0, 0, 9, 9]]), photo([])], [found([], [])] * 2)
    assert (scores.ap, scores.best_f1) == (0, 0)


@pytest.mark.parametrize("seed", range(4))
def test_agrees_with_pycocotools(seed):
    random, photos, guesses = np.random.default_rng(seed), [], []
    for count in random.integers(1, 9, 15):
        corners = random.uniform(0, 600, (count, 2))
        boxes = np.hstack(
            [corners, corners + random.uniform(0.1, 1, (count, 1)) * random.uniform(80, 300, (count, 2))]
        )
        photos.append(photo(boxes, random.choice(list("abc"), count).tolist(), random.random(count) < 0.2))
        near = np.tile(boxes, (3, 1)) + random.uniform(-4, 4, (3 * count, 4))
        guesses.append(
            found(
                near,
                np.sort(random.random(3 * count))[::-1].tolist(),
                random.choice(list("abc"), 3 * count).tolist(),
            )
        )

    truth = COCO()
    truth.dataset = coco_dataset(
        ("", (1000, 1000), zip(p.labels, p.boxes.tolist(), strict=True)) for p in photos
    )
    for annotation, crowd in zip(
        truth.dataset["annotations"], np.concatenate([p.ignored for p in photos]), strict=True
    ):
        annotation["iscrowd"] = int(crowd)
    truth.createIndex()
    ids = {category["name"]: category["id"] for category in truth.dataset["categories"]}
    results = [
        {"image_id": image, "category_id": ids[label], "bbox": [x0, y0, x1 - x0, y1 - y0], "score": value}
        for image, each in enumerate(guesses, start=1)
        for (x0, y0, x1, y1), label, value in zip(
            each.boxes.tolist(), each.labels, each.scores.tolist(), strict=True
        )
    ]
    reference = COCOeval(truth, truth.loadRes(results), "bbox")
    reference.evaluate(), reference.accumulate(), reference.summarize()
    scores = score(photos, guesses)
    assert [scores.ap, scores.ap50, scores.ap75, scores.recall] == pytest.approx(
        reference.stats[[0, 1, 2, 8]]
    )
    assert list(scores.size_ap.values()) == pytest.approx(reference.stats[3:6])
    assert 0.02 < scores.ap < 0.9

    expected = [
        (pairs["image_id"] - 1, value, partner > 0)
        for pairs in reference.evalImgs
        if pairs and pairs["aRng"] == reference.params.areaRng[0]
        for value, partner, is_ignored in zip(
            pairs["dtScores"], pairs["dtMatches"][0], pairs["dtIgnore"][0], strict=True
        )
        if not is_ignored
    ]
    ours = scores.matches.found
    assert sorted(zip(ours.photo, ours.score, ours.hit >= 0, strict=True)) == sorted(expected)


def test_every_object_in_a_crowded_photo_counts():
    boxes = [[x, y, x + 20, y + 20] for x in range(0, 600, 30) for y in range(0, 600, 30)]
    assert score([photo(boxes)], [found(boxes, [0.9] * 400)]).ap == pytest.approx(1)


def test_the_best_threshold_and_difficult_boxes():
    boxes = [[x, 0, x + 50, 50] for x in range(0, 500, 100)]
    scores = score(
        [photo(boxes[:4], ignored=[False, False, True, True])],
        [found([boxes[i] for i in (2, 0, 1, 4)], [0.9, 0.8, 0.6, 0.395])],
    )
    assert (scores.ap, scores.best_f1, scores.best_threshold) == (pytest.approx(1), 1, 0.5)


def test_a_model_with_other_labels_is_a_mistake(detector, scenes):
    with pytest.raises(ValueError, match="none of the model's"):
        evaluate(detector, scenes)


def test_each_photo_is_decoded_once(shapes_model, new_scenes, monkeypatch):
    decoded, decode = [], images._reduced
    monkeypatch.setattr(images, "_reduced", lambda *args, **more: decoded.append(1) or decode(*args, **more))
    assert evaluate(Predictor.from_pretrained(shapes_model), new_scenes).images == len(decoded) == 16


def test_a_failure_on_a_sound_photo_is_not_taken_for_damage(shapes_model, new_scenes, monkeypatch):
    def fail(*_):
        raise ValueError("the network broke")

    monkeypatch.setattr("gridbox.model.inference.pipeline.detect_photo", fail)
    with pytest.raises(ValueError, match="the network broke"):
        evaluate(Predictor.from_pretrained(shapes_model), new_scenes)


def test_a_damaged_photo_is_counted_and_the_rest_are_scored(shapes_model, new_scenes, tmp_path, cli):
    data = shutil.copytree(new_scenes, tmp_path / "data")
    os.truncate(data / "scene-1003.jpg", 2000)
    assert evaluate(Predictor.from_pretrained(shapes_model), data).images == 15
    assert "scene-1003.jpg" in cli("eval", data, "--model", shapes_model).err
    assert "scene-1003.jpg" in cli("inspect", data).out
