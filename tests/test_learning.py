"""The parts of a training step, each alone."""

import copy
import itertools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torch.testing import assert_close

from gridbox.model import BoxCodec, grid_anchors
from gridbox.train import Photo, Recipe, read_dataset
from gridbox.train.features.batches import Batch
from gridbox.train.features.cut import Cut
from gridbox.train.features.extraction import cached_views
from gridbox.train.features.views import View
from gridbox.train.learning.distributed import World
from gridbox.train.learning.loop import Trainer
from gridbox.train.learning.loss import DetectionLoss, Predictions
from gridbox.train.learning.matcher import Matcher, assign_center, assign_quality, nearby_cells
from gridbox.train.learning.optimizer import MOMENTUM, Muon, orthogonalized
from gridbox.train.learning.start import new_config, starting_detector
from gridbox.train.plan import make_plan
from gridbox.train.progress import silent


def start_from(base, photos, labels, fine_grid=False, size=352):
    config = new_config(base.config, labels, {}, size, fine_grid, Recipe())
    return starting_detector(copy.deepcopy(base), config, photos, Recipe())


@pytest.mark.parametrize(
    ("resumed_at", "deadline", "steps"), [(0, 10, 10), (0.5, 4, 4), (0, -5, 1), (0, 1000, 12)]
)
def test_the_clock_or_the_schedule_ends_a_run(detector, scenes, resumed_at, deadline, steps):
    data = read_dataset(scenes)
    model = start_from(detector, data.photos, data.labels, size=64)
    schedule = make_plan(detector, data.photos, Recipe(steps=12, batch=2)).schedule
    trainer = Trainer(model, Cut(), schedule, Recipe(), World(torch.device("cpu")))
    trainer.fraction = resumed_at
    with cached_views(model, Cut(), data.photos[:4], 1, silent) as views:
        fractions = [trainer.fraction for _ in trainer.run(views, deadline, clock=itertools.count().__next__)]
    assert fractions == pytest.approx(np.linspace(resumed_at, 1, steps + 1)[1:])


def test_late_views_teach_the_final_weights_and_not_those_that_they_score(detector, scenes):
    data = read_dataset(scenes)
    start = start_from(detector, data.photos, data.labels, size=64)
    schedule = make_plan(detector, data.photos, Recipe(steps=10, batch=2)).schedule
    results = []
    with cached_views(start, Cut(), data.photos[:6], 1, silent) as views:
        for late in (views[2:4], views[4:]):
            trainer = Trainer(copy.deepcopy(start), Cut(), schedule, Recipe(), World(torch.device("cpu")))
            assert len(list(trainer.run(views[:2], late=late))) == 10
            trainer.finish()
            results.append(
                [model.head.box.output.weight for model in (trainer.early_detector(), trainer.detector)]
            )
    (early, final), (other_early, other_final) = results
    assert torch.equal(early, other_early)
    assert not torch.equal(early, start.head.box.output.weight)
    assert not torch.equal(final, other_final)


@pytest.mark.parametrize("assignment", ["quality", "center"])
def test_an_ignored_region_is_neither_object_nor_background(assignment):
    boxes = torch.tensor([[0, 0, 0.25, 0.25], [0, 0, 1, 0.5]])  # an object within a crowd, in the second view
    batch = Batch(
        [], torch.zeros(2), boxes, torch.tensor([1, 1]), torch.tensor([0, 0]), torch.tensor([False, True])
    )
    criterion = DetectionLoss(BoxCodec("ltrb"), grid_anchors(4), Recipe(assignment=assignment))
    logits = torch.zeros(32, requires_grad=True)
    targets = Matcher(4, assignment)(batch, logits, lambda cells: boxes[:1].expand(len(cells), 4))
    criterion(Predictions(logits, torch.full((1, 4), 0.5), None), targets).backward()
    raised, untouched, lowered = -1, 0, 1
    assert logits.grad.sign().tolist() == [lowered] * 16 + [raised] + [untouched] * 7 + [lowered] * 8


def test_a_perfect_prediction_costs_nothing_and_each_mistake_costs():
    box = torch.tensor([[0.3, 0.3, 0.45, 0.45]])
    batch = Batch([], torch.zeros(1), box, torch.tensor([0]), torch.tensor([1]), torch.tensor([False]))
    criterion = DetectionLoss(BoxCodec("ltrb"), grid_anchors(4), Recipe())
    logits = torch.full((16,), -20.0).index_fill(0, torch.tensor(5), 20)
    targets = Matcher(4, "quality")(batch, logits, lambda _: box)
    perfect = Predictions(
        logits, criterion.codec.encode(box, grid_anchors(4)[5]), torch.tensor([[-20.0, 20]])
    )
    assert criterion(perfect, targets) == pytest.approx(0, abs=1e-4)
    for field, value in perfect._asdict().items():
        assert criterion(perfect._replace(**{field: -value}), targets) > 0.5


@pytest.mark.parametrize("fine_grid", [False, True])
def test_a_new_model_starts_with_the_boxes_and_labels_of_its_base(detector, scenes, fine_grid):
    model = start_from(detector, read_dataset(scenes).photos, ["new", "dog", "cat"], fine_grid)
    assert model.codec.std != detector.codec.std
    images = torch.rand(1, 3, 352, 352, generator=torch.Generator().manual_seed(0))
    if fine_grid:
        model.neck.detail = None  # the one new layer that does not start at zero
    with torch.no_grad():
        (objectness, values, labels), (old_objectness, old_values, old_labels) = (
            model(images),
            detector(images),
        )
    step = 2 if fine_grid else 1
    known = [detector.labels.index(name) for name in ("dog", "cat")]
    assert_close(objectness[..., ::step, ::step], old_objectness, atol=1e-4, rtol=0)
    assert_close(labels[:, 1:, ::step, ::step], old_labels[:, known], atol=1e-4, rtol=0)

    def pixels(network, values):
        return values * torch.tensor(network.codec.std).view(4, 1, 1) * network.neck.stride

    assert_close(pixels(model, values)[..., ::step, ::step], pixels(detector, old_values), atol=1e-2, rtol=0)


