"""`gridbox demo`: serves the page."""

from ...demo import launch


def run(model: str, port: int | None, project: str | None) -> None:
    launch(model, port, project)
