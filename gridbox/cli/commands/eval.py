"""`gridbox eval`: a model's COCO metrics on labelled photos, and the report of its mistakes."""

import json
from functools import partial

from gridbox.model.predictor import Predictor
from gridbox.train.evaluation.metrics import evaluate
from gridbox.train.evaluation.report import write_report
from gridbox.train.progress import ProgressBars

from ..tables import print_table


def run(
    data: str,
    images: str | None,
    box_format: str | None,
    model: str,
    labels: str | None,
    split: str | None,
    tile: int | None,
    out: str | None,
    **output: bool,
) -> None:
    predictor = Predictor.from_pretrained(model, labels=labels)
    measure = evaluate if out is None else partial(write_report, out=out)
    with ProgressBars() as bars:
        scores = measure(
            predictor,
            data,
            split=split,
            images=images,
            box_format=box_format,
            tile=tile,
            only_known=bool(labels),
            report=bars,
        )
    if output["json"]:
        print(json.dumps(scores.to_dict()))
        return
    print(f"AP {100 * scores.ap:.1f}, AP50 {100 * scores.ap50:.1f} on {scores.images} images")
    print(f"Best F1 {100 * scores.best_f1:.1f}, at the threshold {scores.best_threshold}")
    lacking = [label for label in scores.label_ap if label not in predictor.labels]
    rows = {
        label: f"{100 * ap:5.1f} {100 * scores.label_ap50[label]:5.1f}"
        for label, ap in scores.label_ap.items()
        if label not in lacking
    }
    print_table("AP and AP50 by label", rows)
    if lacking:
        print(f"The model lacks these labels, which score 0 in the AP: {', '.join(lacking)}")
        print("To score only some of its own, name them with --labels.")
