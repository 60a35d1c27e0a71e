"""The wheel and the Space, each run from a folder that knows nothing of the checkout."""

import json
import shutil
import subprocess
import sys

import pytest
import yaml
from conftest import ROOT
from gradio_client import handle_file
from isolated import CLEAN, environment, serving, unpack


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    shutil.copytree(ROOT, folder / "source", ignore=shutil.ignore_patterns(".*", "build", "*.egg-info"))
    python = environment(folder / "env")
    install = [
        sys.executable,
        "-m",
        "pip",
        "--python",
        python,
        "install",
        "-q",
        "--no-deps",
        "--ignore-installed",
    ]
    subprocess.run([*install, folder / "source"], check=True, env=CLEAN)
    shutil.rmtree(folder / "source")
    return shutil.which("gridbox", path=python.parent)


def test_a_wheel_runs_beside_a_users_own_model_py(installed, tmp_path, cat):
    for name in ("model.py", "train.py"):
        (tmp_path / name).write_text("raise SystemExit('the wrong module')")
    line = subprocess.check_output([installed, "detect", cat], cwd=tmp_path, env=CLEAN)
    assert json.loads(line)["detections"][0]["label"] == "cat"
    with serving([installed, "demo"], tmp_path) as client:
        assert client.predict(handle_file(cat), api_name="/detect")["detections"][0]["label"] == "cat"


def test_a_space_starts_from_its_uploaded_files_alone(installed, hub, cli, shapes_model, scenes, tmp_path):
    assert cli("space", "me/demo", "--model", shapes_model).out == f"{hub.url}/spaces/me/demo\n"
    subprocess.run(
        [installed, "space", "me/wheel", "--model", shapes_model],
        check=True,
        cwd=tmp_path,
        env=CLEAN | {"HF_ENDPOINT": hub.url, "HF_TOKEN": hub.token},
    )
    files = hub.files("me/wheel")
    assert files.keys() == hub.files("me/demo").keys()
    assert (hub.settings["me/demo"]["private"], hub.settings["me/demo"]["sdk"]) == (True, "gradio")
    assert len(files["requirements.txt"].splitlines()) == len(
        (ROOT / "requirements.txt").read_text().splitlines()
    )
    assert len(yaml.safe_load(files["README.md"].split(b"---")[1])["short_description"]) <= 60

    with serving([environment(tmp_path / "env"), "app.py"], unpack(files, tmp_path / "space")) as client:
        answer = client.predict(handle_file(scenes / "scene-0.jpg"), api_name="/detect")
    assert answer["detections"][0]["label"] in ("circle", "square", "triangle")
