"""The Detect tab and the `/detect` endpoint. The network runs once per photo; the browser draws."""

import base64
import threading
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import gradio as gr
from PIL import Image

from gridbox.errors import USER_ERRORS
from gridbox.model.choices import DEFAULT_OVERLAP, DEFAULT_TILE, OBJECT
from gridbox.model.inference.detections import Detections
from gridbox.model.media.drawing import label_color
from gridbox.model.media.images import read_header
from gridbox.model.store import folder as storage

from .common import KEEP_SECONDS, PRIVATE, component, preview_jpeg, shown_errors, visitor_message
from .models import Models
from .workspace import Workspace

EXAMPLES = storage.BUNDLE.parent.parent / "examples"
SCORE_FLOOR = 0.05  # NMS and the threshold commute, so one NMS here serves the whole slider
MAX_TILES_ALONG = 8
AT_ONCE = 4  # photos in memory
REDRAW = "(threshold, grid) => { dispatchEvent(new CustomEvent('gridbox', {detail: {threshold, grid}})) }"

_looking = threading.Semaphore(AT_ONCE)


class Seen(NamedTuple):
    """What the network made of a photo, before NMS."""

    found: Detections
    preview: str


def upload_box(**options: Any) -> gr.Image:
    """Return an image input that hands over the file as it came, for our own loader to read or refuse."""
    box = gr.Image(type="filepath", image_mode=None, **options)
    # Not a subclass: for each of those, Gradio writes a stub file beside its source.
    box.preprocess = lambda payload: payload.path if payload else None  # type: ignore[method-assign]
    return box


class DetectTab:
    def __init__(self, models: Models, workspace: gr.State) -> None:
        self.models = models
        with gr.Row(elem_id="detect-layout"):
            with gr.Column(), gr.Tabs():
                with gr.Tab("Photo"):
                    self.photo = upload_box(
                        sources=["upload", "clipboard"],
                        show_label=False,
                        height=190,
                        buttons=[],
                        elem_id="photo",
                    )
                    gr.Examples(
                        sorted(map(str, EXAMPLES.glob("*.jpg"))), self.photo, cache_examples=False, **PRIVATE
                    )
                with gr.Tab("Live webcam"):
                    webcam = gr.Image(
                        type="pil", sources=["webcam"], streaming=True, show_label=False, elem_id="webcam"
                    )
            with gr.Column(elem_id="detect-result"):
                viewer = component("viewer")
            with gr.Column():
                start = max(SCORE_FLOOR, models.default.config.threshold)
                self.threshold = gr.Slider(SCORE_FLOOR, 1, start, step=0.01, label="Score threshold")
                overlap = gr.Slider(0, 1, DEFAULT_OVERLAP, step=0.05, label="NMS overlap")
                grid = gr.Slider(0, 1, 0, step=0.05, label="Grid overlay")
                self.model = gr.Dropdown(models.names, label="Model, or a Hub id", allow_custom_value=True)
                merge = gr.Checkbox(label=f'Merge all labels into "{OBJECT}"')
                tile = gr.Checkbox(label="Look closer, in tiles")

        seen = gr.State(time_to_live=KEEP_SECONDS)
        settings, shown = [self.model, tile, overlap, merge, workspace], [seen, viewer]
        quiet: dict[str, Any] = {"show_progress": "hidden", **PRIVATE}
        # Outside the queue, whose polling would take longer than the detection does.
        direct: dict[str, Any] = {"queue": False, "trigger_mode": "always_last", **quiet}
        gr.on(
            [self.photo.change, self.model.change, tile.input],
            self.look,
            [self.photo, *settings],
            shown,
            **direct,
        )
        gr.on([overlap.change, merge.input], scene, [seen, overlap, merge], viewer, **direct)
        webcam.stream(
            self.look,
            [webcam, *settings],
            shown,
            stream_every=0.1,
            time_limit=60,
            concurrency_limit=2,
            **quiet,
        )
        self.model.change(self.own_threshold, [self.model, workspace], self.threshold, **quiet)
        gr.on(
            [self.threshold.change, grid.change, viewer.change],
            None,
            [self.threshold, grid],
            js=REDRAW,
            **PRIVATE,
        )

    def look(
        self,
        photo: str | Image.Image | None,
        model: str,
        tile: bool,
        overlap: float,
        merge: bool,
        workspace: Workspace,
    ) -> tuple[Seen | None, dict[str, Any] | None]:
        if photo is None:
            return None, None
        try:
            detector = self.models.get(model, workspace)
            with _looking:
                found = detector.detect(photo, SCORE_FLOOR, overlap=1, tile=_tile(photo, tile))
                preview = "data:image/jpeg;base64," + base64.b64encode(preview_jpeg(photo, 2048)).decode()
        except USER_ERRORS as error:
            return None, {"error": visitor_message(error)}
        seen = Seen(_named_as_uploaded(found), preview)
        return seen, scene(seen, overlap, merge)

    def own_threshold(self, model: str, workspace: Workspace) -> float:
        with shown_errors():
            return max(SCORE_FLOOR, self.models.get(model, workspace).config.threshold)


def scene(seen: Seen | None, overlap: float, merge: bool) -> dict[str, Any] | None:
    """Return all that the viewer needs to draw at any threshold."""
    if seen is None:
        return None
    found = seen.found.nms(overlap, across_labels=merge)
    if merge:
        found = replace(found, labels=[OBJECT] * len(found))
    return {
        "result": found.to_dict(),
        "preview": seen.preview,
        "colors": [[label, label_color(label)] for label in dict.fromkeys(found.labels)],
        "objectness": found.objectness.astype(float).round(decimals=3).tolist(),
        "cellBoxes": found.cell_boxes.astype(float).round(decimals=1).tolist(),
    }


def add_endpoint(models: Models) -> None:
    def detect(
        image: str | None,
        threshold: float | None = None,
        overlap: float = DEFAULT_OVERLAP,
        across_labels: bool = False,
        tile: bool = False,
        model: str = models.first,
    ) -> dict[str, Any]:
        """Find the objects in an image. Without a threshold, the model's own is used."""
        with shown_errors():
            if image is None:
                raise ValueError("Send an image.")
            options = {"overlap": overlap, "across_labels": across_labels, "tile": _tile(image, tile)}
            return _named_as_uploaded(models.get(model).detect(image, threshold, **options)).to_dict()

    with gr.Group(visible=False):
        inputs = [
            upload_box(),
            gr.Number(None),
            gr.Number(DEFAULT_OVERLAP),
            gr.Checkbox(),
            gr.Checkbox(),
            gr.Textbox(models.first),
        ]
        gr.Button().click(detect, inputs, gr.JSON(), api_name="detect", concurrency_limit=AT_ONCE)


def _tile(photo: str | Image.Image, wanted: bool) -> int | None:
    """Return a tile size at which the largest photo takes only seconds."""
    return max(DEFAULT_TILE, max(read_header(photo)[:2]) // MAX_TILES_ALONG) if wanted else None


def _named_as_uploaded(found: Detections) -> Detections:
    return replace(found, name=found.name and Path(found.name).name)
