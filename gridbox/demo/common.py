"""The page's limits, and what both tabs need: browser components, previews and error messages."""

import html
import io
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import gradio as gr
from gradio.utils import get_upload_folder

from gridbox.errors import USER_ERRORS, explain
from gridbox.model.environment import cache_folder
from gridbox.model.media.images import ImageSource, load_reduced

STATIC = Path(__file__).parent / "static"

MAX_UPLOAD_MB = 300
MAX_UNPACKED_MB = 1000
MAX_ZIP_FILES = 20_000
MAX_DRAWN_PHOTOS = 500
MAX_TRAINING_SECONDS = 600
MAX_HUB_MODEL_MB = 200
KEEP_SECONDS = 2 * 3600  # then uploads, labels and trained models are deleted

# Gradio would make every listener a public endpoint.
PRIVATE: dict[str, Any] = {"api_visibility": "private"}


def component(name: str) -> gr.HTML:
    """Return the component in static/NAME.html and .js.

    Its template never mentions the value, since Gradio's templates evaluate what they are given.
    """
    template, shared, script = (
        (STATIC / file).read_text("utf-8") for file in (f"{name}.html", "canvas.js", f"{name}.js")
    )
    return gr.HTML(
        None, html_template=template, js_on_load=shared + script, elem_id=name, apply_default_css=False
    )


def preview_jpeg(source: ImageSource, side: int) -> bytes:
    """Return the upright photo without metadata, at most `side` pixels long."""
    image, _ = load_reduced(source, side // 2)
    image.thumbnail((side, side))
    file = io.BytesIO()
    image.save(file, "JPEG", quality=85)
    return file.getvalue()


def visitor_message(error: BaseException) -> str:
    """Explain an error, naming files without their place on the server."""
    roots = "|".join(
        re.escape(str(root)) for root in (get_upload_folder(), cache_folder(), tempfile.gettempdir())
    )
    return re.sub(rf"({roots})([/\\][\w.-]+(?=[/\\]))?[/\\]?", "", explain(error))


@contextmanager
def shown_errors() -> Iterator[None]:
    try:
        yield
    except USER_ERRORS as error:
        raise gr.Error(html.escape(visitor_message(error)), print_exception=False) from error
