import json
import logging
import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).parent.parent
SCRATCH = tempfile.TemporaryDirectory(prefix="gridbox-tests-")
os.environ.update(
    GRIDBOX_CACHE=f"{SCRATCH.name}/cache",
    GRIDBOX_BF16="0",  # the tests of bf16 turn it on; the others expect the same numbers on any CPU
    GRIDBOX_PROJECTS=f"{SCRATCH.name}/projects",
    GRADIO_TEMP_DIR=f"{SCRATCH.name}/uploads",
    GRADIO_ANALYTICS_ENABLED="False",
    HF_HUB_ETAG_TIMEOUT="3600",  # one of over 24 days, from the environment, overflows in the Hub's client
    ORT_DISABLE_TELEMETRY="1",
    PYTHONPATH=str(ROOT),
)
pytest_plugins = ["page_fixtures"]
settings.register_profile("quick", max_examples=60, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def detector():
    """The bundled model. A test that changes weights loads its own."""
    from gridbox import Detector

    return Detector.from_pretrained(device="cpu")


@pytest.fixture
def in_float(monkeypatch):
    """Models that are compiled from here on stay in float32, for comparisons that int8 would blur."""
    monkeypatch.setenv("GRIDBOX_INT8", "0")


@pytest.fixture(scope="session")
def astronaut():
    return ROOT / "examples" / "astronaut.jpg"


@pytest.fixture(scope="session")
def cat():
    return ROOT / "examples" / "cat.jpg"


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    from gridbox.train.scenes import write_scenes

    return write_scenes(tmp_path_factory.mktemp("scenes"), 40)


@pytest.fixture(scope="session")
def new_scenes(tmp_path_factory):
    from gridbox.train.scenes import write_scenes

    return write_scenes(tmp_path_factory.mktemp("new-scenes"), 16, first_seed=1000)


@pytest.fixture(scope="session")
def shapes_model(scenes, tmp_path_factory):
    """The folder of a model that was trained on `scenes`."""
    from gridbox.train import fit

    folder = tmp_path_factory.mktemp("shapes") / "model"
    fit(scenes, folder, size=160, views=4, steps=120)
    return folder


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GRIDBOX_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


class Ran:
    def __init__(self, code, out, err):
        self.code, self.out, self.err = code, out, err

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def cli(capsys):
    """Run a command in this process."""
    from gridbox.cli import main

    def run(*arguments):
        capsys.readouterr()
        code, message = 0, ""
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code, message = (1, stop.code) if isinstance(stop.code, str) else (stop.code, "")
        logging.getLogger("gridbox").handlers.clear()  # its stream closes with this test
        out, err = capsys.readouterr()
        return Ran(code, out, err + message)

    return run


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """Point the real Hub client at a stand-in on loopback."""
    from fake_hub import FakeHub
    from huggingface_hub import constants

    with FakeHub() as server:
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub-cache"))
        monkeypatch.setenv("HF_TOKEN", server.token)
        yield server
