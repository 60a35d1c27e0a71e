"""Model folders: config.json, model.safetensors and a card, replaced together or not at all.

A save writes a draft folder and commits it by renaming it to `.incoming`; only then do its files
move into place. Readers look in `.incoming` first, so a kill at any moment leaves a whole model.
"""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
from safetensors import SafetensorError
from torch import Tensor, nn

CONFIG = "config.json"
WEIGHTS = "model.safetensors"
WEIGHTS_ABOVE_TRUNK = "neck-and-head.safetensors"  # bundled models whose trunk is on the Hub
CARD = "README.md"
BUNDLE = Path(__file__).parent.parent / "pretrained"
INCOMING = ".incoming"


def current(folder: Path, name: str) -> Path:
    """Return the path of the latest committed version of a file in a model folder."""
    incoming = folder / INCOMING / name
    return incoming if incoming.exists() else folder / name


def write_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    """Replace the named files in `folder` as one step, and leave its other files alone."""
    draft = folder / ".draft"
    shutil.rmtree(draft, ignore_errors=True)
    try:
        draft.mkdir(parents=True)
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


def pack_weights(state: Mapping[str, Tensor], half: bool = False) -> bytes:
    """Return a safetensors file. With `half`, kernels take 16 bits; statistics always keep 32."""
    return safetensors.torch.save(
        {name: (t.half() if half and t.ndim > 1 else t).cpu().contiguous() for name, t in state.items()}
    )


def load_weights(module: nn.Module, path: Path, others: Mapping[str, Tensor]) -> None:
    """Load a safetensors file that, together with `others`, fits the module exactly."""
    if not path.is_file():
        raise FileNotFoundError(f"{path} is missing; Gridbox reads weights from safetensors only")
    try:
        state = {**others, **safetensors.torch.load_file(path)}
    except SafetensorError as error:
        raise ValueError(f"{path} is damaged or cut off ({error}): copy or download it again") from error
    wanted, given = ({(name, t.shape) for name, t in s.items()} for s in (module.state_dict(), state))
    if misfits := sorted({name for name, _ in wanted ^ given}):
        raise ValueError(
            f"{path} holds the weights of another model than {CONFIG} describes "
            f"({len(misfits)} tensors do not fit, such as {misfits[0]})"
        )
    module.load_state_dict(state)
