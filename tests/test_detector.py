import copy
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import safetensors.torch
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torch.testing import assert_close
from torchvision.models.detection import ssdlite320_mobilenet_v3_large
from torchvision.ops import box_iou

from gridbox import Detector
from gridbox.model import Config
from gridbox.model.inference.nms import Candidates, candidates, survivors
from gridbox.model.inference.tiles import merge_tiles, tile_windows
from gridbox.train.learning.start import bare_base
from gridbox.train.scenes import draw_scene


@pytest.mark.parametrize("name", ["gridbox-fast", "gridbox-accurate"])
def test_bundled_models_find_the_obvious(name, astronaut, cat):
    predict = (model := Detector.from_pretrained(name)).predictor(compiled=False)
    person = predict(astronaut, model.settings())
    assert person.labels[0] == "person"
    assert box_iou(person.boxes[:1], torch.tensor([[20, 15, 365, 512]])) > 0.6
    assert predict(cat, model.settings()).labels[0] == "cat"


def test_path_image_array_and_list_agree(detector, cat):
    first, *others = detector.detect([cat, str(cat), Image.open(cat), np.asarray(Image.open(cat))], 0.05)
    assert len(first) > 0
    assert first.scores.tolist() == sorted(first.scores.tolist(), reverse=True)
    for other in [*others, detector.detect(cat, 0.05)]:
        assert other.labels == first.labels
        assert_close(other.boxes, first.boxes, atol=0.01, rtol=0)
    assert detector.detect([]) == []


@pytest.mark.parametrize(("labels", "channels"), [(["a"], [1, 4]), (["a", "b", "c"], [1, 4, 3])])
def test_forward_gives_raw_maps_in_every_mode(labels, channels):
    model = Detector(Config(labels=labels))
    assert {layer.kernel_size for layer in model.head.modules() if hasattr(layer, "kernel_size")} == {(1, 1)}
    assert not any(weight.requires_grad for weight in model.trunk.parameters())
    for training in (True, False):
        maps = model.train(training)(torch.rand(2, 3, 320, 320))
        assert [tuple(each.shape) for each in maps] == [(2, count, 20, 20) for count in channels]


def test_ssdlite_from_a_local_file_keeps_its_features(tmp_path):
    source = ssdlite320_mobilenet_v3_large(weights=None, weights_backbone=None)
    images = torch.rand(4, 3, 320, 320)
    for _ in range(30):  # give the batch norms real statistics
        source.backbone.features(images[:, :, :64, :64])
    torch.save(source.state_dict(), tmp_path / "ssdlite.pth")
    model = bare_base("ssdlite", str(tmp_path / "ssdlite.pth"))
    assert model.config.preprocessing.mean == (0.5, 0.5, 0.5)
    assert_close(model.trunk(images)[1], source.eval().backbone.features(images), atol=1e-3, rtol=1e-2)
    assert model(images)[1].shape == (4, 4, 20, 20)


def test_a_timm_trunk_by_name_saves_whole(tmp_path):
    safetensors.torch.save_file(timm.create_model("resnet10t").state_dict(), tmp_path / "w.safetensors")
    model = bare_base("resnet10t", str(tmp_path / "w.safetensors"))
    model.save_pretrained(tmp_path / "model")
    (tmp_path / "w.safetensors").unlink()
    images = torch.rand(1, 3, 320, 320)
    assert_close(Detector.from_pretrained(tmp_path / "model", device="cpu")(images), model(images))


def test_detections_slice_draw_and_become_json(detector, astronaut):
    found = detector.detect(astronaut, 0.02)
    assert (found[0].labels, found[-2:].labels, found[[1, 0]].labels) == (
        found.labels[:1],
        found.labels[-2:],
        found.labels[1::-1],
    )
    assert len(found[found.scores > 2]) == len(found[[]]) == len(found[:0].nms()) == 0
    assert len(list(found)) == len(found)
    assert json.loads(found.to_json()).keys() == {"image", "width", "height", "detections"}
    pictures = [found[:0].draw(), found.draw(), found.draw(grid=True), found.draw(grid=True, heatmap=False)]
    assert pictures[0].tobytes() == Image.open(astronaut).tobytes()
    assert len({picture.tobytes() for picture in pictures}) == 4


def test_no_cap_on_the_number_of_objects(detector, astronaut):
    assert len(detector.detect(astronaut, 0, overlap=1)) > 5000


def test_nms_per_label_and_across_labels():
    boxes = torch.tensor([[0, 0, 0.5, 0.5], [0, 0, 0.5, 0.52], [0, 0, 0.52, 0.5], [2, 2, 3, 3]])
    found = candidates(boxes, torch.tensor([[0.7, 0], [0.9, 0], [0, 0.8], [1, 1]]), 0.5)
    assert found.take(survivors(found, 0.5, False)).classes.tolist() == [0, 1]
    assert found.take(survivors(found, 0.5, True)).scores.tolist() == pytest.approx([0.9])


