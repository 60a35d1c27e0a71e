"""What each command does. Each imports its own needs, so that none waits for another's."""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from gridbox.model.names import cache_folder

from .. import model as models
from .. import train as training
from .startup import import_without_compiler


def run_demo(model: str, port: int | None) -> None:
    from ..demo import launch

    launch(model, port)


def run_detect(
    sources: list[str],
    model: str,
    out: str | None,
    format: list[str] | None,
    grid: bool,
    overwrite: bool,
    **settings: Any,
) -> None:
    import_without_compiler()
    from .detect import Job, find_inputs

    if (format or grid) and not out:
        raise ValueError("--format and --grid need --out, the folder to write to")
    inputs = find_inputs(sources, Path(out) if out else None)
    detector = models.Detector.from_pretrained(model)
    job = Job(
        detector,
        detector.settings(**settings),
        Path(out) if out else None,
        format or ["image"],
        grid,
        overwrite,
    )
    if job.run(inputs):
        sys.exit(1)


def run_inspect(data: str, images: str | None, sheet: str | None, **output: bool) -> None:
    from gridbox.train.data.inspection import contact_sheet, describe

    dataset = training.read_dataset(data, images)
    facts = describe(dataset)
    if output["json"]:
        print(json.dumps(facts))
    else:
        print(*dataset.summary(), sep="\n")
        for title in ("splits", "labels", "box_sizes"):
            _print_table(title.replace("_sizes", " sizes, in pixels"), facts[title])
    if sheet or not output["json"]:
        sheet = sheet or str(Path(tempfile.mkdtemp(prefix="gridbox-"), "contact-sheet.jpg"))
        contact_sheet(dataset).save(sheet)
        print(f"Contact sheet: {sheet}", file=sys.stderr)


def run_train(**options: Any) -> None:
    training.fit(**{name: value for name, value in options.items() if value is not None})


def run_eval(
    data: str, images: str | None, model: str, split: str | None, tile: int | None, **output: bool
) -> None:
    from gridbox.train.progress import ProgressBars

    import_without_compiler()
    detector = models.Detector.from_pretrained(model)
    scores = training.evaluate(detector, data, split, images=images, tile=tile, report=ProgressBars())
    if output["json"]:
        print(json.dumps(scores.to_dict()))
        return
    print(f"AP {100 * scores.ap:.1f}, AP50 {100 * scores.ap50:.1f} on {scores.images} images")
    print(f"Best F1 {100 * scores.best_f1:.1f}, at the threshold {scores.best_threshold}")
    rows = {
        label: f"{100 * ap:5.1f} {100 * scores.label_ap50[label]:5.1f}"
        for label, ap in scores.label_ap.items()
    }
    _print_table("AP and AP50 by label", rows)


def run_export(model: str, out: str) -> None:
    import_without_compiler()
    models.export_onnx(models.Detector.from_pretrained(model, device="cpu"), out)
    print(out)


def run_push(folder: str, repo_id: str, public: bool) -> None:
    print(models.Detector.from_pretrained(Path(folder)).push_to_hub(repo_id, private=not public))


def run_space(repo_id: str, model: str, public: bool, hardware: str | None) -> None:
    from ..space import publish_space

    print(publish_space(repo_id, model, private=not public, hardware=hardware))


def run_cache(clear: bool) -> None:
    from gridbox.train.features.cache import GB, cache_size, clear_cache, size_limit

    if clear:
        print(f"Freed {clear_cache() / GB:.2f} GB")
    print(f"{cache_folder()}: {cache_size() / GB:.2f} GB, of at most {size_limit() / GB:g}")


def _print_table(title: str, rows: dict[str, Any]) -> None:
    if rows:
        print(f"{title}:")
        width = max(map(len, rows))
        for name, value in rows.items():
            print(f"  {name:{width}}  {value:>7}")