@pytest.mark.parametrize("shape", [(8, 24, 1, 1), (24, 8, 1, 1)])
def test_muon_steps_along_the_gradients_singular_vectors(shape):
    random = torch.Generator().manual_seed(0)
    weight = torch.zeros(shape, requires_grad=True)
    weight.grad = torch.randn(shape, generator=random)
    muon = Muon([{"params": [weight], "lr": 0.1}])
    muon.step()
    left, _, right = torch.linalg.svd(weight.grad.flatten(1), full_matrices=False)
    assert torch.cosine_similarity(weight.flatten(), -(left @ right).flatten(), dim=0) > 0.97
    assert weight.square().mean().sqrt().item() == pytest.approx(0.1 / 5, rel=0.25)
    assert_close(muon.state[weight]["momentum"], (1 - MOMENTUM) * weight.grad)


def test_muon_decays_weights_and_scales_a_relative_step_by_each_row():
    start = torch.tensor([1.0, 100]).view(2, 1, 1, 1).repeat(1, 4, 1, 1)
    decayed, relative = start.clone().requires_grad_(), start.clone().requires_grad_()
    decayed.grad, relative.grad = torch.zeros_like(start), torch.eye(2, 4).view_as(start)
    Muon(
        [{"params": [decayed], "lr": 0.1, "weight_decay": 0.5}, {"params": [relative], "relative": True}]
    ).step()
    assert_close(decayed, 0.95 * start)
    small, large = (start - relative).flatten(1).norm(dim=1).tolist()
    assert large / small == pytest.approx(100, rel=1e-3)


@given(st.integers(0, 500))
def test_a_view_keeps_its_boxes_on_their_objects(scenes, number):
    image = Image.new("RGB", (200, 100))
    image.paste("white", (60, 20, 130, 70))
    photo = Photo(
        scenes / "scene-0.jpg", 200, 100, np.array([[60.0, 20, 130, 70]]), ("a",), np.zeros(1, bool)
    )
    view = View(photo, 160, number)
    bright, (boxes, _) = np.pad(view.pixels(image).mean(axis=2) > 100, 3), view.boxes()
    assert len(boxes) > 0
    for x0, y0, x1, y1 in (boxes * 160).round().astype(int) + 3:
        assert bright[y0 + 1 : y1 - 1, x0 + 1 : x1 - 1].all()
        assert not bright[y0 - 2 : y1 + 2, [x0 - 2, x1 + 1]].any()
        assert not bright[[y0 - 2, y1 + 1], x0 - 2 : x1 + 2].any()


@given(st.integers(0, 2**31), st.integers(1, 30))
def test_assignment_gives_each_cell_one_box_at_most(seed, count):
    random = torch.Generator().manual_seed(seed)
    boxes = torch.rand(count, 2, 2, generator=random).sort(dim=1).values.flatten(1)

    pairs = nearby_cells(boxes, 10, radius=2)
    scores, ious = torch.rand(2, len(pairs.cells), generator=random)
    quality = assign_quality(pairs, pairs.cells, scores, ious, 7)
    assert len(set(pairs.boxes.tolist())) == count
    assert 0 <= quality.min() <= quality.max() <= 1
    assert pairs.cells[quality > 0].bincount().max() == 1
    assert pairs.boxes[quality > 0].bincount().max() <= 7

    pairs = nearby_cells(boxes, 10, radius=0)
    assert sorted(pairs.cells[assign_center(boxes, pairs, pairs.cells) > 0]) == pairs.cells.unique().tolist()


@pytest.mark.parametrize(
    ("box", "cells"),
    [
        ([0.42, 0.42, 0.44, 0.44], [33, 34, 43, 44]),
        ([0.46, 0.3, 0.48, 0.6], [34, 35, 44, 45, 54, 55]),
        ([0, 0.98, 0.02, 1], [90]),
    ],
)
def test_a_narrow_box_is_learnt_by_the_cells_on_both_sides_of_it(box, cells):
    assert sorted(nearby_cells(torch.tensor([box]), 10, radius=2).cells.tolist()) == cells


def test_orthogonalized_evens_out_singular_values():
    matrices = (
        torch.randn(3, 16, 40, generator=torch.Generator().manual_seed(0)) * torch.logspace(0, 1, 16)[:, None]
    )
    values = torch.linalg.svdvals(orthogonalized(matrices))
    assert 0.6 < values.min() < values.max() < 1.25


@pytest.mark.parametrize("rank", [1, 4, 24])
def test_orthogonalized_is_newton_schulz_on_each_singular_value(rank):
    random = torch.Generator().manual_seed(rank)
    matrix = torch.randn(24, rank, generator=random) @ torch.randn(rank, 100, generator=random)
    left, values, right = torch.linalg.svd(matrix.double() / matrix.norm(), full_matrices=False)
    for _ in range(5):
        values = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
    assert_close(orthogonalized(matrix[None])[0].double(), left * values @ right, atol=1e-3, rtol=0)
