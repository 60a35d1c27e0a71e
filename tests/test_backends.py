"""Every way to run a network gives the network's own answers, and never stale ones."""

import copy
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gridbox import Detector, Predictor
from gridbox.model import export_onnx, load_image
from gridbox.model.compiling import Torch
from gridbox.model.inference import backends
from gridbox.model.inference.graph import Graph
from gridbox.model.inference.quantization import quantize_conv
from gridbox.model.inference.transform import Transform
from gridbox.model.network import devices, export
from gridbox.model.network.network import Decoded
from gridbox.model.network.weights import weight_arrays
from gridbox.train.int8 import measure_drift


@pytest.fixture(scope="module")
def squares(cat, astronaut):
    return [Transform(352).pixels(load_image(photo)) for photo in (cat, astronaut)]


def assert_same_outputs(backend, detector, squares):
    for square in squares:
        for found, wanted in zip(backend(square[None]), Torch(Decoded(detector))(square[None]), strict=True):
            assert found == pytest.approx(wanted, abs=2e-4)


def fail(*_, **__):
    raise RuntimeError("unusual operator")


def test_compiled_equals_eager(detector, squares, in_float):
    for model in (copy.deepcopy(detector), Predictor.from_pretrained()):
        assert model.backend() is model.backend()
        assert (model.backend().name, model.backend().precision) == ("OpenVINO", "float32")
        assert_same_outputs(model.backend(), detector, squares)


def test_onnx_runtime_equals_eager(detector, squares):
    assert_same_outputs(backends.OnnxRuntime(detector.graph(), threads=2), detector, squares)


def test_int8_stays_close(detector, squares):
    assert detector.backend().precision == "int8"
    drift = measure_drift(Torch(Decoded(detector)), detector.backend(), squares)
    assert drift.is_small
    assert drift.score_change > 1e-3


@pytest.mark.skipif(not backends.cpu_has_bf16(), reason="needs a processor with bf16")
def test_bf16_stays_close(detector, squares, in_float, monkeypatch):
    monkeypatch.delenv("GRIDBOX_BF16")
    backend = Predictor.from_pretrained().backend()
    drift = measure_drift(Torch(Decoded(detector)), backend, squares)
    assert backend.precision == "bf16"
    assert 1e-4 < drift.score_change < 0.06
    assert drift.box_agreement > 0.97


def test_without_the_deprecated_exporter(detector, squares, monkeypatch, tmp_path):
    monkeypatch.setattr(export, "_by_tracing", fail)
    other = Detector(detector.config)
    graph = export.detection_graph(other)
    assert b"site-packages" not in graph.operations
    graph = replace(graph, weights=weight_arrays(detector))  # none of its own weights was folded in
    assert_same_outputs(backends.compile_graph(graph, threads=2), detector, squares)
    assert (
        backends.compile_graph(replace(graph, calibration=detector.calibration.inputs), 2).precision == "int8"
    )
    export_onnx(other, tmp_path / "m.onnx")
    assert Predictor.from_pretrained(tmp_path / "m.onnx").backend()(np.stack(squares * 2))[0].shape[0] == 4


def test_a_network_that_cannot_be_exported_runs_and_saves_in_pytorch(detector, cat, monkeypatch, tmp_path):
    for name in ("_by_tracing", "_by_torch_export"):
        monkeypatch.setattr(export, name, fail)
    copy.deepcopy(detector).save_pretrained(tmp_path)
    predictor = Predictor.from_pretrained(tmp_path)
    assert (predictor.backend().name, predictor.detect(cat).labels) == ("PyTorch", ["cat"])


def by_optimizer(model, output):
    output.bias.grad = torch.ones(1)
    torch.optim.SGD([output.bias], lr=50).step()


def by_state_dict(model, output):
    model.load_state_dict(model.state_dict() | {"head.objectness.output.bias": torch.tensor([-50.0])})


def by_new_module(model, output):
    model.head.objectness.output = copy.deepcopy(output)
    model.head.objectness.output.bias.data.fill_(-50)


@pytest.mark.parametrize(
    "blind",
    [
        by_optimizer,
        by_state_dict,
        by_new_module,
        lambda _, output: output.bias.data.fill_(-50),  # no version counter sees this
        lambda _, output: output.weight.detach().numpy().fill(-50),
        lambda _, output: setattr(output.bias, "data", torch.tensor([-50.0])),
        lambda _, output: setattr(output, "bias", torch.nn.Parameter(torch.tensor([-50.0]))),
    ],
)
def test_changed_weights_never_answer_from_a_stale_graph(detector, cat, blind):
    model = copy.deepcopy(detector)
    model.calibration = None
    assert len(model.detect(cat)) > 0
    blind(model, model.head.objectness.output)
    assert len(model.detect(cat)) == 0


