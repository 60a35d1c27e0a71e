import itertools

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close
from torchvision.models.detection._utils import BoxCoder, BoxLinearCoder
from torchvision.ops import box_convert

from gridbox.model import SSD_STD, BoxCodec, convert_boxes, grid_anchors, to_normalized, to_pixels
from gridbox.model.choices import ENCODINGS

LAYOUTS = ("corners", "centroid", "minmax")
seeds = st.integers(0, 2**31)


def random_boxes(seed, *shape):
    values = torch.rand(*shape, 4, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)
    return torch.cat([values[..., :2], values[..., :2] + values[..., 2:] + 0.001], dim=-1)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_no_boxes(encoding):
    codec, none = BoxCodec(encoding), torch.zeros(0, 4)
    assert codec.decode(codec.encode(none, none), none).shape == (0, 4)
    with pytest.raises(ValueError, match="no boxes"):
        codec.measured(none, none)


def test_worked_ltrb():
    box = to_normalized(torch.tensor([40.0, 60, 120, 200]), 224, 224)
    assert_close(BoxCodec().encode(box, grid_anchors(7)[4 * 7 + 2]), torch.tensor([1.25, 2.625, 1.25, 1.75]))


@pytest.mark.parametrize(
    ("codec", "expected"),
    [
        (BoxCodec("centroid"), (0.5, 0.25, -0.22314, 0.22314)),
        (BoxCodec("centroid", std=SSD_STD), (5, 2.5, -1.11572, 1.11572)),
        (BoxCodec.from_variances("centroid", (0.01, 0.01, 0.04, 0.04)), (5, 2.5, -1.11572, 1.11572)),
        (BoxCodec("corners"), (0.6, 0.125, 0.4, 0.375)),
        (BoxCodec("minmax"), (0.6, 0.4, 0.125, 0.375)),
    ],
)
def test_worked_anchor_encodings(codec, expected):
    box, anchor = convert_boxes(
        torch.tensor([[0.25, 0.55, 0.08, 0.25], [0.2, 0.5, 0.1, 0.2]]), "centroid", "corners"
    )
    assert codec.encode(box, anchor).tolist() == pytest.approx(expected, abs=1e-4)


def test_distances_stay_negative_outside_the_box():
    box = torch.tensor([0.5, 0.5, 1.0, 1.0])
    assert BoxCodec().encode(box, grid_anchors(4)[0]).tolist() == [-1.5, -1.5, 3.5, 3.5]


@given(seeds)
def test_agrees_with_torchvision(seed):
    boxes, anchors = random_boxes(seed, 2, 9)
    assert_close(
        BoxCodec("centroid", std=SSD_STD).encode(boxes, anchors),
        BoxCoder((10, 10, 5, 5)).encode_single(boxes, anchors),
    )
    assert_close(BoxCodec("ltrb").encode(boxes, anchors), BoxLinearCoder().encode(anchors, boxes))
    assert_close(convert_boxes(boxes, "corners", "centroid"), box_convert(boxes, "xyxy", "cxcywh"))


@given(
    seeds,
    st.sampled_from(ENCODINGS),
    st.integers(1, 9),
    st.integers(20, 5000),
    st.integers(20, 5000),
    st.booleans(),
)
def test_round_trip_from_every_cell(seed, encoding, grid, width, height, center):
    pixels = to_pixels(random_boxes(seed, 3, 1), width, height)
    boxes, anchors = to_normalized(pixels, width, height), grid_anchors(grid, (0.3, 0.1)).double()
    codec = BoxCodec(encoding).measured(boxes, anchors, center)
    decoded = codec.decode(codec.encode(boxes, anchors), anchors)
    assert_close(to_pixels(decoded, width, height), pixels.expand(3, grid**2, 4))


@given(seeds)
def test_layouts_round_trip_and_commute_with_scaling(seed):
    for source, target in itertools.product(LAYOUTS, repeat=2):
        boxes = convert_boxes(random_boxes(seed, 2, 3), "corners", source)
        converted = convert_boxes(boxes, source, target)
        assert_close(convert_boxes(converted, target, source), boxes)
        assert_close(
            to_pixels(converted, 64, 48, target),
            convert_boxes(to_pixels(boxes, 64, 48, source), source, target),
        )


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_measured_statistics_standardise(encoding):
    boxes, anchors = random_boxes(0, 2, 200)
    assert BoxCodec(encoding).measured(boxes, anchors).mean == (0, 0, 0, 0)
    values = BoxCodec(encoding).measured(boxes, anchors, center=True).encode(boxes, anchors)
    assert values.mean(dim=0).tolist() == pytest.approx([0] * 4, abs=1e-9)
    assert values.std(dim=0, correction=0).tolist() == pytest.approx([1] * 4)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_differentiable(encoding):
    boxes, anchors = random_boxes(1, 2, 3)
    for function in (BoxCodec(encoding).encode, BoxCodec(encoding).decode):
        assert torch.autograd.gradcheck(function, (boxes.clone().requires_grad_(), anchors))


def test_a_wild_prediction_stays_finite():
    values = torch.tensor([0, 0, 1e6, -1e6], requires_grad=True)
    boxes = BoxCodec("centroid").decode(values, grid_anchors(1)[0])
    boxes.square().sum().backward()
    assert boxes.isfinite().all()
    assert values.grad.isfinite().all()


def test_a_standard_deviation_of_zero():
    boxes = torch.tensor([[0.1, 0.2, 0.5, 0.6]] * 5)
    assert BoxCodec().measured(boxes, grid_anchors(1)).std == (1, 1, 1, 1)
    with pytest.raises(ValueError, match="positive"):
        BoxCodec(std=(1, 1, 0, 1))
