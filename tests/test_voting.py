import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from gridbox.model.network.boxes import grid_anchors
from gridbox.model.network.voting import vote


def test_neighbours_that_agree_meet_and_others_stay():
    boxes = grid_anchors(4)  # no two overlap
    boxes[0] = boxes[15] = torch.tensor([0.0, 0, 0.5, 0.5])
    boxes[1] = torch.tensor([0.0, 0, 0.5, 0.625])  # IoU 0.8: its vote counts half as much as a cell's own
    voted = vote(boxes[None], torch.ones(1, 4, 4))[0]
    assert_close(voted[:2, 3], torch.tensor([0.5 + 0.125 / 3, 0.625 - 0.125 / 3]))
    assert_close(voted[2:], boxes[2:])


def test_a_cell_without_objectness_has_no_vote():
    boxes = torch.tensor([[0.0, 0, 0.5, 0.5], *[[0.0, 0, 0.5, 0.55]] * 3])
    assert_close(vote(boxes[None], torch.tensor([[[1.0, 0], [0, 0]]]))[0], boxes[:1].expand(4, 4))


@given(st.integers(0, 2**31), st.integers(1, 6), st.sampled_from([0.01, 1]))
def test_a_vote_stays_among_the_boxes_and_a_batch_equals_its_photos(seed, side, spread):
    random = torch.Generator().manual_seed(seed)
    boxes = torch.tensor([0.2, 0.2, 0.7, 0.7]) + spread * torch.randn(2, side**2, 4, generator=random)
    objectness = torch.rand(2, side, side, generator=random)
    voted = vote(boxes, objectness)
    assert (voted >= boxes.amin(dim=1, keepdim=True) - 1e-6).all()
    assert (voted <= boxes.amax(dim=1, keepdim=True) + 1e-6).all()
    assert_close(voted[1:], vote(boxes[1:], objectness[1:]))
