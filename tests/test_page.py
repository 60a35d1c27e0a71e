"""The page, driven in headless Chromium."""

import json
import os
import re
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from gridbox import Detector
from gridbox.demo import launch

expect.set_options(timeout=20_000)
TRAINED = {"timeout": 120_000}


@pytest.fixture(scope="module")
def served():
    page = launch(prevent_thread_lock=True, quiet=True)
    yield page
    page.close()


@pytest.fixture(scope="module")
def url(served):
    return served.local_url


@pytest.fixture(scope="module")
def browser():
    found = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not found and not os.environ.get("CI"):
        pytest.skip("these tests need Chromium or Chrome on the PATH")
    flags = [
        "--disable-background-networking",
        "--use-fake-device-for-media-stream",
        "--use-fake-ui-for-media-stream",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found, args=flags)


@pytest.fixture
def visit(browser, url, request):
    """Open the page as a new visitor. Set GRIDBOX_SCREENSHOTS to a folder to see how each visit ends."""
    pages, problems = [], []

    def only_loopback(route):
        problems.append(route.request.url)
        route.abort()

    def open_page(address=url, **options):
        page = browser.new_page(**{"viewport": {"width": 1280, "height": 900}, **options})
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.route(lambda link: not link.startswith(address), only_loopback)
        page.goto(address)
        expect(page.locator(".viewer .empty")).to_be_visible()
        pages.append(page)
        return page

    yield open_page
    for number, page in enumerate(pages):
        if folder := os.environ.get("GRIDBOX_SCREENSHOTS"):
            page.screenshot(path=Path(folder, f"{request.node.name}-{number}.png"), full_page=True)
        page.close()
    assert not problems


def upload(page, path):
    page.locator("#photo input[type=file]").set_input_files(path)
    expect(page.locator(".viewer canvas")).to_be_visible()


def slide(page, name, value):
    page.get_by_label(f"range slider for {name}").fill(str(value))
    page.wait_for_timeout(300)


def pixels(page):
    return page.locator(".viewer canvas").evaluate("canvas => canvas.toDataURL()")


def downloaded(page, button):
    with page.expect_download() as download:
        page.get_by_text(button).click()
    return download.value.path()


def press(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).click()


def test_upload_sliders_and_pointing(visit, astronaut):
    page = visit()
    upload(page, astronaut)
    rows = page.locator(".viewer tbody tr")
    expect(rows.first).to_contain_text("person")
    requests = []
    page.on("request", lambda request: requests.append(request.url))

    at_default = rows.count()
    slide(page, "Score threshold", 0.05)
    assert rows.count() > at_default
    slide(page, "Score threshold", 1)
    expect(page.locator(".viewer .count")).to_contain_text("Nothing found. You could lower the threshold")
    slide(page, "Score threshold", 0.3)
    pictures = [pixels(page)]
    slide(page, "Grid overlay", 0.8)
    pictures.append(pixels(page))
    rows.first.hover()
    pictures.append(pixels(page))
    page.locator(".viewer canvas").hover(position={"x": 240, "y": 330})
    expect(page.locator(".viewer .cell")).to_contain_text("Row 11, column 8: objectness 0.")
    assert len({*pictures, pixels(page)}) == 4
    assert not requests


def test_overlap_filter_and_merge_do_not_run_the_network(visit, astronaut, monkeypatch):
    page = visit()
    upload(page, astronaut)
    monkeypatch.delattr(Detector, "detect")
    rows = page.locator(".viewer tbody tr")
    before = rows.count()
    slide(page, "NMS overlap", 1)
    expect(rows.nth(before)).to_be_visible()
    page.locator(".viewer .chips button", has_text="person").click()
    expect(rows.filter(has_text="person")).to_have_count(0)
    page.get_by_label("Merge all labels").check()
    expect(rows.first).to_contain_text("object")


