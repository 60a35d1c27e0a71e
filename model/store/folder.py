"""Model folders, whose files are replaced together or not at all.

A save writes a draft folder and commits it by renaming it to `.incoming`; only then do its files
move into place. Readers look in `.incoming` first, so a kill at any moment leaves a whole model.
"""

import logging
import os
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from ..cache import fingerprint
from ..config import Config
from ..files import ForeignFileError, is_foreign

CONFIG = "config.json"
WEIGHTS = "model.safetensors"
WEIGHTS_ABOVE_TRUNK = "neck-and-head.safetensors"  # bundled models whose trunk is on the Hub
GRAPH = "graph.onnx"
CALIBRATION = "int8.safetensors"
CARD = "README.md"
MODEL_FILES = (CONFIG, WEIGHTS, GRAPH, CALIBRATION)
BUNDLE = Path(__file__).parent.parent / "pretrained"
INCOMING = ".incoming"
CONFIG_MARK, CARD_MARK = b'"neck_width"', b"library_name: gridbox"  # in every format version

Arrays = Mapping[str, np.ndarray]
log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Calibration:
    """The convolutions' inputs, as int8 needs them, and a hash of the model that they were measured on."""

    inputs: Arrays
    model: str

    @classmethod
    def of(cls, inputs: Arrays, weights: Arrays, config: Config) -> Self:
        return cls(inputs, fingerprint(as_float32(weights), config.signature))

    def if_for(self, weights: Arrays, config: Config) -> Arrays:
        """Return the inputs if this is still that model, and else none, which keeps it in float."""
        return self.inputs if self.model == self.of({}, weights, config).model else {}

    def pack(self) -> bytes:
        return safetensors.numpy.save(dict(self.inputs), {"model": self.model})


def current(folder: Path, name: str) -> Path:
    """Return the path of the latest committed version of a file in a model folder."""
    incoming = folder / INCOMING / name
    return incoming if incoming.exists() else folder / name


def weights_above_trunk(folder: Path) -> Path | None:
    """Return the weights of a model that leaves its trunk's to their publisher, and None for any other."""
    path = folder / WEIGHTS_ABOVE_TRUNK
    return path if path.exists() and not current(folder, WEIGHTS).exists() else None


def read_tensors(path: Path, framework: str = "numpy") -> tuple[dict[str, Any], dict[str, str]]:
    """Return a safetensors file's tensors and its metadata."""
    if not path.is_file():
        raise FileNotFoundError(f"{path} is missing; Gridbox reads weights from safetensors only")
    try:
        with safe_open(path, framework) as file:
            names = file.keys()
            return {name: file.get_tensor(name) for name in names}, file.metadata() or {}
    except (SafetensorError, TypeError) as error:
        raise ValueError(f"{path} is damaged or cut off ({error}): copy or download it again") from error


def read_calibration(folder: Path) -> Calibration | None:
    if not (path := current(folder, CALIBRATION)).exists():
        return None
    inputs, metadata = read_tensors(path)
    return Calibration(inputs, metadata.get("model", ""))


def as_float32(weights: Arrays) -> Arrays:
    return {
        name: array.astype(np.float32) if array.dtype == np.float16 else array
        for name, array in weights.items()
    }


def as_float16(weights: Arrays) -> Arrays:
    """Kernels take 16 bits; statistics always keep 32."""
    return {name: array.astype(np.float16) if array.ndim > 1 else array for name, array in weights.items()}


def holds_model(folder: Path) -> bool:
    config = current(folder, CONFIG)
    return config.exists() and not is_foreign(config, CONFIG_MARK)


def refuse_foreign(folder: Path, names: Iterable[str]) -> None:
    """Files of these names are ours only beside a Gridbox config."""
    if not holds_model(folder):
        for name in names:
            if (folder / name).exists():
                raise ForeignFileError(folder / name)


def write_model(folder: Path, files: Mapping[str, bytes]) -> None:
    """Replace the named files in a `locked` folder as one step, and leave its other files alone."""
    refuse_foreign(folder, files.keys() - {CARD})
    if CARD in files and is_foreign(folder / CARD, CARD_MARK):
        log.info("%s is your own, so no model card is written", folder / CARD)
        files = {name: content for name, content in files.items() if name != CARD}
    draft = folder / ".gridbox-draft"
    shutil.rmtree(draft, ignore_errors=True)
    try:
        draft.mkdir()
        for name, content in files.items():
            with open(draft / name, "wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        _settle(folder)
        draft.rename(folder / INCOMING)
    except OSError as error:
        raise OSError(error.errno, f"could not save the model ({error.strerror})", str(folder)) from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    _settle(folder)


def _settle(folder: Path) -> None:
    if (folder / INCOMING).is_dir():
        for path in list((folder / INCOMING).iterdir()):
            path.replace(folder / path.name)
        (folder / INCOMING).rmdir()
