"""The report beside a trained model: report.html for people, report.json for programs."""

import base64
import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from PIL import ImageDraw

from gridbox.model.inference.pipeline import Pipeline
from gridbox.model.media.drawing import draw_boxes, label_color

from ..data.inspection import thumbnail
from ..data.photos import Dataset, Photo, count_labels, count_objects
from .metrics import Scores

REPORT_FILES = ("report.html", "report.json")
FEW_EXAMPLES = 30
FEW_VALIDATION_PHOTOS = 20
WORST_SHOWN = 6

_templates = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)


def report_files(
    model: Pipeline,
    dataset: Dataset,
    train: Sequence[Photo],
    held: Sequence[Photo],
    scores: Scores | None,
    losses: Sequence[float],
    facts: dict[str, Any],
) -> dict[str, bytes]:
    counts = count_objects(train)
    facts = facts | {
        "steps": len(losses),
        "training_images": len(train),
        "model_labelled_images": sum(photo.model_labelled for photo in train),
        "training_boxes": {label: counts[label] for label in model.labels},
        "validation": scores.to_dict() if scores else None,
        "advice": advice(train, held, scores),
    }
    curves = {label: polyline(curve, top=1) for label, curve in scores.curves.items()} if scores else {}
    page = _templates.get_template("report.html").render(
        **facts,
        data=dataset.summary(),
        curves=curves,
        color=label_color,
        loss=polyline(losses),
        highest_loss=max(_averaged(losses)),
        worst=_worst_photos(model, held, scores) if scores else [],
    )
    return dict(
        zip(REPORT_FILES, (page.encode(errors="replace"), json.dumps(facts, indent=2).encode()), strict=True)
    )


def advice(train: Sequence[Photo], held: Sequence[Photo], scores: Scores | None) -> list[str]:
    """Say plainly what would help most."""
    counts, lines = count_objects(train), []
    for label, count in counts.items():
        if count < FEW_EXAMPLES:
            lines.append(
                f"“{label}” has too few examples ({count}). Label {FEW_EXAMPLES} or more, in varied scenes."
            )
    for label in count_labels(held).keys() - counts.keys():
        lines.append(f"“{label}” is only in the validation images, so the model cannot know it.")
    if scores is None and any(photo.model_labelled for photo in train):
        lines.append(
            "The model is not scored, since a score against model-labelled drafts says nothing of accuracy. "
            "Label some other photos, and give them to “gridbox eval”."
        )
    elif scores is None:
        lines.append("The model is not scored. That takes validation images, or ten images to pick one from.")
    elif len(held) < FEW_VALIDATION_PHOTOS:
        lines.append(
            f"The scores and the threshold rest on {len(held)} validation images, so they are rough."
        )
    if scores and scores.ap50 < 0.5:
        lines.append("AP50 is under 50. Check the labels; then add photos, or train for longer.")
    return lines


def polyline(values: Sequence[float], top: float | None = None) -> str:
    """Return SVG points in a 300 x 200 box that runs from 0 to `top`, or to the highest point."""
    points = _averaged(values)
    top = top or max(points) or 1
    steps = np.linspace(0, 300, len(points))
    return " ".join(f"{x:.1f},{200 - 200 * y / top:.1f}" for x, y in zip(steps, points, strict=True))


def _averaged(values: Sequence[float]) -> list[float]:
    return [float(part.mean()) for part in np.array_split(np.array(values), min(len(values), 101))]


def _worst_photos(model: Pipeline, photos: Sequence[Photo], scores: Scores) -> list[dict[str, Any]]:
    """Draw the photos with the most mistakes: the labels in white, the model's boxes in colour."""
    ranked = [index for index in np.argsort(scores.mistakes)[::-1][:WORST_SHOWN] if scores.mistakes[index]]
    worst = []
    for index, found in zip(ranked, model.detect_each(photos[index].path for index in ranked), strict=True):
        photo = photos[index]
        image = thumbnail(photo, 480)
        scale = image.width / photo.width
        for box in (photo.boxes * scale).tolist():
            ImageDraw.Draw(image).rectangle(box, outline="white", width=2)
        draw_boxes(image, (found.boxes * scale).tolist(), found.labels, found.scores.tolist())
        file = io.BytesIO()
        image.save(file, "JPEG", quality=80)
        worst.append(
            {
                "name": photo.path.name,
                "mistakes": scores.mistakes[index],
                "jpeg": base64.b64encode(file.getvalue()).decode(),
            }
        )
    return worst