def test_downloads_are_upright_and_carry_no_exif(visit, cat, tmp_path, detector):
    sideways = Image.open(cat).rotate(90, expand=True)
    sideways.getexif().update({274: 6, 271: "my camera"})
    sideways.save(tmp_path / "phone.jpg", exif=sideways.getexif())
    page = visit()
    upload(page, tmp_path / "phone.jpg")
    drawn = Image.open(downloaded(page, "Download image"))
    assert (drawn.size, dict(drawn.getexif())) == ((451, 300), {})
    expected = detector.detect(tmp_path / "phone.jpg").to_dict() | {"image": "phone.jpg"}
    assert json.loads(downloaded(page, "Download JSON").read_text()) == expected


def test_examples_tiles_and_a_bad_file(visit, tmp_path):
    page = visit()
    (tmp_path / "notes.jpg").write_text("no image")
    page.locator("#photo input[type=file]").set_input_files(tmp_path / "notes.jpg")
    expect(page.locator(".viewer .empty")).to_have_text(re.compile(r"^notes\.jpg: not an image"))
    page.get_by_label("Look closer").check()
    page.locator(".gallery-item").nth(2).click()
    expect(page.locator(".viewer tbody tr").first).to_contain_text("cat")


def test_live_webcam(visit):
    page = visit()
    press(page, "Live webcam", "tab")
    page.locator("#webcam").get_by_text("Click to Access Webcam").click()
    page.locator("#webcam").get_by_text("Record").click()
    expect(page.locator(".viewer canvas")).to_be_visible()
    page.wait_for_function(
        "first => document.querySelector('.viewer canvas').toDataURL() != first", arg=pixels(page)
    )


def test_a_hub_model_with_odd_labels_on_a_dark_phone(visit, hub, astronaut):
    model = Detector.from_pretrained()
    odd = "人物 <img src=x onerror=alert(1)> ${1+1} {{x}} " + "very long " * 6
    model.config = model.config.replace(labels=[odd + label for label in model.labels], threshold=0.06)
    model.push_to_hub("me/odd", private=False)
    page = visit(viewport={"width": 390, "height": 800}, color_scheme="dark")
    page.get_by_label("Model, or a Hub id").fill("me/odd")
    page.keyboard.press("Enter")
    expect(page.get_by_label("number input for Score threshold")).to_have_value("0.06")
    slide(page, "NMS overlap", 1)
    upload(page, astronaut)
    expect(page.locator(".viewer tbody td").first).to_have_text(odd + "person")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def teach(page, source):
    press(page, "Teach", "tab")
    press(page, source, "tab")
    slide(page, "Seconds to train", 10)


def test_teach_the_sample_then_use_download_and_push(visit, hub, cat):
    page, other = visit(), visit()
    teach(page, "Try a sample")
    slide(page, "Seconds to train", 15)
    press(page, "Train on the sample")
    expect(page.locator(".monitor progress")).to_be_visible()
    upload(other, cat)
    expect(page.locator(".monitor figure")).to_be_visible(**TRAINED)
    expect(page.frame_locator("#report iframe").get_by_role("cell", name="triangle")).to_be_visible(**TRAINED)
    assert "my-model/model.safetensors" in zipfile.ZipFile(downloaded(page, "Download the model")).namelist()

    page.get_by_text("Push it to the Hub").click()
    page.get_by_label("Repository").fill("me/taught")
    press(page, "Push")
    expect(page.get_by_text("give a token")).to_be_visible()  # not the server's own
    page.get_by_label("Hub token").fill(hub.token)
    press(page, "Push")
    expect(page.get_by_label("Its address")).to_have_value(f"{hub.url}/me/taught")

    press(page, "Use it in Detect")
    expect(page.locator(".viewer canvas")).to_be_visible()
    slide(page, "Score threshold", 0.05)
    expect(page.locator(".viewer tbody td").first).to_have_text(re.compile("circle|square|triangle"))
    other.get_by_label("Model, or a Hub id").fill("the model you trained")
    other.keyboard.press("Enter")
    expect(other.locator(".viewer .empty")).to_have_text("Train a model in the Teach tab first.")


