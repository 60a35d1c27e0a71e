"""Uploads that take the Hub client's path for large files: to the stand-in, and if asked, to the real Hub."""

import hashlib
import os
import secrets
import subprocess
import sys

import huggingface_hub
import pytest
from fake_large_files import LargeFileHub

from gridbox import Detector, Predictor
from gridbox.model.store.folder import BUNDLE
from gridbox.space import publish_space

WEIGHTS = "model/pretrained/gridbox-fast/model.safetensors"
REAL_TOKEN = os.environ.get("GRIDBOX_TEST_HUB_TOKEN")


@pytest.mark.parametrize("storage", ["xet", "lfs"])
def test_a_spaces_weights_go_to_the_storage_for_large_files(storage, tmp_path):
    weights = (BUNDLE / "gridbox-fast/model.safetensors").read_bytes()
    with LargeFileHub() as hub:
        variables = {  # in a new process, since hf_xet reads them once
            "HF_ENDPOINT": hub.url,
            "HF_TOKEN": hub.token,
            "HF_HUB_DISABLE_XET": str(int(storage == "lfs")),
            "HF_XET_CACHE": str(tmp_path),
            "HF_XET_DATA_DEFAULT_CAS_ENDPOINT": hub.url,
            "HF_XET_TELEMETRY_ENABLED": "false",
        }
        command = [sys.executable, "-m", "gridbox", "space", "me/demo"]
        subprocess.run(command, check=True, env=os.environ | variables, timeout=240)
    files = hub.files("me/demo")
    assert b"launch(" in files["app.py"]
    assert any(name.endswith("static/icon.svg") for name in files)
    assert hub.settings["me/demo"]["private"]
    if storage == "lfs":
        assert files[WEIGHTS] == weights
    else:
        assert (files[WEIGHTS]["oid"], files[WEIGHTS]["size"]) == (
            hashlib.sha256(weights).hexdigest(),
            len(weights),
        )
        assert sum(size for path, size in hub.xet_uploads if "xorbs" in path) > len(weights) / 2


@pytest.mark.skipif(
    not REAL_TOKEN, reason="set GRIDBOX_TEST_HUB_TOKEN to make and delete private repositories"
)
@pytest.mark.parametrize("kind", ["model", "space"])
def test_the_real_hub(kind, cat, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", REAL_TOKEN)
    api = huggingface_hub.HfApi()
    repo_id = f"{api.whoami()['name']}/gridbox-test-{secrets.token_hex(4)}"
    try:
        if kind == "model":
            Detector.from_pretrained("gridbox-accurate").push_to_hub(repo_id)  # far over 10 MB
            assert Predictor.from_pretrained(repo_id, cache_dir=tmp_path).detect(cat).labels[0] == "cat"
        else:
            publish_space(repo_id, "gridbox-fast", hardware=os.environ.get("GRIDBOX_TEST_HUB_HARDWARE"))
            assert api.file_exists(repo_id, WEIGHTS, repo_type=kind)
        assert api.repo_info(repo_id, repo_type=kind).private
    finally:
        api.delete_repo(repo_id, repo_type=kind, missing_ok=True)
