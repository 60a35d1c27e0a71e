"""`gridbox detect`: many files through one detector, a JSON line each, and optional output files."""

import json
import logging
import math
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import NamedTuple

from gridbox.model.detector import Detector
from gridbox.model.files import replacing
from gridbox.model.inference.detections import Detections
from gridbox.model.inference.pipeline import Predictor, Settings
from gridbox.model.media import video
from gridbox.model.media.images import SUFFIXES, visible_files
from gridbox.train.data.formats.writers import WRITERS
from gridbox.train.data.formats.writing import Writer

from ..errors import USER_ERRORS, explain

KEPT_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp")  # other kinds of image are drawn as JPEG
log = logging.getLogger(__name__)


class Input(NamedTuple):
    path: Path
    name: Path  # its place under --out; no other input's has the same stem

    @property
    def is_video(self) -> bool:
        return self.path.suffix.lower() in video.SUFFIXES

    @property
    def drawn_name(self) -> Path:
        if self.name.suffix.lower() in KEPT_SUFFIXES:
            return self.name
        return self.name.with_suffix(".mp4" if self.is_video else ".jpg")


def find_inputs(sources: Sequence[str], out: Path | None) -> list[Input]:
    """List the files that the sources stand for, without what an earlier run wrote to `out`."""
    inputs, taken = [], set()
    for source in map(Path, sources):
        found = [(source, Path(source.name))]
        if source.is_dir():
            inner = out.resolve() if out and source.resolve() in out.resolve().parents else None
            found = [
                (path, path.relative_to(source))
                for path in visible_files(source)
                if path.suffix.lower() in SUFFIXES | video.SUFFIXES
                and not (inner and inner in path.resolve().parents)
            ]
            if not found:
                raise FileNotFoundError(f"{source} holds no images or videos")
        for path, name in found:
            names = (name.with_stem(f"{name.stem}-{n}") if n > 1 else name for n in count(1))
            name = next(each for each in names if str(each.with_suffix("")).casefold() not in taken)
            taken.add(str(name.with_suffix("")).casefold())
            inputs.append(Input(path, name))
    return inputs


@dataclass
class Job:
    detector: Detector
    settings: Settings
    out: Path | None
    formats: Sequence[str]
    grid: bool
    overwrite: bool

    def run(self, inputs: Sequence[Input]) -> int:
        """Work through the inputs, and return how many of them failed."""
        failures = 0
        with ExitStack() as stack:
            writers = [stack.enter_context(writer) for writer in self._writers(inputs)]
            for item, result in self._results(inputs):
                if isinstance(result, Exception):
                    log.error("gridbox: %s", explain(result))
                    failures += 1
                    continue
                found, position = result
                print(json.dumps(found.to_dict() | position), flush=True)
                for writer in writers:
                    link = Path(os.path.relpath(item.path.resolve(), writer.folder.resolve())).as_posix()
                    writer.add(found.to_dict() | position, item.name, link)
        return failures

    def _writers(self, inputs: Sequence[Input]) -> list[Writer]:
        """Check that the output destroys nothing, before any of it is written."""
        if self.out is None:
            return []
        if any(item.is_video for item in inputs) and set(self.formats) - {"image", "json"}:
            raise ValueError("a video can be written only as --format image or json")
        targets = [target for item in inputs if (target := self._drawn_path(item)) and target.exists()]
        originals = {_identity(item.path) for item in inputs if targets and item.path.exists()}
        for target in targets:
            if _identity(target) in originals:
                raise FileExistsError(f"{target} is an input, and would be overwritten: choose another --out")
        writers = [
            WRITERS[name](self.out, self.detector.labels, self.detector.config.label_ids)
            for name in dict.fromkeys(self.formats)
            if name != "image"
        ]
        names = [item.name for item in inputs]
        for path in (self.out / path for writer in writers for path in writer.files(names)):
            if path.exists() and not self.overwrite:  # somebody may have corrected these labels
                raise FileExistsError(f"{path} exists: choose another --out, or add --overwrite")
        self.out.mkdir(parents=True, exist_ok=True)
        return writers

    def _results(
        self, inputs: Sequence[Input]
    ) -> Iterator[tuple[Input, tuple[Detections, dict[str, float]] | Exception]]:
        photos = [item for item in inputs if not item.is_video]
        results = self.detector.map(self._photo, photos, math.inf if self.settings.tile else len(photos))
        for item in inputs:
            if not item.is_video:
                yield item, next(results)
                continue
            try:
                for frame in self._video(item):
                    yield item, frame
            except USER_ERRORS as error:
                yield item, error

    def _photo(self, predict: Predictor, item: Input) -> tuple[Detections, dict[str, float]] | Exception:
        try:
            found = predict(item.path, self.settings)
            if target := self._drawn_path(item):
                with replacing(target) as draft:
                    found.draw(grid=self.grid).save(draft, quality=90, compress_level=1)
        except USER_ERRORS as error:
            return error
        return found, {}

    def _video(self, item: Input) -> Iterator[tuple[Detections, dict[str, float]]]:
        target = self._drawn_path(item)

        def work(predict: Predictor, frame: video.Frame) -> tuple[Detections, video.Frame]:
            found = replace(predict(frame.image, self.settings), name=str(item.path))
            return found, frame._replace(image=found.draw(grid=self.grid)) if target else frame

        with ExitStack() as stack:
            write = stack.enter_context(video.writing(target)) if target else None
            for number, (found, frame) in enumerate(self.detector.map(work, video.read_frames(item.path))):
                if write:
                    write(frame)
                yield found, {"frame": number, "time": round(frame.time, 3)}

    def _drawn_path(self, item: Input) -> Path | None:
        return self.out / item.drawn_name if self.out and "image" in self.formats else None


def _identity(path: Path) -> tuple[int, int]:
    """Return what is the same for one file under any link or spelling."""
    status = path.stat()
    return status.st_dev, status.st_ino
