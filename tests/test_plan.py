from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from gridbox import Detector
from gridbox.train import Photo, Recipe
from gridbox.train.costs import Flops, measure_speed
from gridbox.train.finishing import finishing_seconds
from gridbox.train.learning.checkpoint import RunFolder
from gridbox.train.plan import make_plan
from gridbox.train.reading import Data

SECOND = 8e10  # FLOPs, on two cores


def test_the_plan_follows_boxes_and_budget(detector):
    def plan(side, seconds):
        photo = Photo(None, 100, 100, np.array([[0, 0, side, side]]), ("a",), np.zeros(1, bool))
        return make_plan(detector, [photo] * 300, Recipe(), seconds * SECOND)

    assert (plan(50, 60).size, plan(50, 60).fine_grid) == (320, False)
    assert (plan(3, 60).size > 320, plan(3, 60).fine_grid) == (True, True)
    assert plan(50, 20).views < plan(50, 60).views
    assert (plan(50, 15).cut.tune_trunk, plan(50, 60).cut.tune_trunk) == (False, True)
    assert (plan(7, 60).fine_grid, plan(7, 900).fine_grid) == (False, True)


def test_a_very_long_run_is_held_back_from_overfitting(detector):
    photos = [Photo(None, 100, 100, np.array([[0, 0, 50, 50]]), ("a",), np.zeros(1, bool))] * 300
    short, long = (make_plan(detector, photos, Recipe(), seconds * SECOND).schedule for seconds in (60, 900))
    assert short.dropout == 0 < long.dropout
    assert long.trunk_rate / long.full_rate < short.trunk_rate / short.full_rate / 2


def test_few_photos_of_each_label_lower_the_trunks_rate(detector):
    def rate(labels):
        box = np.array([[0, 0, 50, 50]])
        photos = [Photo(None, 100, 100, box, (str(n % labels),), np.zeros(1, bool)) for n in range(300)]
        return make_plan(detector, photos, Recipe(), 60 * SECOND).schedule.trunk_rate

    assert rate(1) == rate(5) == 2 * rate(20)


def test_only_a_trained_neck_takes_small_steps(detector):
    photos = [Photo(None, 100, 100, np.array([[0, 0, 50, 50]]), ("a",), np.zeros(1, bool))] * 300
    neckless = Detector(detector.config.replace(neck_width=0))
    trained, new = (make_plan(base, photos, Recipe(), 15 * SECOND).schedule for base in (detector, neckless))
    assert (trained.rate < new.rate, trained.keep_kernels, new.keep_kernels) == (True, True, False)


def test_dropout_and_label_smoothing_are_set_apart(detector):
    photos = [Photo(None, 100, 100, np.array([[0, 0, 50, 50]]), ("a",), np.zeros(1, bool))] * 300
    schedule = make_plan(detector, photos, Recipe(dropout=0.3), 60 * SECOND).schedule
    assert (schedule.dropout, schedule.label_smoothing) == (0.3, 0)


def test_the_default_run_on_drafts_is_longer(detector):
    def plan(model_labelled):
        photo = Photo(
            None, 100, 100, np.array([[0, 0, 7, 7]]), ("a",), np.zeros(1, bool), None, model_labelled
        )
        return make_plan(detector, [photo] * 300, Recipe(size=320))

    real, drafts = plan(False), plan(True)
    assert drafts.schedule.steps * drafts.schedule.batch > 2 * real.schedule.steps * real.schedule.batch


def photos_of(count, width, height, side, label="a"):
    return [Photo(None, width, height, np.array([[0, 0, side, side]]), (label,), np.zeros(1, bool))] * count


def test_a_few_photos_get_as_much_work_as_two_hundred(detector):
    few, many = (make_plan(detector, photos_of(n, 100, 100, 50), Recipe()).schedule for n in (12, 200))
    assert few.steps * few.batch >= many.steps * many.batch > 1000


@pytest.mark.parametrize(
    ("photos", "tile"),
    [
        (photos_of(50, 640, 480, 12), None),  # a whole view shows all of its pixels
        (photos_of(50, 4000, 3000, 400), None),
        (photos_of(50, 4000, 3000, 400) + photos_of(3, 4000, 3000, 30), None),
        (photos_of(50, 1920, 1080, 32), 576),
        (photos_of(50, 4000, 3000, 64), 1152),
        (photos_of(50, 4000, 3000, 8), 320),
        (photos_of(30, 4000, 3000, 64) + photos_of(20, 400, 300, 7), 1152),
        (photos_of(50, 4000, 3000, 900) + photos_of(5, 4000, 3000, 32, "rare"), 576),
    ],
)
def test_crops_are_for_boxes_that_a_whole_view_loses(detector, photos, tile):
    assert make_plan(detector, photos, Recipe()).tile == tile
    assert make_plan(detector, photos, Recipe(tile=0)).tile is None
    assert make_plan(detector, photos, Recipe(tile=500)).tile == 500


def test_time_is_kept_back_for_scoring_each_tile(detector):
    def kept_back(model):
        data = Data(None, [], photos_of(20, 4000, 3000, 30))
        plan = make_plan(detector, data.held, Recipe())
        run = SimpleNamespace(trainer=SimpleNamespace(detector=model), data=data, plan=plan)
        return finishing_seconds(run, 60, SECOND)

    assert kept_back(Detector(detector.config.replace(tile=400), detector.trunk)) > 5 * kept_back(detector)


def test_the_counted_flops_are_the_networks(detector):
    flops, size = Flops.of(detector), detector.config.preprocessing.size
    with FlopCounterMode(display=False) as counter:
        detector(torch.zeros(1, 3, size, size))
    assert (flops.trunk + flops.neck) * size**2 == pytest.approx(counter.get_total_flops(), rel=0.05)
    assert flops.neck < flops.fine_neck < flops.upper_stages


def test_measuring_leaves_the_random_generator_alone(detector):
    state = torch.get_rng_state()
    with torch.no_grad():
        assert measure_speed(torch.device("cpu")) > 0 < Flops.of(detector).trunk
    assert torch.equal(state, torch.get_rng_state())


def test_a_resumed_run_is_planned_for_the_speed_that_it_began_with(tmp_path):
    first = RunFolder(tmp_path, overwrite=False)
    assert first.planned_speed(100) == 100
    first.checkpoint({})
    assert RunFolder(tmp_path, overwrite=False).planned_speed(50) == 100