def test_teach_from_a_zip(visit, scenes, tmp_path):
    page = visit()
    teach(page, "Upload a dataset")
    page.locator("#archive input[type=file]").set_input_files(
        shutil.make_archive(tmp_path / "set", "zip", scenes)
    )
    expect(page.locator("#archive").get_by_role("link")).to_be_visible()
    press(page, "Train on the zip")
    expect(page.frame_locator("#report iframe").get_by_text("COCO: 40 images")).to_be_visible(**TRAINED)
    page.locator("#report").scroll_into_view_if_needed()


def test_drawn_boxes_survive_a_cancelled_run(visit, cat, astronaut):
    page = visit()
    teach(page, "Draw boxes")
    press(page, "Train on these boxes")
    expect(page.locator(".monitor strong")).to_contain_text("Training failed: Add some photos")
    page.locator("#photos input[type=file]").set_input_files([cat, astronaut])
    expect(page.locator(".annotator .position")).to_have_text("1 of 2, 1 boxes: cat.jpg")
    page.locator(".annotator .label").fill("eye")
    canvas = page.locator(".annotator canvas")
    canvas.scroll_into_view_if_needed()
    scale = canvas.bounding_box()["width"] / 451
    corners = [{"x": x * scale, "y": y * scale} for x, y in ((135, 85), (210, 145))]
    canvas.drag_to(canvas, source_position=corners[0], target_position=corners[1])

    slide(page, "Seconds to train", 600)
    press(page, "Train on these boxes")
    expect(page.locator(".monitor figure")).to_be_visible(**TRAINED)
    press(page, "Cancel")
    expect(page.locator(".monitor strong")).to_have_text("Cancelled.")
    labels = json.loads(downloaded(page, "Download the labels as COCO").read_text())
    assert [category["name"] for category in labels["categories"]][:3] == ["cat", "eye", "person"]
    assert labels["annotations"][1]["bbox"] == pytest.approx([135, 85, 75, 60], abs=1.5)


def test_an_expired_visit_leaves_no_photos(visit, served, cat):
    page = visit()
    teach(page, "Draw boxes")
    page.locator("#photos input[type=file]").set_input_files(cat)
    expect(page.locator(".annotator canvas")).to_be_visible()
    uploads = Path(os.environ["GRADIO_TEMP_DIR"])
    assert list(uploads.glob("*/drawn/cat.jpg"))
    for session in list(served.state_holder.session_data):
        served.state_holder.delete_state(session)
    assert not list(uploads.glob("*/drawn"))


def test_the_endpoint_answers_as_the_command_line_does(url, cli, cat, tmp_path):
    assert url.startswith("http://127.0.0.1:")
    client = Client(url, verbose=False)
    assert list(client.view_api(return_format="dict")["named_endpoints"]) == ["/detect"]
    for options, flags in (({}, []), ({"threshold": 0.05}, ["--threshold=0.05"])):
        answer, [line] = (
            client.predict(handle_file(cat), api_name="/detect", **options),
            cli("detect", cat, *flags).lines,
        )
        assert (answer.keys(), answer["image"], len(answer["detections"])) == (
            line.keys(),
            "cat.jpg",
            len(line["detections"]),
        )
        assert answer["detections"][0]["box"] == pytest.approx(line["detections"][0]["box"], abs=0.05)
    with pytest.raises(AppError, match="Hub id"):
        client.predict(handle_file(cat), model=str(tmp_path), api_name="/detect")


def test_twenty_clients_get_their_own_answers(url, cat, tmp_path):
    def ask(width):
        Image.open(cat).resize((width, 300)).save(tmp_path / f"{width}.jpg")
        client = Client(url, verbose=False)
        return {
            client.predict(handle_file(tmp_path / f"{width}.jpg"), api_name="/detect")["width"]
            for _ in range(3)
        }

    with ThreadPoolExecutor(20) as pool:
        assert list(pool.map(ask, range(400, 420))) == [{width} for width in range(400, 420)]
