"""Puts the tabs together, and serves them with settings that are safe in public."""

import os
from typing import Any

import gradio as gr

from .common import KEEP_SECONDS, MAX_UPLOAD_MB, PRIVATE, STATIC
from .detect import DetectTab, add_endpoint
from .models import Models
from .teach import TeachTab
from .workspace import Workspace

INTRO = """\
# Gridbox
An object detector for people without a GPU. See how it decides, or teach it your own objects in a minute.
"""


def build_page(models: Models) -> gr.Blocks:
    with gr.Blocks(title="Gridbox", analytics_enabled=False, delete_cache=(600, KEEP_SECONDS)) as page:
        gr.Markdown(INTRO)
        workspace = gr.State(Workspace(), time_to_live=KEEP_SECONDS, delete_callback=Workspace.close)
        with gr.Tabs() as tabs:
            with gr.Tab("Detect", id="detect"):
                detect = DetectTab(models, workspace)
            with gr.Tab("Teach", id="teach"):
                TeachTab(models, workspace, detect, tabs)
        # Gradio expires only a state that a listener has returned, and counts from the last time.
        gr.on(
            [page.load, gr.Timer(600).tick], lambda same: same, workspace, workspace, queue=False, **PRIVATE
        )
        add_endpoint(models)
    return page.queue(max_size=200)


def serve(model: str, port: int | None, **options: Any) -> Any:
    page = build_page(Models(model))
    page.launch(
        server_name=None if os.environ.get("SPACE_ID") else os.environ.get("GRADIO_SERVER_NAME", "127.0.0.1"),
        server_port=port,
        max_file_size=f"{MAX_UPLOAD_MB}mb",
        theme=gr.themes.Default(font=["system-ui", "sans-serif"], font_mono=["ui-monospace", "monospace"]),
        css_paths=STATIC / "page.css",
        footer_links=["api"],
        share=False,
        ssr_mode=False,
        run_history=False,
        enable_monitoring=False,
        **options,
    )
    return page
