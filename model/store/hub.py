"""Finding a model by its name, and talking to the Hugging Face Hub."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import huggingface_hub
from huggingface_hub import errors

from ..names import BUNDLED_MODELS
from .folder import BUNDLE, CONFIG, WEIGHTS, current

HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


def locate(name: str | os.PathLike[str], **hub_options: Any) -> Path:
    """Return the folder of a bundled model, a local one, or one downloaded from the Hub."""
    path = Path(name).expanduser()
    if name in BUNDLED_MODELS:
        return BUNDLE / path
    if current(path, CONFIG).is_file():
        return path
    if path.exists():
        raise FileNotFoundError(f"{name} is not a model folder: give the folder that holds {CONFIG}")
    # "runs/typo" has the form of a Hub id, but where a folder "runs" exists it means a folder.
    if isinstance(name, str) and HUB_ID.fullmatch(name) and (hub_options or not path.parent.exists()):
        return download(name, **hub_options)
    raise FileNotFoundError(
        f"{name}: no such model folder. A model is a folder, a Hub id such as user/model, "
        f"or one of {', '.join(BUNDLED_MODELS)}"
    )


def download(repo_id: str, **options: Any) -> Path:
    """Fetch a model's config and weights from one commit, or find them in the Hub's local cache."""
    with hub_errors(repo_id):
        folder = Path(huggingface_hub.hf_hub_download(repo_id, CONFIG, **options)).parent
        huggingface_hub.hf_hub_download(repo_id, WEIGHTS, **{**options, "revision": folder.name})
    return folder


def upload(
    repo_id: str,
    kind: str,
    files: Callable[[str], Mapping[str, bytes]],
    private: bool,
    token: str | None,
    **commit_options: Any,
) -> str:
    """Commit `files(the repository's full id)` to a model or a Space, and return its address."""
    api = huggingface_hub.HfApi(token=token)
    with hub_errors(repo_id, writing=True):
        sdk = "gradio" if kind == "space" else None
        hardware = commit_options.pop("space_hardware", None)
        url = api.create_repo(
            repo_id, repo_type=kind, private=private, exist_ok=True, space_sdk=sdk, space_hardware=hardware
        )
        additions = [huggingface_hub.CommitOperationAdd(*file) for file in files(url.repo_id).items()]
        commit_options.setdefault("commit_message", f"Upload a Gridbox {kind}")
        api.create_commit(url.repo_id, additions, repo_type=kind, **commit_options)
    return str(url)


@contextmanager
def hub_errors(repo_id: str, writing: bool = False) -> Iterator[None]:
    """Turn the Hub client's long errors into one line with the next step."""
    try:
        yield
    except errors.LocalEntryNotFoundError as error:
        raise ConnectionError(
            f"{repo_id}: no such folder, no earlier download, and the Hub cannot be reached"
        ) from error
    except errors.RevisionNotFoundError as error:
        raise FileNotFoundError(f"{repo_id} has no such revision") from error
    except errors.EntryNotFoundError as error:
        raise FileNotFoundError(
            f"{repo_id} is not a Gridbox model: it needs {CONFIG} and {WEIGHTS}"
        ) from error
    except errors.HfHubHTTPError as error:
        status = error.response.status_code
        if writing and status in (401, 403):
            advice = "run `hf auth login` with a token that may write there"
            raise PermissionError(f"{repo_id}: the Hub refused the token; {advice}") from error
        if status in (401, 403, 404):
            advice = "check the name or, if it is private, run `hf auth login`"
            raise FileNotFoundError(f"{repo_id}: no such folder or Hub model; {advice}") from error
        raise OSError(f"{repo_id}: the Hub answered {status}: {error.server_message}") from error
    except Exception as error:
        if type(error).__module__.startswith("httpx"):  # the client's transport differs by version
            raise ConnectionError(f"{repo_id}: the Hub cannot be reached ({error})") from error
        raise
