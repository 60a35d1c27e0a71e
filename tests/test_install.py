"""The wheel and the Space, each run from a folder that knows nothing of the checkout."""

import json
import os
import shutil
import socket
import subprocess
import sys
import sysconfig
import time
import venv
from contextlib import contextmanager

import pytest
import yaml
from conftest import ROOT
from gradio_client import Client, handle_file

CLEAN = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def environment(folder):
    """Make a Python that has our dependencies, but not our editable install."""
    venv.create(folder, symlinks=True)
    packages = sysconfig.get_path("purelib", vars={"base": folder})
    with open(f"{packages}/dependencies.pth", "w") as file:
        file.write(sysconfig.get_path("purelib"))
    return folder / "bin" / "python"


@contextmanager
def serving(command, folder, **variables):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with subprocess.Popen(
        command, cwd=folder, env=CLEAN | variables | {"GRADIO_SERVER_PORT": str(port)}
    ) as server:
        try:
            for _ in range(600):
                with socket.socket() as probe:
                    if server.poll() is not None or probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.2)
            yield Client(f"http://127.0.0.1:{port}", verbose=False)
        finally:
            server.kill()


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
    return python.with_name("gridbox")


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

    for name, content in files.items():
        (tmp_path / "space" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "space" / name).write_bytes(content)
    (tmp_path / "space/spaces.py").write_text("def GPU(function): open('registered', 'w').close()")
    with serving(
        [environment(tmp_path / "env"), "app.py"], tmp_path / "space", SPACES_ZERO_GPU="true"
    ) as client:
        answer = client.predict(handle_file(scenes / "scene-0.jpg"), api_name="/detect")
    assert answer["detections"][0]["label"] in ("circle", "square", "triangle")
    assert (tmp_path / "space/registered").exists()
