import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import safetensors.torch
import timm
import torch
from PIL import Image
from torch.testing import assert_close
from torchvision.models.detection import ssdlite320_mobilenet_v3_large

from gridbox import Detector, Predictor
from gridbox.model import Config
from gridbox.model.geometry import iou
from gridbox.train.learning.start import bare_base


@pytest.mark.parametrize("name", ["gridbox-fast", "gridbox-accurate"])
def test_bundled_models_find_the_obvious(name, astronaut, cat):
    person, animal = Predictor.from_pretrained(name).detect([astronaut, cat])
    assert (person.labels[0], animal.labels[0]) == ("person", "cat")
    assert iou(person.boxes[0], np.array([20, 15, 365, 512])) > 0.6


def test_a_predictor_detects_as_a_detector_does(detector, astronaut):
    predictor = Predictor.from_pretrained()
    for options in ({}, {"threshold": 0.05, "tile": 300, "across_labels": True}):
        [streamed] = predictor.detect_each(iter([astronaut]), **options)
        assert streamed.to_dict() == predictor.detect(astronaut, **options).to_dict()
        assert streamed.to_dict() == detector.detect(astronaut, **options).to_dict()


def test_a_label_selects_its_detections(detector, astronaut):
    found = detector.detect(astronaut, 0.02)
    people, others = found[found.labels == "person"], found[found.labels != "person"]
    assert set(people.labels) == {"person"}
    assert len(people) + len(others) == len(found) > len(people)
    assert "person" not in others.labels
    assert len(found[found.labels == "unicorn"]) == len(found[:0][found[:0].labels == "person"]) == 0
    assert len(found[(found.labels == "person") & (found.scores > 0.5)]) == 1
    assert len(found[0][torch.tensor([True])]) == 1
    with pytest.raises(TypeError, match=r"found\.labels =="):
        found["person" in found.labels]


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


def test_nms_afterwards_equals_nms_at_once(detector, astronaut):
    later = detector.detect(astronaut, 0.02, overlap=1).nms(0.4)
    assert later[later.scores >= 0.05].to_dict() == detector.detect(astronaut, 0.05, overlap=0.4).to_dict()


@pytest.mark.parametrize(
    "options", [{"threshold": 50}, {"overlap": -1}, {"tile": 2}, {"threshold": float("nan")}]
)
def test_settings_out_of_range(detector, cat, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        detector.detect(cat, **options)


def test_threads_get_their_own_answers(detector, cat, astronaut):
    photos = [cat, astronaut] * 12
    in_turn = [detector.detect(photo, 0.05).to_dict() for photo in photos]
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(lambda photo: detector.detect(photo, 0.05).to_dict(), photos)) == in_turn
