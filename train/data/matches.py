"""How well an image fits what its label states, and which matches are only namesakes."""

import os
from collections import defaultdict
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from .formats.records import Record
from .names import folder_tags, split_of


class Place(NamedTuple):
    """Where a label says that its image lies."""

    own: tuple[str, ...]  # the label file's folders
    stated: tuple[str, ...]  # the folders in the path that it gives
    subset: str


class Fit(NamedTuple):
    """How much of a place an image's folder bears out. Fits compare, and more is better."""

    shared_tags: int
    same_subset: bool
    all_tags_stated: bool


class Match(NamedTuple):
    record: Record
    image: Path
    place: Place
    fit: Fit
    exact: bool  # the image lies just where the label file points
    certainty: int  # 2 if the folder is the one stated, 1 if only its own name is, else 0
    other_folder: bool  # each of the two has a folder that the other lacks
    other_split: bool
    other_name: bool  # another extension, or the label's second choice of name
    rivals: set[int]  # the images that fit equally well

    @classmethod
    def judge(
        cls,
        record: Record,
        image: Path,
        place: Place,
        folders: tuple[str, ...],
        exact: bool,
        other_name: bool,
        rivals: set[int],
    ) -> Self:
        """Compare the label's place with the image's `folders`."""
        image_tags, split = folder_tags(folders), split_of(folders)
        own, stated = folder_tags(place.own), folder_tags(place.stated)
        label_tags = {*own, *stated}
        unexplained = {tag for tag in image_tags if tag not in label_tags}
        other_folder = not exact and bool(unexplained) and not label_tags.issubset(image_tags)
        splits = {split_of((place.subset,)), split_of(place.own), split_of(place.stated)} - {None}
        other_split = not exact and bool(split and splits) and split not in splits
        same_last_tag = image_tags[-1:] == (stated or own)[-1:]
        certainty = 2 if exact else same_last_tag * (1 if other_folder else 2)
        same_subset = split in splits or any(tag in image_tags for tag in folder_tags((place.subset,)))
        fit = Fit(len(label_tags.intersection(image_tags)), same_subset, not unexplained)
        return cls(record, image, place, fit, exact, certainty, other_folder, other_split, other_name, rivals)

    @property
    def doubts(self) -> int:
        return (self.other_folder or self.other_split) + self.other_name


def without_namesakes(matches: Sequence[Match]) -> list[Match]:
    """Drop the matches that the other labels of their format speak against.

    With nothing against it, a folder that fits badly is taken to have been renamed.
    """
    best_fit: dict[Hashable, Fit] = defaultdict(lambda: Fit(0, False, False))
    best_certainty: dict[Hashable, int] = defaultdict(int)
    fewest_doubts: dict[Hashable, int] = {}
    for match in matches:
        source = _source(match)
        best_fit[source, match.place] = max(best_fit[source, match.place], match.fit)
        for circle in _circles(match):
            best_certainty[circle] = max(best_certainty[circle], match.certainty)
        fewest_doubts[source, match.image] = min(fewest_doubts.get((source, match.image), 2), match.doubts)

    def is_namesake(match: Match) -> bool:
        source, place = _source(match), match.place
        if match.doubts > fewest_doubts[source, match.image]:
            return True  # the image has a label of its own
        if match.exact:
            return False
        best = best_fit[source, place]
        states_a_place = match.record.sidecar or place.stated or folder_tags(place.own) or best.same_subset
        neighbours_lie_elsewhere = states_a_place and match.fit < best
        folders_can_be_trusted = any(match.certainty < best_certainty[circle] for circle in _circles(match))
        across_splits = match.other_split and bool(split_of(place.own))
        return bool(
            neighbours_lie_elsewhere or across_splits or (match.other_folder and folders_can_be_trusted)
        )

    return [match for match in matches if not is_namesake(match)]


def _circles(match: Match) -> list[Hashable]:
    """The labels that were written with this one, and those that reach the same folder of images."""
    written_with = None if match.record.sidecar else match.record.file
    return [(_source(match), written_with), (_source(match), os.path.dirname(match.image))]


def _source(match: Match) -> Hashable:
    return match.record.format, match.record.model_labelled
