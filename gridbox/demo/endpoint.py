"""The public `/detect` endpoint."""

import asyncio
import html
from functools import partial
from pathlib import Path
from typing import Any

import gradio as gr

from gridbox.errors import USER_ERRORS
from gridbox.model.choices import DEFAULT_OVERLAP

from . import detection
from .messages import visitor_message
from .models import Models
from .threads import DETECTING, run_on


def add_endpoint(models: Models) -> None:
    async def detect(
        image: str | None,
        threshold: float | None = None,
        overlap: float = DEFAULT_OVERLAP,
        across_labels: bool = False,
        tile: bool = False,
        model: str | None = None,
        labels: list[str] | str | None = None,
    ) -> dict[str, Any]:
        """Find the objects in an image. With `labels` and no `model`, gridbox-open finds them by name."""
        try:
            if image is None:
                raise ValueError("Send an image.")
            if overlap is None:
                raise ValueError("overlap must be between 0 and 1, such as 0.5")
            if not _are_names(labels):
                raise ValueError('labels are a list of names, such as ["cat", "red mug"]')
            loaded = await asyncio.wrap_future(models.named(model, bool(labels)))
            work = partial(detection.detect, overlap=overlap, across_labels=across_labels)
            return (await run_on(DETECTING, work, loaded, Path(image), labels, tile, threshold)).to_dict()
        except USER_ERRORS as error:
            folders = [Path(image).parent] if image else []
            raise gr.Error(html.escape(visitor_message(error, *folders)), print_exception=False) from error

    with gr.Group(visible=False):
        inputs = [
            gr.File(),  # gr.Image would open the file itself, and refuse some that we read
            gr.Number(None),
            gr.Number(DEFAULT_OVERLAP),
            gr.Checkbox(),
            gr.Checkbox(),
            gr.Textbox(),
            gr.JSON(),
        ]
        # No limit here, or calls that wait for the Hub would fill it; DETECTING limits the real work.
        gr.Button().click(detect, inputs, gr.JSON(), api_name="detect", concurrency_limit=None)


def _are_names(labels: object) -> bool:
    is_list = isinstance(labels, list) and all(isinstance(name, str) for name in labels)
    return is_list or isinstance(labels, str | None)
