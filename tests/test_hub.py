import pytest
import yaml

from gridbox import Detector, Predictor
from gridbox.errors import explain


def test_push_then_load_by_id_revision_and_offline(hub, cli, shapes_model, detector):
    assert cli("push", shapes_model, "shapes").out == f"{hub.url}/me/shapes\n"
    assert hub.settings["me/shapes"]["private"]
    files = hub.files("me/shapes")
    assert files.keys() == {"README.md", "config.json", "model.safetensors", "graph.onnx", "int8.safetensors"}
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
    assert Predictor.from_pretrained("me/shapes").backend().precision == "int8"
    with pytest.raises(ConnectionError, match="cannot be reached"):
        Detector.from_pretrained("me/other", local_files_only=True)


def test_public_only_when_asked(hub, cli, shapes_model):
    cli("push", shapes_model, "me/open", "--public")
    assert not hub.settings["me/open"]["private"]


def test_a_private_push_to_a_public_repository_stops(hub, cli, shapes_model, detector):
    detector.push_to_hub("me/open", private=False)
    for command in (("push", shapes_model, "me/open"), ("space", "me/open")):
        ran = cli(*command)
        assert (ran.code, "is public, so nothing was uploaded" in ran.err) == (1, True)
    with pytest.raises(PermissionError, match="is public"):
        detector.push_to_hub("me/open", private=None)
    assert len(hub.commits["me/open"]) == 1


@pytest.mark.parametrize("kind", [Detector, Predictor])
def test_the_mixins_arguments_for_loading(hub, kind, shapes_model, detector, tmp_path):
    shapes = Detector.from_pretrained(shapes_model, map_location="cpu", strict=False)
    assert kind.from_pretrained(pretrained_model_name_or_path=shapes_model).labels == shapes.labels
    assert kind.from_pretrained(name=shapes_model, revision=None, token=None).labels == shapes.labels
    detector.save_pretrained(tmp_path)
    shapes.save_pretrained(save_directory=tmp_path / "inner")
    assert kind.from_pretrained(tmp_path, subfolder="inner").labels == shapes.labels

    detector.push_to_hub("me/two")
    hub.files("me/two").update({f"a/b/{name}": content for name, content in shapes.files().items()})
    assert kind.from_pretrained("me/two", subfolder="a/b").labels == shapes.labels
    with pytest.raises(FileNotFoundError):
        kind.from_pretrained(tmp_path, subfolder="missing")
    with pytest.raises(ValueError, match="no revision v2"):
        kind.from_pretrained(tmp_path, revision="v2")
    with pytest.raises(TypeError, match="num_labels"):
        kind.from_pretrained(tmp_path, num_labels=3)
    with pytest.raises(TypeError, match="not both"):
        kind.from_pretrained("gridbox-fast", pretrained_model_name_or_path=tmp_path)


def test_the_mixins_arguments_for_saving(hub, detector, tmp_path):
    for call in (detector.push_to_hub, detector.save_pretrained):
        with pytest.raises(TypeError, match="delete_patterns"):
            call(str(tmp_path / "never"), delete_patterns="*")
    assert not hub.requests
    assert not (tmp_path / "never").exists()

    assert detector.save_pretrained(tmp_path / "both", push_to_hub=True) == f"{hub.url}/me/both"
    assert hub.files("me/both")["config.json"] == (tmp_path / "both/config.json").read_bytes()
    detector.push_to_hub(
        "me/both", branch="cards", allow_patterns=["*.md", "*.json"], ignore_patterns="*.json"
    )
    assert (len(hub.files("me/both")), list(hub.files("me/both", "cards"))) == (5, ["README.md"])


@pytest.mark.parametrize(
    "refusal",
    [
        (402, "Storage limit reached", ""),
        (403, "The token lacks a scope", ""),
        (403, "Ask for access", "GatedRepo"),
    ],
)
def test_errors_keep_the_hubs_reason(hub, detector, refusal):
    hub.refusal = refusal
    for call in (detector.push_to_hub, Detector.from_pretrained):
        with pytest.raises(PermissionError, match=f"{refusal[0]}: {refusal[1]}") as caught:
            call("me/model")
        assert "hf auth" not in explain(caught.value)  # what the page shows


def test_a_missing_repository(hub, cli, cat):
    ran = cli("detect", cat, "--model", "me/nothing")
    assert (ran.code, ran.err.count("\n")) == (1, 0)
    assert "me/nothing: no such folder or Hub model" in ran.err
    assert "hf auth login" in ran.err


def test_a_refused_token(hub, detector):
    with pytest.raises(PermissionError, match="refused the token"):
        detector.push_to_hub("me/model", token="hf_bad")
    assert not hub.commits