def test_nms_afterwards_equals_nms_at_once(detector, astronaut):
    later = detector.detect(astronaut, 0.02, overlap=1).nms(0.4)
    assert later[later.scores >= 0.05].to_dict() == detector.detect(astronaut, 0.05, overlap=0.4).to_dict()


@pytest.mark.parametrize(
    "options", [{"threshold": 50}, {"overlap": -1}, {"tile": 2}, {"threshold": float("nan")}]
)
def test_settings_out_of_range(detector, cat, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        detector.detect(cat, **options)


def test_compiled_equals_eager(detector, cat):
    settings = detector.settings(0.05)
    compiled, eager = detector.predictor()(cat, settings), detector.predictor(compiled=False)(cat, settings)
    assert detector.predictor() is detector.predictor()
    assert compiled.labels == eager.labels
    assert_close(compiled.boxes, eager.boxes, atol=0.05, rtol=0)


def test_bf16_finds_the_same_objects(detector, cat, astronaut, monkeypatch):
    exact = detector.detect([cat, astronaut], 0.5)
    monkeypatch.delenv("GRIDBOX_BF16")  # a processor without bf16 stays in float32
    for wanted, found in zip(exact, copy.deepcopy(detector).detect([cat, astronaut], 0.4), strict=True):
        overlaps, nearest = box_iou(wanted.boxes, found.boxes).max(dim=1)
        assert overlaps.min() > 0.95
        assert [found.labels[index] for index in nearest] == wanted.labels
        assert_close(found.scores[nearest], wanted.scores, atol=0.06, rtol=0)


def test_changed_weights_never_answer_from_a_stale_graph(detector, cat):
    model = copy.deepcopy(detector)
    output = model.head.objectness.output
    assert len(model.detect(cat)) > 0
    output.bias.data[0] -= 50  # no version counter sees this
    assert len(model.detect(cat)) == 0
    output.bias = torch.nn.Parameter(detector.head.objectness.output.bias.detach().clone())
    assert len(model.detect(cat)) > 0
    model.config = model.config.replace(labels=[label.upper() for label in model.labels])
    assert model.detect(cat).labels[0] == "CAT"


def test_a_damaged_or_unwritable_cache_costs_only_time(detector, cat, own_cache, monkeypatch):
    expected = copy.deepcopy(detector).detect(cat).to_dict()
    [graph] = own_cache.glob("compiled/*")
    graph.write_bytes(graph.read_bytes()[:-1000])
    assert copy.deepcopy(detector).detect(cat).to_dict() == expected
    monkeypatch.setenv("GRIDBOX_CACHE", str(graph / "under-a-file"))
    assert copy.deepcopy(detector).detect(cat).to_dict() == expected


def test_threads_get_their_own_answers(detector, cat, astronaut):
    photos = [cat, astronaut] * 12
    in_turn = [detector.detect(photo, 0.05).to_dict() for photo in photos]
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(lambda photo: detector.detect(photo, 0.05).to_dict(), photos)) == in_turn


def test_detecting_loads_no_training_page_or_telemetry_and_opens_no_socket(cat):
    script = f"""
import sys
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and print(event))
from gridbox import Detector
Detector.from_pretrained().detect({str(cat)!r})
print([name for name in ("gradio", "gridbox.train", "openvino_telemetry") if sys.modules.get(name)])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


@given(st.integers(1, 3000), st.integers(1, 3000), st.integers(200, 1000))
def test_tiles_cover_the_photo(width, height, tile):
    covered = np.zeros((height, width), bool)
    for x0, y0, x1, y1 in tile_windows(width, height, tile):
        assert 0 <= x0 < x1 <= min(width, x0 + tile)
        assert 0 <= y0 < y1 <= min(height, y0 + tile)
        covered[y0:y1, x0:x1] = True
    assert covered.all() == (max(width, height) > tile)


def test_a_box_cut_by_a_seam_is_dropped():
    def found(*boxes):
        return Candidates(torch.tensor(boxes).reshape(-1, 4), torch.ones(len(boxes)), torch.zeros(len(boxes)))

    merged = merge_tiles(
        found(), [found([0, 0.2, 0.4, 1.0], [0.8, 0.2, 1.0, 0.4])], torch.tensor([[0, 0, 0.5, 1]])
    )
    assert_close(merged.boxes, torch.tensor([[0, 0.2, 0.2, 1.0]]))


def test_tiles_find_each_small_object_once(shapes_model):
    large, wanted = Image.new("RGB", (3000, 2000), (70, 70, 70)), []
    for seed, corner in enumerate([(100, 50), (1300, 900), (2450, 1600)], start=2000):
        scene, objects = draw_scene(seed)
        large.paste(scene, corner)
        wanted += [np.add(box, corner * 2) for _, box in objects]
    model, wanted = Detector.from_pretrained(shapes_model), torch.tensor(np.array(wanted))
    whole, tiled = (model.detect(large, tile=tile, across_labels=True) for tile in (None, 400))
    assert (box_iou(whole.boxes, wanted) > 0.5).sum() < len(wanted) / 2
    assert (box_iou(tiled.boxes, wanted) > 0.5).sum(dim=0).tolist() == [1] * len(wanted)
