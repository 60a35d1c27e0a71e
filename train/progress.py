"""How training tells a terminal, or a page, where it stands."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, Self

from tqdm import tqdm


class Progress(NamedTuple):
    stage: str
    fraction: float
    loss: float | None = None


# A reporter that raises KeyboardInterrupt stops training as Ctrl-C does.
Reporter = Callable[[Progress], object]


def silent(progress: Progress) -> None:
    """Report nothing."""


def reported[Item](items: Iterable[Item], stage: str, count: int, report: Reporter) -> Iterator[Item]:
    """Yield the items, and report each as done, out of `count`."""
    for done, item in enumerate(items, start=1):
        report(Progress(stage, done / count))
        yield item


class ProgressBars:
    """One bar per stage on standard error, with the time left."""

    def __init__(self) -> None:
        self.bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __call__(self, progress: Progress) -> None:
        if self.bar is None or self.bar.desc != progress.stage:
            self.close()
            shape = "{desc:17}{percentage:3.0f}% |{bar:30}| {elapsed}, {remaining} left{postfix}"
            self.bar = tqdm(
                desc=progress.stage, total=1000, bar_format=shape, mininterval=0.5, smoothing=0.05
            )
        if progress.loss is not None:
            self.bar.set_postfix_str(f"loss {progress.loss:.2f}", refresh=False)
        self.bar.update(min(int(progress.fraction * 1000), 1000) - self.bar.n)
        if progress.fraction >= 1:
            self.bar.close()

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()
