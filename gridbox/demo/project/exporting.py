"""Downloads: a whole project or one model, zipped as it is sent."""

import io
import json
import re
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath

from .coco_file import LABEL_FILE, as_coco
from .contents import Contents, Entry, by_id
from .folder import Project
from .importing import UPLOADS
from .trained import MODELS_FOLDER

Members = Mapping[str, Path | bytes]


def named_contents(project: Project, folder: str = "") -> tuple[Contents, dict[str, Path]]:
    """Return the project with each photo under the name that the user knows, and each name's file."""
    photos, files, taken = list[Entry](), dict[str, Path](), set[str]()
    for photo in project.photos():
        parts = [re.sub(r'^[. ]+|[\x00-\x1f\\:*?"<>|]', "_", part) for part in photo.name.split("/") if part]
        name, suffix = PurePosixPath(*parts or ["photo"]), PurePosixPath(photo.file).suffix
        if name.suffix.lower() != suffix.lower():
            name = name.with_name(name.name + suffix)
        if str(name).casefold() in taken:
            name = name.with_stem(f"{name.stem}-{photo.id[:8]}")
        taken.add(str(name).casefold())
        photos.append(photo.replace(file=str(folder / name)))
        files[photos[-1].file] = project.path(photo.id)
    return replace(project.contents, photos=by_id(photos)), files


def project_members(project: Project) -> Members:
    with project.lock:
        contents, files = named_contents(project, UPLOADS)
    members: dict[str, Path | bytes] = {LABEL_FILE: json.dumps(as_coco(contents)).encode(), **files}
    for number, folder in project.models.folders().items():
        members |= model_members(folder, f"{MODELS_FOLDER}/{number}")
    return members


def model_members(folder: Path, name: str) -> Members:
    return {f"{name}/{path.name}": path for path in folder.glob("[!.]*") if path.is_file()}


def zipped(members: Members) -> Iterator[bytes]:
    """Yield a zip, one member at a time. Photos and weights do not compress, so nothing is."""
    pipe = _Pipe()
    with zipfile.ZipFile(pipe, "w", strict_timestamps=False) as archive:
        for name, content in members.items():
            if isinstance(content, Path):
                archive.write(content, name)
            else:
                archive.writestr(name, content)
            yield pipe.drain()
    yield pipe.drain()


class _Pipe(io.RawIOBase):
    """A file that cannot seek, so that `zipfile` never goes back to what was already sent."""

    def __init__(self) -> None:
        self.chunks: list[bytes] = []

    def write(self, chunk: bytes) -> int:  # type: ignore[override]
        self.chunks.append(bytes(chunk))
        return len(chunk)

    def drain(self) -> bytes:
        chunks, self.chunks = self.chunks, []
        return b"".join(chunks)
