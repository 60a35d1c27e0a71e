"""The training benchmark's results: a CSV file of runs, its table and its plot."""

import csv
import statistics
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

from common import HERE, Outcome
from matplotlib.figure import Figure

RESULTS = HERE / "training.csv"
OURS = "Gridbox"
KEYS = 4  # the columns that say which run a row is


class Row(NamedTuple):
    machine: str
    dataset: str
    side: str
    setting: str
    seconds: float
    ap: float
    ap50: float
    milliseconds: float
    megabytes: float

    @classmethod
    def of(cls, machine: str, dataset: str, side: str, setting: str, outcome: Outcome) -> Self:
        cost, scores, milliseconds = outcome
        figures = cost.seconds, 100 * scores.ap, 100 * scores.ap50, milliseconds, cost.megabytes
        return cls(machine, dataset, side, setting, *(round(figure, 1) for figure in figures))

    def add_to(self, results: Path) -> None:
        with open(results, "a", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows([self] if file.tell() else [self._fields, self])


def read_rows(results: Path, machine: str) -> list[Row]:
    """Return a machine's runs, with the medians of those that differ only by their seed."""
    runs = defaultdict(list)
    for cells in csv.reader(results.read_text().splitlines()[1:]):
        runs[tuple(cells[:KEYS])].append(map(float, cells[KEYS:]))
    rows = [Row._make([*key, *map(statistics.median, zip(*each, strict=True))]) for key, each in runs.items()]
    ours = [row for row in rows if row.machine == machine]
    return sorted(ours, key=lambda row: (row.dataset, row.side, row.seconds))


def table(rows: Sequence[Row]) -> str:
    lines = ["| set | run | setting | seconds | AP | AP50 | ms a photo | peak GB |", "|---" * 8 + "|"]
    for row in rows:
        lines.append(
            f"| `{row.dataset}` | {row.side} | {row.setting} | {row.seconds:.0f} | {row.ap:.1f} "
            f"| {row.ap50:.1f} | {row.milliseconds:.0f} | {row.megabytes / 1000:.1f} |"
        )
    return "\n".join(lines)


def plot(rows: Sequence[Row], path: Path) -> None:
    datasets = sorted({row.dataset for row in rows})
    sides = sorted({row.side for row in rows})
    figure = Figure(figsize=(2.8 * len(datasets), 3), layout="constrained")
    for axes, dataset in zip(figure.subplots(1, len(datasets), squeeze=False)[0], datasets, strict=True):
        for side in sides:
            curve = [row for row in rows if (row.dataset, row.side) == (dataset, side)]
            axes.plot([row.seconds for row in curve], [row.ap for row in curve], "o-", label=side)
        axes.set(title=dataset, xscale="log", xlabel="seconds", ylabel="AP")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=len(sides))
    figure.savefig(path, dpi=110)
