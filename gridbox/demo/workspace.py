"""One visitor's photos, labels and model, in a folder whose name nobody else can guess."""

import json
import secrets
import shutil
import tempfile
import threading
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gradio.utils import get_upload_folder

from gridbox.model.detector import Detector
from gridbox.model.media.images import read_header
from gridbox.train.data.archive import unpack
from gridbox.train.data.formats.coco import coco_dataset
from gridbox.train.data.photos import Dataset
from gridbox.train.data.reader import read_dataset
from gridbox.train.scenes import draw_scene, write_scenes

from .common import MAX_DRAWN_PHOTOS, MAX_UNPACKED_MB, MAX_ZIP_FILES, preview_jpeg

SAMPLE_SCENES = 80


class Workspace:
    """Gradio copies an empty one for each visitor, and closes it when they have gone."""

    def __init__(self) -> None:
        self.detector: Detector | None = None
        self.photos: dict[str, Path] = {}  # to draw on, by id
        self.example: Path | None = None  # an image to try the trained model on
        self.cancel: threading.Event | None = None
        self._home: tempfile.TemporaryDirectory[str] | None = None

    @property
    def folder(self) -> Path:
        if self._home is None:
            Path(get_upload_folder()).mkdir(parents=True, exist_ok=True)
            self._home = tempfile.TemporaryDirectory(prefix=secrets.token_hex(16), dir=get_upload_folder())
        return Path(self._home.name)

    def emptied(self, name: str) -> Path:
        shutil.rmtree(self.folder / name, ignore_errors=True)
        (self.folder / name).mkdir()
        return self.folder / name

    def stop_training(self) -> None:
        if self.cancel:
            self.cancel.set()

    def close(self) -> None:
        self.stop_training()
        if self._home:
            self._home.cleanup()

    def add_photo(self, upload: Path, drafter: Detector | None) -> dict[str, Any]:
        """Keep a photo, and return it as the annotator shows it, with the drafter's boxes."""
        if len(self.photos) >= MAX_DRAWN_PHOTOS:
            raise ValueError(f"This page takes up to {MAX_DRAWN_PHOTOS} photos to draw on.")
        key, (width, height, _) = secrets.token_hex(4), read_header(upload)
        preview, path = self.folder / f"{key}.jpg", self.folder / "drawn" / upload.name
        preview.write_bytes(preview_jpeg(upload, 1200))
        path.parent.mkdir(exist_ok=True)
        self.photos[key] = path.with_stem(f"{path.stem}-{key}") if path.exists() else path
        shutil.copyfile(upload, self.photos[key])
        boxes = drafter.detect(upload).to_dict()["detections"] if drafter else []
        return {
            "id": key,
            "name": upload.name,
            "url": f"gradio_api/file={preview}",
            "width": width,
            "height": height,
            "boxes": boxes,
        }

    def write_labels(self, drawn: Sequence[dict[str, Any]] | None) -> Path:
        """Write the annotator's boxes as COCO beside their photos, and return the file."""
        entries = [
            (path.name, read_header(path)[:2], [(str(box["label"]), box["box"]) for box in photo["boxes"]])
            for photo in drawn or []
            if (path := self.photos.get(photo["id"])) and (photo["boxes"] or photo.get("seen"))
        ]
        if not any(objects for *_, objects in entries):
            raise ValueError("Add some photos, and draw a box round each object first.")
        labels = self.folder / "drawn" / "labels.coco.json"
        labels.write_text(json.dumps(coco_dataset(entries)))
        return labels

    def drawn_dataset(self, drawn: Sequence[dict[str, Any]] | None) -> Dataset:
        return read_dataset(self.write_labels(drawn), confined=True)

    def zipped_dataset(self, archive: str | None) -> Dataset:
        if not archive:
            raise ValueError("Upload a zip of images and their labels first.")
        folder = self.emptied("zip")
        unpack(Path(archive), folder, MAX_UNPACKED_MB * 10**6, MAX_ZIP_FILES)
        return read_dataset(folder, confined=True)

    def sample_dataset(self, _: None) -> Dataset:
        self.example = self.folder / "new-scene.jpg"
        draw_scene(SAMPLE_SCENES + 1)[0].save(self.example)
        return read_dataset(write_scenes(self.emptied("sample"), SAMPLE_SCENES))

    def zip_model(self) -> Path:
        with zipfile.ZipFile(self.folder / "my-model.zip", "w") as archive:
            for path in (self.folder / "model").glob("[!.]*"):
                archive.write(path, f"my-model/{path.name}")
        return self.folder / "my-model.zip"
