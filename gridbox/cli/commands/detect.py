"""`gridbox detect`: many files through one model, a JSON line each, and optional output files."""

import json
import logging
import sys
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gridbox.model.files import locked
from gridbox.model.inference.pipeline import Detect, Settings
from gridbox.model.media import video
from gridbox.model.predictor import Predictor

from ...errors import USER_ERRORS, explain
from ..inputs import Input, find_inputs
from ..ledger import Ledger
from ..outputs import DRAWN, Outputs

Result = dict[str, Any]
log = logging.getLogger(__name__)


def run(
    sources: list[str],
    model: str,
    labels: str | None,
    out: str | None,
    format: list[str] | None,
    grid: bool,
    overwrite: bool,
    ids: str | None,
    **settings: Any,
) -> None:
    if (format or grid or ids) and not out:
        raise ValueError("--format, --grid and --ids need --out, the folder to write to")
    with locked(Path(out)) if out else nullcontext():
        ledger = Ledger(Path(out)) if out else None
        inputs = find_inputs(sources, lambda source, path: _is_output(ledger, source, path))
        predictor, outputs = Predictor.from_pretrained(model, labels=labels), None
        if ledger:
            outputs = Outputs(ledger, format or [DRAWN], predictor.config, Path(ids) if ids else None)
            outputs.check(inputs, overwrite)
        if Job(predictor, predictor.settings(**settings), outputs, grid).run(inputs):
            sys.exit(1)


def _is_output(ledger: Ledger | None, source: Path, path: Path) -> bool:
    """Tell whether an earlier run wrote this file, to an `--out` within the source folder."""
    if ledger is None or not ledger.files:
        return False
    out, file = ledger.folder.resolve(), path.resolve()
    is_within = out.is_relative_to(source.resolve()) and file.is_relative_to(out)
    return is_within and ledger.is_unchanged(file.relative_to(out))


@dataclass
class Job:
    predictor: Predictor
    settings: Settings
    outputs: Outputs | None
    grid: bool

    def run(self, inputs: Sequence[Input]) -> int:
        """Work through the inputs, and return how many of them failed."""
        failures = 0
        with ExitStack() as stack:
            add = stack.enter_context(self.outputs.labelling()) if self.outputs else None
            for item, result in stack.enter_context(closing(self._results(inputs))):
                if isinstance(result, Exception):
                    log.error("gridbox: %s", explain(result))
                    failures += 1
                    continue
                print(json.dumps(result), flush=True)
                if add:
                    add(item, result)
        return failures

    def _results(self, inputs: Sequence[Input]) -> Generator[tuple[Input, Result | Exception], None, None]:
        photos = [item for item in inputs if not item.is_video]
        results = self.predictor.map(self._photo, photos, self.settings) if photos else iter(())
        for item in inputs:
            if not item.is_video:
                yield item, next(results)
                continue
            try:
                for frame in self._video(item):
                    yield item, frame
            except USER_ERRORS as error:
                yield item, error

    def _photo(self, detect: Detect, item: Input) -> Result | Exception:
        """A photo that cannot be read is one failure. A failure to write, as on a full disk, ends the run."""
        try:
            found = detect(item.path)
        except USER_ERRORS as error:
            return error
        if self.outputs and self.outputs.draws:
            with self.outputs.drawing(item) as draft:
                found.draw(grid=self.grid).save(draft, quality=90, compress_level=1)
        return found.to_dict()

    def _video(self, item: Input) -> Iterator[Result]:
        drawing = self.outputs.drawing(item) if self.outputs and self.outputs.draws else None

        def work(detect: Detect, frame: video.Frame) -> tuple[Result, video.Frame]:
            found = replace(detect(frame.image), name=str(item.path))
            result = found.to_dict() | {"frame": frame.number, "time": round(frame.time, 3)}
            return result, frame._replace(image=found.draw(grid=self.grid)) if drawing else frame

        damage: list[str] = []
        with ExitStack() as stack:
            write = stack.enter_context(video.writing(stack.enter_context(drawing))) if drawing else None
            for result, frame in self.predictor.map(
                work, video.read_frames(item.path, damage.append), self.settings
            ):
                if write:
                    write(frame)
                yield result
        if damage:  # only now, so that the drawn video is kept
            raise ValueError(damage[0])
