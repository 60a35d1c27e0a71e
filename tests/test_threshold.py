from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gridbox.train import Photo, read_dataset
from gridbox.train.threshold import ENOUGH_PHOTOS, Tally, stand_ins


def test_no_objects_give_no_threshold():
    assert Tally(0, [0.9]).threshold() is None


@pytest.mark.parametrize(
    ("objects", "scores", "threshold"),
    [(1, [], 0.05), (1, [0.8], 0.4), (20, [0.9] * 20 + [0.1] * 50, 0.5), (4, [1.0] * 50, 0.95)],
)
def test_the_threshold_lies_midway_between_objects_and_background(objects, scores, threshold):
    assert Tally(objects, scores).threshold() == threshold


@given(st.integers(0, 2**31), st.integers(100, 500))
def test_the_threshold_counts_right_where_scores_overlap(seed, objects):
    random = np.random.default_rng(seed)
    scores = np.concatenate([random.beta(5, 4, objects), random.beta(2, 8, 3 * objects)])
    assert (scores >= Tally(objects, scores.tolist()).threshold()).sum() == pytest.approx(objects, rel=0.1)


def test_nothing_counts_in_an_ignored_region():
    boxes = np.array([[0, 0, 10, 10], [50, 50, 100, 100], [60, 60, 70, 70.0]])
    photo = Photo(None, 100, 100, boxes, ("a",) * 3, np.array([False, True, False]))
    tally = Tally()
    tally.add(photo, boxes, np.array([0.9, 0.8, 0.7]))
    assert tally == Tally(1, [0.9])


def test_training_photos_make_up_for_too_few_validation_photos_and_drafts_come_last(scenes):
    photos = read_dataset(scenes).photos
    drafts = [replace(photo, model_labelled=True) for photo in photos[10:]]
    assert stand_ins(photos, photos[:ENOUGH_PHOTOS]) == []
    chosen = stand_ins(drafts + photos[2:10], photos[:2])
    assert (len(chosen), set(chosen[:8])) == (ENOUGH_PHOTOS - 2, set(photos[2:10]))
