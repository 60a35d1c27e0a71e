"""`gridbox push`: uploads a model folder to the Hub."""

from pathlib import Path

from gridbox.model.detector import Detector


def run(folder: str, repo_id: str, public: bool) -> None:
    print(Detector.from_pretrained(Path(folder), device="cpu").push_to_hub(repo_id, private=not public))
