import pytest
import yaml

from gridbox import Detector


def test_push_then_load_by_id_revision_and_offline(hub, cli, shapes_model, detector):
    assert cli("push", shapes_model, "shapes").out == f"{hub.url}/me/shapes\n"
    assert hub.settings["me/shapes"]["private"]
    files = hub.files("me/shapes")
    assert files.keys() == {"README.md", "config.json", "model.safetensors"}
    assert not any(str(shapes_model.parent.parent).encode() in content for content in files.values())
    card = files["README.md"].decode()
    assert yaml.safe_load(card.split("---")[1])["pipeline_tag"] == "object-detection"
    assert all(text in card for text in ('from_pretrained("me/shapes")', "triangle", "| AP50 |"))

    [first] = hub.commits["me/shapes"]
    detector.push_to_hub("me/shapes")
    assert Detector.from_pretrained("me/shapes").labels == detector.labels
    assert "triangle" in Detector.from_pretrained("me/shapes", revision=first).labels
    with pytest.raises(FileNotFoundError, match="no such revision"):
        Detector.from_pretrained("me/shapes", revision="v9")
    hub.__exit__()
    assert Detector.from_pretrained("me/shapes").labels == detector.labels
    with pytest.raises(ConnectionError, match="cannot be reached"):
        Detector.from_pretrained("me/other", local_files_only=True)


def test_public_only_when_asked(hub, cli, shapes_model):
    cli("push", shapes_model, "me/open", "--public")
    assert not hub.settings["me/open"]["private"]


def test_a_missing_repository(hub, cli, cat):
    ran = cli("detect", cat, "--model", "me/nothing")
    assert (ran.code, ran.err.count("\n")) == (1, 0)
    assert "me/nothing: no such folder or Hub model" in ran.err


def test_a_refused_token(hub, detector):
    with pytest.raises(PermissionError, match="refused the token"):
        detector.push_to_hub("me/model", token="hf_bad")
    assert not hub.commits


def test_the_page_loads_only_public_models_within_its_limit(hub, detector, shapes_model, monkeypatch):
    from gridbox.demo import models

    page = models.Models("gridbox-fast")
    for name, private in (("me/open", False), ("me/secret", True), ("me/large", False)):
        detector.push_to_hub(name, private=private)
    assert page.get("me/open").labels == detector.labels
    with pytest.raises(FileNotFoundError):
        page.get("me/secret")
    with pytest.raises(ValueError, match="Hub id"):
        page.get(str(shapes_model))
    monkeypatch.chdir(shapes_model.parent.parent)
    with pytest.raises(FileNotFoundError):
        page.get(f"{shapes_model.parent.name}/model")
    monkeypatch.setattr(models, "MAX_HUB_MODEL_MB", 1)
    with pytest.raises(ValueError, match="limit of 1 MB"):
        page.get("me/large")
