"""Training from the page, and what can be done with the model."""

import io
import re
import threading
import zipfile

import pytest
from playwright.sync_api import expect
from visitors import SLOW, Caller, eventually

from gridbox.train import Progress, fit


@pytest.fixture
def trainer(monkeypatch):
    """Training takes a few real steps, but only once `may_finish` is set."""

    def gated(dataset, out, seconds, progress, **options):
        gated.datasets.append(dataset)
        while not gated.may_finish.wait(0.02):
            progress(Progress("Training", 0.5, loss=1.0))
        fit(dataset, out, size=96, views=1, steps=3, progress=progress, **options)

    gated.datasets, gated.may_finish = [], threading.Event()
    monkeypatch.setattr("gridbox.demo.teaching.training.fit", gated)
    return gated


def sample(visitor):
    visitor.button("Try the sample").click()
    visitor.expect_photo("scene-0.jpg", re.compile("Not checked: .* draft"))


def test_the_whole_story_from_the_sample(visit, server, hub):
    visitor = visit(server.url, "teach")
    page = visitor.page
    sample(visitor)
    visitor.part("seconds").select_option("15 s")
    visitor.button("Train on 37 photos").click()
    expect(visitor.part("monitor")).to_be_visible()
    page.context.set_offline(True)
    expect(visitor.part("saved")).to_contain_text("Offline")
    page.context.set_offline(False)
    page.reload()
    expect(visitor.part("outcome")).to_have_text("Model 1 is ready.", **SLOW)
    expect(visitor.part("models")).to_contain_text("From 37 checked photos")

    visitor.button("Report").click()
    expect(
        page.frame_locator("#report-dialog iframe").get_by_role("cell", name="triangle").first
    ).to_be_visible()
    visitor.button("Close").click()
    assert "model-1/model.safetensors" in zipfile.ZipFile(visitor.downloaded("Download model 1")).namelist()

    visitor.button("Push").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Repository").fill("me/taught")
    visitor.press("Enter")
    expect(dialog.get_by_role("status")).to_have_text("Give a token that may write.")  # not the server's own
    dialog.get_by_label("Hub token").fill(hub.token)
    visitor.press("Enter")
    expect(dialog.get_by_role("link", name=f"{hub.url}/me/taught")).to_be_visible(**SLOW)
    assert hub.settings["me/taught"]["private"]
    visitor.button("Close").click()

    visitor.button("Use in Detect").click()
    expect(visitor.button("Download JSON")).to_be_enabled(**SLOW)
    page.get_by_role("slider", name="Score threshold").fill("0.05")
    expect(visitor.part("rows").locator("td").first).to_have_text(re.compile("circle|square|triangle"))
    expect(visitor.part("model").locator(":checked")).to_have_text("Your model 1")


def test_a_second_visitor_waits_and_either_can_cancel(visit, server, trainer):
    first, second = visit(server.url, "teach"), visit(server.url, "teach")
    for visitor in (first, second):
        sample(visitor)
    first.page.get_by_label("Also use 3 unchecked photos").check()
    first.part("train").click()
    expect(first.part("curve")).to_be_visible()
    second.part("train").click()
    expect(second.part("outcome")).to_have_text("Someone else is training. Yours then starts by itself.")
    for visitor in (second, first):
        visitor.button("Cancel").click()
        expect(visitor.part("outcome")).to_have_text("Cancelled.")
    [dataset] = trainer.datasets
    assert [photo.model_labelled for photo in dataset.photos] == [True] * 3 + [False] * 37
    expect(first.part("checked")).to_have_text("37 of 40 photos checked")


def test_a_training_outlives_a_restart_and_models_are_never_replaced(own_server, trainer, tmp_path):
    server = own_server()
    caller = Caller(server.url)
    assert "nothing to learn" in caller.post("project/training", json={"seconds": 30}).json()["error"]
    caller.post("project/sample")
    assert caller.post("project/training", json={"seconds": 601}).status_code == 400
    caller.post("project/training", json={"seconds": 30})
    eventually(lambda: trainer.datasets)
    server.stop()
    trainer.may_finish.set()
    server.start()
    eventually(lambda: caller.status()["training"]["state"] == "done")
    first = caller.get("project/models/1/zip").content
    caller.post("project/training", json={"seconds": 30})
    eventually(lambda: caller.status()["training"]["state"] == "done")
    assert [model["number"] for model in caller.status()["models"]] == [2, 1]
    assert caller.get("project/models/1/zip").content == first

    # In a downloaded project they come back too, though a graph in a zip is never taken.
    caller.delete("project/models/2")
    (tmp_path / "project.zip").write_bytes(caller.get("project/zip").content)
    other = Caller(server.url)
    assert other.get("project/models/1/zip").status_code == 404
    for _ in range(2):
        assert other.add(tmp_path / "project.zip").is_success
    assert len(other.status()["models"]) == 1
    names = zipfile.ZipFile(io.BytesIO(other.get("project/models/1/zip").content)).namelist()
    assert sorted(names) == ["model-1/config.json", "model-1/model.safetensors"]
    photo = other.get(f"project/photos/{other.project()['photos'][0]['id']}").content
    assert other.post("detect", params={"name": "a.jpg", "trained": 1}, content=photo).json()["width"] == 400