def test_shared_weights_stay_compiled_and_changed_ones_leave_int8(detector, cat):
    model = copy.deepcopy(detector)
    model.detect(cat)
    model.share_memory().train()
    assert model.backend() is model.backend()
    assert (model.backend().precision, model.training) == ("int8", True)
    model.config = model.config.replace(labels=[label.upper() for label in model.labels])
    model.neck.output.weight.data[3, 5] += 0.01
    assert (model.detect(cat).labels[0], model.backend().precision) == ("CAT", "float32")


def test_a_damaged_or_unwritable_cache_costs_only_time(cat, own_cache, monkeypatch):
    expected = Predictor.from_pretrained().detect(cat).to_dict()
    with monkeypatch.context() as patch:
        patch.setattr(backends.OpenVino, "_compile", fail)
        assert Predictor.from_pretrained().detect(cat).to_dict() == expected
    [file] = own_cache.glob("compiled/*")
    whole = file.read_bytes()
    file.write_bytes(whole[: 10**6] + bytes(10**6) + whole[2 * 10**6 :])
    assert Predictor.from_pretrained().detect(cat).to_dict() == expected
    monkeypatch.setenv("GRIDBOX_CACHE", str(file / "under-a-file"))
    assert Predictor.from_pretrained().detect(cat).to_dict() == expected


def test_only_our_own_exports_are_taken(detector, tmp_path):
    model = detector.graph().model()
    onnx.save(model, tmp_path / "bare.onnx")
    with pytest.raises(ValueError, match="not written by `gridbox export`"):
        Predictor.from_pretrained(tmp_path / "bare.onnx")
    with pytest.raises(FileExistsError, match="Gridbox did not write it"):
        export_onnx(detector, tmp_path / "bare.onnx")
    onnx.save(model, tmp_path / "apart.onnx", save_as_external_data=True)
    with pytest.raises(ValueError, match="refers to other files"):
        Graph((tmp_path / "apart.onnx").read_bytes())


@given(st.integers(0, 2**31), st.sampled_from([1, 2, 8]), st.sampled_from([1, 3]), st.sampled_from([0, -1]))
def test_a_quantised_convolution_is_close_to_the_exact_one(seed, groups, side, lowest):
    random = np.random.default_rng(seed)
    x = (random.uniform(lowest, 2, (1, 8, 6, 6)) * random.uniform(0.2, 5, (8, 1, 1))).astype(np.float32)
    kernel, bias = random.normal(size=(8, 8 // groups, side, side)), random.normal(size=8)
    inputs = np.stack([reduce(x, axis=(0, 2, 3)) for reduce in (np.min, np.max, np.mean)])
    conv = quantize_conv(kernel, bias, inputs, is_padded=side > 1)
    limits = np.iinfo(conv.zero_point.dtype)
    integers = ((x / conv.step[:, None, None]).round() + conv.zero_point[:, None, None]).clip(
        limits.min, limits.max
    )

    def convolve(*arrays):
        return torch.conv2d(*(torch.tensor(a).double() for a in arrays), padding=side // 2, groups=groups)

    exact = convolve(x, kernel, bias)
    rounded = convolve(integers, conv.kernel * conv.kernel_step[:, None, None, None], conv.bias)
    assert (rounded - exact).norm() < 0.03 * exact.norm()


def test_a_device_is_the_default_only_where_it_works(monkeypatch):
    monkeypatch.delenv("GRIDBOX_DEVICE", raising=False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert devices.choose_device().type == "cpu"
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", fail)  # as a card for which PyTorch has no kernels does
    assert devices.choose_device().type == "cpu"
    monkeypatch.setattr(torch, "ones", lambda *_, **__: torch.zeros(1))
    assert devices.choose_device().type == "cuda"


def test_the_library_opens_no_socket_and_leaves_the_process_as_it_was(cat, scenes, tmp_path):
    script = f"""
import ctypes, gc, os, signal, sys, torch
from PIL import Image, ImageFile
def state():
    return [gc.get_threshold(), torch.get_num_threads(), torch.compiler.disable,
            ImageFile.LOAD_TRUNCATED_IMAGES, signal.getsignal(signal.SIGINT),
            torch.get_rng_state().tolist(), "HEIF" in Image.OPEN]
def watch(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        print(event)
    if event == "ctypes.dlsym" and arguments[1] == "mallopt":
        print(event)
before = state()
sys.addaudithook(watch)
from gridbox import Detector
Detector.from_pretrained().detect({str(cat)!r})
print([name for name in ("gradio", "gridbox.train", "openvino_telemetry") if name in sys.modules])
from gridbox.train import fit
fit({str(scenes)!r}, {str(tmp_path)!r}, size=64, views=1, steps=2)
print(state() == before)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\nTrue\n"
