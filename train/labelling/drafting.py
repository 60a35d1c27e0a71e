"""Training from names: drafts for the photos that have no boxes, to train on beside those that do."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
import torch
from torchvision.ops import nms

from gridbox.model.inference.cells import Cells

from ..data.photos import Photo, count_objects
from ..progress import Progress, Reporter, reported
from .comparing import compared
from .drafter import Drafter
from .name_survey import enough_photos, survey
from .proposals import Proposals, concatenated
from .referee import voted
from .teacher import TEACHER

SURE = 0.6  # a box is taught from this share of its label's best scores
SURE_RANGE = (0.25, 0.35)  # the limits of that threshold
DOUBTFUL = 0.5  # from this share of the threshold a box is ignored, and below it is background
SAME_THING = 0.45  # IoU of two drafts
HALF_TAUGHT = 100  # real boxes of a label, at which the teacher's own drafts of it count half
FEW_BOXES = 10  # with this many, a label keeps half of the share that its name gives it
MOST_SURVEYED = 1000  # photos
MOST_LEARNT = 200  # of the labelled photos

Drafts = dict[Photo, np.ndarray]  # each model-labelled photo, and its boxes' scores


def draft_photos(
    photos: Sequence[Photo], names: Sequence[str], labelled: Sequence[Photo], report: Reporter
) -> Drafts:
    """Label `photos` by the names and what the `labelled` ones teach, or say which name finds too little."""
    drafter, taught = Drafter(names), count_objects(labelled)
    untaught = [name for name in names if not taught[name]]
    surveyed = photos[:: len(photos) // (MOST_SURVEYED + 1) + 1]
    found_in, offsets = survey(
        _cells(surveyed, "Finding by name", report), names, TEACHER.model.label_weights(names)
    )
    _require_found(untaught, Counter(found_in), len(surveyed))
    drafter.offset_names(offsets)
    found = _proposed(drafter, photos, "Drafting", report)
    shown_in = Counter(label for photo in _as_drafts(photos, found) for label in count_objects([photo]))
    _require_found(untaught, shown_in, len(photos))

    if learnt := _varied(labelled, MOST_LEARNT):
        _teach(drafter, learnt, report)
        again = _proposed(drafter, photos, "Drafting again", report)
        found = [_with_named(new, by_name, taught) for new, by_name in zip(again, found, strict=True)]
    if len(drafter.labels) > 1:
        found = compared(photos, found, learnt, report)
    return _as_drafts(photos, found)


def _proposed(drafter: Drafter, photos: Sequence[Photo], stage: str, report: Reporter) -> list[Proposals]:
    seen = zip(photos, _cells(photos, stage, report), strict=True)
    return [_likely(drafter.proposals(photo.path, cells)) for photo, cells in seen]


def _cells(photos: Sequence[Photo], stage: str, report: Reporter) -> Iterator[Cells]:
    report(Progress(stage, 0))
    each = TEACHER.cells_each([photo.path for photo in photos], [photo.digest for photo in photos])
    yield from reported(each, stage, len(photos), report)


def _require_found(names: Sequence[str], photos_showing: Counter[str], count: int) -> None:
    if lost := [name for name in names if photos_showing[name] < enough_photos(count)]:
        tally = ", ".join(f"“{name}” (in {photos_showing[name]} of {count} photos)" for name in lost)
        raise ValueError(
            f"found next to nothing for {tally}, so nothing was trained. Try another English name, or draw "
            "a few boxes: the other photos are then labelled by what those teach"
        )


def _varied(photos: Sequence[Photo], most: int) -> list[Photo]:
    """Choose the photos that show the rarest labels, in an order that does not follow their file names."""
    counts = count_objects(photos)

    def rarity(photo: Photo) -> tuple[float, str]:
        return min(
            (counts[label] for label in compress(photo.labels, ~photo.ignored)), default=np.inf
        ), photo.digest

    return sorted(sorted(photos, key=rarity)[:most], key=lambda photo: photo.digest)


def _teach(drafter: Drafter, photos: Sequence[Photo], report: Reporter) -> None:
    """Teach in parts: on each, the referee sees how well the student of the earlier ones does."""
    parts = [part for part in np.array_split(np.arange(len(photos)), 2) if len(part)]
    for done, part in enumerate(parts):
        under_way = Progress("Learning boxes", done / len(parts))
        report(under_way)
        drafter.learn_all(photos[index] for index in part.tolist())
        while not drafter.wait(0.5):
            report(under_way)  # which is the reporter's chance to stop the run
        report(under_way._replace(fraction=(done + 1) / len(parts)))


def _likely(proposals: Proposals) -> Proposals:
    """Drop the drafts that are surely background."""
    return proposals.take(proposals.scores >= DOUBTFUL * SURE_RANGE[0])


def _scored_with_label(proposals: Proposals) -> Proposals:
    """Score each draft for its label as well as its box."""
    return proposals._replace(scores=proposals.scores * proposals.label_shares.amax(dim=1).sqrt())


def _with_named(learnt: Proposals, by_name: Proposals, taught: Counter[str]) -> Proposals:
    """Add the teacher's own drafts. From a few photos, learning drops or renames what they did not show."""
    trust = torch.tensor([HALF_TAUGHT / (HALF_TAUGHT + taught[label]) for label in by_name.best_labels])
    named = _likely(by_name._replace(scores=by_name.scores * trust)).with_labels(learnt.labels)
    both = concatenated([named, learnt])
    best = both.take(nms(both.boxes, both.scores, SAME_THING))
    boxes, shares = voted(best.boxes, both)
    _, named_shares = voted(boxes, by_name.with_labels(learnt.labels))
    kept = named_shares * torch.tensor([FEW_BOXES / (FEW_BOXES + taught[label]) for label in learnt.labels])
    return best._replace(boxes=boxes, label_shares=kept + (1 - kept.sum(dim=1, keepdim=True)) * shares)


def _as_drafts(photos: Sequence[Photo], found: Sequence[Proposals]) -> Drafts:
    found = list(map(_scored_with_label, found))
    thresholds = _sure_thresholds(found)
    return dict(_drafted(photo, each, thresholds) for photo, each in zip(photos, found, strict=True))


def _sure_thresholds(found: Sequence[Proposals]) -> dict[str, float]:
    """Return each label's threshold. The teacher is far more timid about some things than about others."""
    scores = defaultdict(list)
    for proposals in found:
        for label, score in zip(proposals.best_labels, proposals.scores.tolist(), strict=True):
            scores[label].append(score)
    best = {label: np.mean(sorted(own)[-enough_photos(len(found)) :]) for label, own in scores.items()}
    return {label: float(np.clip(SURE * score, *SURE_RANGE)) for label, score in best.items()}


def _drafted(photo: Photo, proposals: Proposals, thresholds: dict[str, float]) -> tuple[Photo, np.ndarray]:
    scores, labels = proposals.scores.double().numpy(), proposals.best_labels
    sure_from = np.array([thresholds[label] for label in labels])
    kept = scores >= DOUBTFUL * sure_from
    boxes = (proposals.boxes.double().numpy() * ([photo.width, photo.height] * 2)).round(1)
    kept &= (boxes[:, 2:] > boxes[:, :2]).all(axis=1)
    drafted = replace(
        photo,
        boxes=boxes[kept],
        labels=tuple(compress(labels, kept)),
        ignored=(scores < sure_from)[kept],
        model_labelled=True,
    )
    return drafted, scores[kept].round(3)
