"""The Space on ZeroGPU, with the real `spaces` package and a stand-in for its API."""

import json
import os
import subprocess
import sys

import psutil
import pytest
from fake_zero_gpu import fake_zero_gpu
from gradio_client import handle_file
from isolated import CLEAN, environment, serving, unpack

from gridbox import demo
from gridbox.space import space_files

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="ZeroGPU is Linux, and `spaces` counts on it")

TRAIN_BESIDE_THE_PAGE = """
import json, sys
from concurrent.futures import ThreadPoolExecutor
from gridbox.demo import launch

launch(prevent_thread_lock=True)
import torch
from gridbox.train import fit

with ThreadPoolExecutor() as worker:  # as the page trains
    model = worker.submit(fit, sys.argv[1], "trained", size=96, views=1, steps=3).result()
print(json.dumps([sorted(model.labels), torch.cuda.is_available(), torch.get_num_threads()]))
"""


@pytest.fixture
def space(tmp_path):
    """The uploaded files in a folder, and a Python that has only their requirements."""
    return unpack(space_files("gridbox-fast"), tmp_path / "space"), environment(tmp_path / "env")


@pytest.fixture
def zero_gpu(tmp_path):
    with fake_zero_gpu() as (url, requests):
        variables = {
            "SPACES_ZERO_GPU": "true",
            "SPACES_ZERO_DEVICE_API_URL": url,
            "ZEROGPU_OFFLOAD_DIR": str(tmp_path / "offload"),
            "GRIDBOX_CACHE": str(tmp_path / "cache"),  # empty, so that nothing is compiled already
            "CPU_CORES": "1",
            "OMP_NUM_THREADS": "2",
        }
        yield variables, requests


@linux_only
def test_the_space_starts_and_detects_in_the_compiled_runtime(space, zero_gpu, cat, capfd):
    (folder, python), (variables, requests) = space, zero_gpu
    with serving([python, "app.py"], folder, **variables) as client:
        answer = client.predict(handle_file(cat), api_name="/detect")
        server = max(psutil.Process().children(), key=psutil.Process.create_time)
        libraries = [region.path for region in server.memory_maps()]
    assert answer["detections"][0]["label"] == "cat"
    assert requests == ["/startup-report"]  # which is sent only if a function asks for a GPU
    assert "compiling failed" not in capfd.readouterr().err
    assert any("openvino" in library and "cpu_plugin" in library for library in libraries)


@linux_only
def test_the_space_trains_on_its_share_of_the_cores(space, zero_gpu, scenes):
    (folder, python), (variables, requests) = space, zero_gpu
    command = [python, "-c", TRAIN_BESIDE_THE_PAGE, scenes]
    printed = subprocess.check_output(command, cwd=folder, env=CLEAN | variables)
    assert json.loads(printed.splitlines()[-1]) == [["circle", "square", "triangle"], False, 1]
    assert (folder / "trained/report.html").exists()
    assert requests == ["/startup-report"]


@pytest.mark.parametrize(
    ("cores", "threads"),
    [("2", "2"), ("2.5", "2"), ("0.5", "1"), ("-3", "1"), ("1e9", "8")]
    + [(bad, None) for bad in ("", "two", "500m", "nan", "inf")],
)
def test_cpu_cores_sets_the_threads_or_is_ignored(monkeypatch, cores, threads):
    monkeypatch.setattr("gridbox.demo.page.serve", lambda *_: None)
    monkeypatch.setattr(os, "cpu_count", lambda: 8)
    monkeypatch.setattr(os, "environ", {"CPU_CORES": cores})
    demo.launch()
    assert os.environ.get("OMP_NUM_THREADS") == threads
