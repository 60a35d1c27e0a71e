"""The Teach tab: labels from a zip, from drawing or from a sample; then train, download and push."""

import html
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path
from typing import Any

import gradio as gr

from gridbox.errors import USER_ERRORS
from gridbox.model.detector import Detector
from gridbox.train.data.photos import Dataset
from gridbox.train.evaluation.report import polyline
from gridbox.train.fitting import fit
from gridbox.train.progress import Progress

from .common import MAX_TRAINING_SECONDS, MAX_UPLOAD_MB, PRIVATE, component, shown_errors, visitor_message
from .detect import DetectTab
from .models import YOURS, Models
from .workspace import Workspace

FORMATS = "Pascal VOC, COCO, YOLO, LabelMe, CVAT, Label Studio or CSV"


class TeachTab:
    def __init__(self, models: Models, workspace: gr.State, detect: DetectTab, tabs: gr.Tabs) -> None:
        self.models = models
        seconds = gr.Slider(10, MAX_TRAINING_SECONDS, 30, step=5, label="Seconds to train")
        with gr.Tabs():
            with gr.Tab("Try a sample"):
                gr.Markdown("Generated circles, squares and triangles: new to the bundled models.")
                on_sample = gr.Button("Train on the sample", variant="primary")
            with gr.Tab("Upload a dataset"):
                archive = gr.File(
                    label=f"A zip of up to {MAX_UPLOAD_MB} MB: {FORMATS}",
                    file_types=[".zip"],
                    height=140,
                    elem_id="archive",
                )
                on_zip = gr.Button("Train on the zip", variant="primary")
            with gr.Tab("Draw boxes"):
                photos = gr.File(label="Add photos", file_count="multiple", height=140, elem_id="photos")
                draft = gr.Checkbox(True, label="Start from the boxes of the model in Detect")
                annotator = component("annotator")
                with gr.Row():
                    on_drawn = gr.Button("Train on these boxes", variant="primary")
                    save_labels = gr.Button("Download the labels as COCO")
        monitor = component("monitor")
        cancel = gr.Button("Cancel", visible=False)
        with gr.Column(visible=False) as result:
            with gr.Row():
                use = gr.Button("Use it in Detect", variant="primary")
                download = gr.DownloadButton("Download the model")
            with gr.Accordion("Push it to the Hub", open=False):
                _add_push_form(workspace)
        report = component("report")

        for button, read, source in (
            (on_sample, Workspace.sample_dataset, gr.State()),
            (on_zip, Workspace.zipped_dataset, archive),
            (on_drawn, Workspace.drawn_dataset, annotator),
        ):
            outputs = [monitor, cancel, result, download, report]
            button.click(
                partial(self.train, read),
                [workspace, source, seconds],
                outputs,
                concurrency_id="train",
                **PRIVATE,
            )
        cancel.click(Workspace.stop_training, workspace, queue=False, **PRIVATE)
        photos.upload(
            self.add_photos,
            [workspace, photos, annotator, draft, detect.model],
            [annotator, photos],
            **PRIVATE,
        )
        labels = gr.Textbox(visible=False)
        save = "(text) => { document.querySelector('#annotator .annotator').download(text) }"
        save_labels.click(_coco_text, [workspace, annotator], labels, **PRIVATE).success(
            None, labels, js=save, **PRIVATE
        )
        use.click(self.use, workspace, [detect.model, detect.threshold, detect.photo, tabs], **PRIVATE)

    def add_photos(
        self, workspace: Workspace, uploads: list[str], drawn: list[Any] | None, draft: bool, model: str
    ) -> tuple[list[Any], None]:
        with shown_errors():
            drafter, added = self.models.get(model, workspace) if draft else None, []
        for upload in uploads:
            try:
                added.append(workspace.add_photo(Path(upload), drafter))
            except USER_ERRORS as error:
                gr.Warning(html.escape(visitor_message(error)))
        return [*(drawn or []), *added], None

    def train(
        self, read: Callable[[Workspace, Any], Dataset], workspace: Workspace, source: Any, seconds: float
    ) -> Iterator[tuple[Any, ...]]:
        """Run `fit` in a thread, and yield the tab's state until it ends."""
        latest, losses = Progress("Reading the labels", 0), list[float]()
        cancelled = workspace.cancel = threading.Event()

        def note(progress: Progress) -> None:
            nonlocal latest
            if cancelled.is_set():
                raise KeyboardInterrupt
            latest = progress
            if progress.loss is not None:
                losses.append(progress.loss)

        def work() -> Detector:
            workspace.example = None
            dataset = read(workspace, source)
            workspace.example = workspace.example or dataset.photos[-1].path
            return fit(
                dataset, workspace.emptied("model"), seconds=min(seconds, MAX_TRAINING_SECONDS), progress=note
            )

        def status(text: str, fraction: float | None = None) -> dict[str, Any]:
            return {
                "text": text,
                "fraction": fraction,
                "loss": polyline(losses) if losses and fraction is not None else "",
            }

        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(work)
            try:
                yield status(latest.stage, 0), gr.update(visible=True), gr.skip(), gr.skip(), gr.skip()
                while wait([running], timeout=0.5).not_done:
                    yield status(latest.stage, latest.fraction), *[gr.skip()] * 4
            finally:
                cancelled.set()  # the visitor may have left
        hidden = gr.update(visible=False)
        try:
            workspace.detector = running.result()
        except (KeyboardInterrupt, *USER_ERRORS) as error:
            text = (
                "Cancelled."
                if isinstance(error, KeyboardInterrupt)
                else f"Training failed: {visitor_message(error)}"
            )
            yield status(text), hidden, gr.skip(), gr.skip(), gr.skip()
            return
        page = (workspace.folder / "model" / "report.html").read_text("utf-8")
        yield (
            status("Your model is ready."),
            hidden,
            gr.update(visible=True),
            str(workspace.zip_model()),
            {"page": page},
        )

    def use(self, workspace: Workspace) -> tuple[Any, ...]:
        with shown_errors():
            threshold = self.models.get(YOURS, workspace).config.threshold
        model = gr.update(choices=[YOURS, *self.models.names], value=YOURS)
        example = str(workspace.example) if workspace.example and workspace.example.exists() else gr.skip()
        return model, threshold, example, gr.Tabs(selected="detect")


def _coco_text(workspace: Workspace, drawn: list[Any] | None) -> str:
    with shown_errors():
        return workspace.write_labels(drawn).read_text()


def _add_push_form(workspace: gr.State) -> None:
    """Pushing takes the visitor's own token, and never falls back on the server's."""
    repo_id = gr.Textbox(label="Repository", placeholder="your-name/my-model")
    public = gr.Checkbox(label="Make it public")

    def push(space: Workspace, name: str, is_public: bool, token: str) -> str:
        with shown_errors():
            if not (token.strip() and space.detector):
                raise ValueError("Train a model, and sign in or give a token that may write.")
            return space.detector.push_to_hub(name.strip(), private=not is_public, token=token.strip())

    def push_signed_in(space: Workspace, name: str, is_public: bool, login: gr.OAuthToken | None) -> str:
        return push(space, name, is_public, login.token if login else "")

    inputs = [workspace, repo_id, public]
    if on_space := bool(os.environ.get("SPACE_ID") and os.environ.get("OAUTH_CLIENT_ID")):
        gr.LoginButton()
    else:
        inputs.append(gr.Textbox(label="Hub token with write access", type="password"))
    button, address = gr.Button("Push"), gr.Textbox(label="Its address", interactive=False)
    button.click(push_signed_in if on_space else push, inputs, address, **PRIVATE)
