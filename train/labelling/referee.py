"""The referee: merges the sources' proposals into drafts, and says how likely each draft is to be kept.

It learns from forecasts, which are what the sources proposed for a photo before they were shown its
objects. So it trusts a source only as far as that has been right about new photos.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torchvision.ops import nms

from .examples import Objects
from .logistic import fit_sigmoid
from .proposals import LEAST_SCORE, Proposals, matched_objects, pairwise_inside, pairwise_iou, row_max

WRONG_COST = 1 / 3  # deleting or renaming a draft, where drawing a box costs 1
WORTH_SHOWING = WRONG_COST / (1 + WRONG_COST)  # the chance at which a draft saves as much as it costs
OVERLAP = 0.4
VOTE_IOU = 0.4
SAME_IOU = 0.5
MEMORY = 0.9  # a forecast counts this much of the next one, since the sources keep improving
PENALTY = 2.0
TRUST_POWER = 3
DOUBT = 5.0
PRIOR = torch.tensor([0.0, 1, 0, 0, -1.5, -1, 0])


class Opinions(NamedTuple):
    probe: Proposals
    student: Proposals | None


class Forecast(NamedTuple):
    opinions: Opinions
    objects: Objects


class Referee:
    def __init__(self, forecasts: Sequence[Forecast] = ()) -> None:
        """`forecasts` are oldest first."""
        recency = [MEMORY**age for age in reversed(range(len(forecasts)))]
        self.student_trust = _student_trust(forecasts, recency)
        self.weights = PRIOR
        rows = []
        for (opinions, objects), weight in zip(forecasts, recency, strict=True):
            merged, evidence = self._merge(opinions)
            judged = objects.counts_for(merged.boxes)
            is_right = (matched_objects(merged.boxes, objects.boxes) >= 0).float()
            rows.append((evidence[judged], is_right[judged], torch.full_like(is_right, weight)[judged]))
        if rows:
            evidence, is_right, weights = map(torch.cat, zip(*rows, strict=True))
            self.weights = PRIOR + fit_sigmoid(evidence, evidence @ PRIOR, is_right, weights, PENALTY)

    def drafts(self, opinions: Opinions) -> Proposals:
        """Return one draft for each object, best first, scored by its chance of matching."""
        merged, evidence = self._merge(opinions)
        return merged._replace(scores=(evidence @ self.weights).sigmoid()).likely()

    def _merge(self, opinions: Opinions) -> tuple[Proposals, Tensor]:
        """Return the distinct boxes, each the mean of those that agree with it, and the evidence on each."""
        probe, student = opinions
        sources = [(probe, 1.0)]
        if student:
            sources = [
                (probe, 1 - self.student_trust),
                (student.with_labels(probe.labels), self.student_trust),
            ]
        boxes = torch.cat([source.boxes for source, _ in sources])
        shares = torch.cat([source.label_shares for source, _ in sources])
        support = sum(trust * _support(boxes, source) for source, trust in sources)
        own = torch.cat([trust * source.scores for source, trust in sources])
        kept = nms(boxes, support + own, OVERLAP)
        votes = (pairwise_iou(boxes[kept], boxes) - VOTE_IOU).relu() * own
        votes = votes / votes.sum(dim=1, keepdim=True)
        merged = Proposals(votes @ boxes, support[kept], votes @ shares, probe.labels)
        return merged, _evidence(merged, opinions, votes, boxes)


def _support(boxes: Tensor, source: Proposals) -> Tensor:
    """Return the source's best score for about the same box as each of these."""
    return row_max((pairwise_iou(boxes, source.boxes) > SAME_IOU) * source.scores)


def _evidence(merged: Proposals, opinions: Opinions, votes, all_boxes) -> Tensor:
    boxes, scores = merged.boxes, merged.scores
    lg = lambda s: (s + LEAST_SCORE / 2).logit(1e-2 / 2)
    has = torch.full_like(scores, float(opinions.student is not None))
    diff = (
        lg(_support(boxes, opinions.student)) - lg(_support(boxes, opinions.probe))
        if opinions.student
        else has
    )
    better = scores[None] > scores[:, None]
    inside = pairwise_inside(boxes, boxes).fill_diagonal_(0)
    part = row_max(inside * better * scores.sqrt())
    group = ((inside.T > 0.7) * scores).sum(dim=1).clamp(max=2)
    tight = (votes * pairwise_iou(boxes, all_boxes)).sum(1)
    return torch.stack(
        [torch.ones_like(scores), lg(scores), has, diff / 2, part * 2, group, 5 * (tight - 0.85)], dim=1
    )


def _student_trust(forecasts: Sequence[Forecast], recency: Sequence[float]) -> float:
    """Return the student's share of the vote, from the work that each source alone would have saved."""
    both = [(f, weight) for f, weight in zip(forecasts, recency, strict=True) if f.opinions.student]
    probe, student = (
        (DOUBT * prior + _work_saved([(f.opinions[index], f.objects, w) for f, w in both])) ** TRUST_POWER
        for index, prior in enumerate((1, 0.7))
    )
    return min(max(student / (probe + student), 0.02), 0.98)


def _work_saved(history) -> float:
    """Return how many drawn boxes a source's drafts were worth, at its best threshold."""
    scores, gains = [torch.ones(1)], [torch.zeros(1)]
    for source, objects, weight in history:
        kept = source.take(nms(source.boxes, source.scores, OVERLAP))
        scores.append(kept.scores)
        gains.append(weight * torch.where(matched_objects(kept.boxes, objects.boxes) >= 0, 1, -WRONG_COST))
    return max(0, float(torch.cat(gains)[torch.cat(scores).argsort(descending=True)].cumsum(dim=0).max()))
