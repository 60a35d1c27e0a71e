"""The Detect tab, in a browser."""

import json
import re
import shutil
from itertools import combinations

import pytest
from conftest import ROOT
from PIL import Image
from playwright.sync_api import expect
from visitors import PHONE, SLOW

from gridbox import Detector, Predictor

DETECT = re.compile(r"/api/detect\?")
# Notes the rectangle of each caption in the latest drawing.
WATCH_CAPTIONS = """() => {
  const { reset, roundRect } = CanvasRenderingContext2D.prototype;
  Object.assign(CanvasRenderingContext2D.prototype, {
    reset() { window.captions = []; reset.call(this) },
    roundRect(...shape) { captions.push(shape); roundRect.apply(this, shape) },
  });
}"""


@pytest.fixture
def visitor(visit, server):
    opened = visit(server.url)
    expect(rows(opened).first).to_contain_text("person")
    return opened


def rows(visitor):
    return visitor.part("rows").locator("tr")


def slide(visitor, name, value):
    visitor.page.get_by_role("slider", name=name).fill(str(value))


def result(visitor):
    return json.loads(visitor.downloaded("Download JSON").read_text())


def hold_detections(visitor):
    held = []
    visitor.page.route(DETECT, lambda route: held.append(route))
    return held


def test_the_sliders_and_cells_need_no_request_and_no_mouse(visitor):
    page, held, pictures = visitor.page, hold_detections(visitor), set()

    def expect_a_new_picture():
        def picture():
            return visitor.part("canvas").evaluate("canvas => canvas.toDataURL()")

        visitor.until(lambda: picture() not in pictures)
        pictures.add(picture())

    slide(visitor, "Score threshold", 1)
    expect(visitor.part("count")).to_contain_text("Nothing found. You could lower the threshold")
    slide(visitor, "Score threshold", 0.3)
    expect_a_new_picture()
    slide(visitor, "Grid overlay", 0.8)
    expect_a_new_picture()
    rows(visitor).first.focus()
    expect_a_new_picture()
    visitor.part("canvas").focus()
    visitor.press("ArrowUp", "ArrowDown", "ArrowLeft")
    expect(visitor.part("cell")).to_contain_text("Row 12, column 10: objectness 0.")
    expect_a_new_picture()
    page.get_by_label("Score threshold, as a number").focus()
    visitor.press("Tab")
    expect(page.get_by_role("slider", name="Grid overlay")).to_have_css("outline-style", "solid")
    assert not held


@pytest.mark.parametrize(("overlap", "merge"), [(0.5, False), (0.8, False), (0.2, True)])
def test_nms_set_during_a_detection_gives_what_python_gives(visitor, overlap, merge):
    photo, held = ROOT / "examples/coffee.jpg", hold_detections(visitor)
    visitor.part("picker").set_input_files(photo)
    visitor.until(lambda: held)
    for name, value in (("NMS overlap", overlap), ("Score threshold", 0.05)):
        slide(visitor, name, value)
    visitor.part("merge").set_checked(merge)
    held[0].continue_()
    expected = Predictor.from_pretrained().detect(photo, 0.05, overlap=overlap, across_labels=merge).to_dict()
    assert len(expected["detections"]) > 3
    assert result(visitor)["detections"] == [
        found | {"label": "object"} if merge else found for found in expected["detections"]
    ]


def test_the_api_button_shows_the_endpoint(visitor):
    visitor.button("API").click()
    visitor.page.get_by_text("across_labels").first.click()  # which fails if our page lies over it
    expect(visitor.page.get_by_text("/detect").first).to_be_visible()


def test_a_number_field_always_ends_with_a_valid_value(visitor):
    field = visitor.page.get_by_label("NMS overlap, as a number")
    for typed, value in (("", "0.50"), ("7", "1.00"), ("-1", "0.00"), ("0.3", "0.30")):
        field.fill(typed)
        field.blur()
        expect(field).to_have_value(value)
        expect(rows(visitor).first).to_contain_text("person")


def test_downloads_are_upright_and_carry_no_exif(visitor, cat, tmp_path):
    sideways = Image.open(cat).rotate(90, expand=True)
    sideways.getexif().update({274: 6, 271: "my camera"})
    sideways.save(tmp_path / "phone.jpg", exif=sideways.getexif())
    visitor.part("picker").set_input_files(tmp_path / "phone.jpg")
    drawn = Image.open(visitor.downloaded("Download image"))
    assert (drawn.size, dict(drawn.getexif())) == ((451, 300), {})
    expected = Predictor.from_pretrained().detect(tmp_path / "phone.jpg").to_dict()
    assert result(visitor) == expected | {"image": "phone.jpg"}


def test_an_example_a_bad_file_a_heic_and_a_paste(visitor, tmp_path, astronaut):
    visitor.page.locator(".chips button", has_text="person").click()
    expect(rows(visitor).filter(has_text="person")).to_have_count(0)
    visitor.part("tile").check()
    visitor.button("Example: cameraman.jpg").click()
    expect(rows(visitor).first).to_contain_text("person")  # hidden in the last photo only

    (tmp_path / "notes.jpg").write_text("no image")
    visitor.part("picker").set_input_files(tmp_path / "notes.jpg")
    expect(visitor.part("message")).to_have_text(re.compile(r"^notes\.jpg: not an image"))
    expect(visitor.page.get_by_text("not an image")).to_have_count(1)
    expect(rows(visitor)).to_have_count(0)

    heic = shutil.copy(ROOT / "tests/fixtures/heic/orientation-6.heic", tmp_path / "IMG_0001.HEIC")
    visitor.part("picker").set_input_files(heic)
    assert result(visitor)["image"] == "IMG_0001.HEIC"

    Image.open(astronaut).save(tmp_path / "copied.png")
    visitor.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    visitor.page.evaluate(
        """bytes => navigator.clipboard.write([
          new ClipboardItem({"image/png": new Blob([new Uint8Array(bytes)], {type: "image/png"})})])""",
        list((tmp_path / "copied.png").read_bytes()),
    )
    visitor.press("ControlOrMeta+v")
    expect(rows(visitor).first).to_contain_text("person")


def test_the_webcam_stops_for_a_photo_and_for_the_other_tab(visitor):
    frames = []
    visitor.page.on("request", lambda request: frames.append(request) if "webcam" in request.url else None)
    visitor.page.evaluate(
        """() => { const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
          navigator.mediaDevices.getUserMedia = async (wish) => (window.camera = await open(wish)) }"""
    )
    for leave in (visitor.button("Example: cat.jpg").click, lambda: visitor.open_tab("Teach")):
        frames.clear()
        visitor.button("Webcam").click()
        visitor.until(lambda: len(frames) > 2)
        leave()
        visitor.page.wait_for_function("!camera.active")
        if visitor.part("rows").count():
            assert result(visitor)["image"] == "cat.jpg"


def test_a_hub_model_that_hangs_and_then_has_odd_labels_on_a_dark_phone(visit, server, hub):
    model = Detector.from_pretrained()
    odd = "人物 <img src=x onerror=alert(1)> ${1+1} {{x}} " + "very long " * 6
    model.config = model.config.replace(labels=[odd + label for label in model.labels], threshold=0.06)
    model.push_to_hub("me/odd", private=False)
    hub.answering.clear()
    visitor = visit(server.url, color_scheme="dark", **PHONE)
    for name in ("Score threshold", "Grid overlay"):
        expect(visitor.page.get_by_role("slider", name=name)).to_be_in_viewport(ratio=1)
    expect(visitor.part("canvas")).to_be_in_viewport(ratio=1)

    visitor.part("model").select_option(label="A model from the Hub…")
    visitor.part("hubId").fill("me/odd")
    visitor.press("Enter")
    expect(visitor.part("message")).to_have_text("Running me/odd…")
    expect(rows(visitor)).to_have_count(0)
    expect(visitor.button("Download JSON")).to_be_disabled()
    visitor.button("Cancel").click()
    hub.answering.set()
    visitor.button("Try again").click()
    expect(rows(visitor).first.locator("td").first).to_have_text(odd + "person", **SLOW)
    expect(visitor.page.get_by_label("Score threshold, as a number")).to_have_value("0.06")
    assert visitor.page.locator("#detect").evaluate("panel => panel.scrollWidth") <= 390


def test_names_bring_the_open_model_and_its_captions_cover_nothing(visitor):
    visitor.page.evaluate(WATCH_CAPTIONS)
    visitor.button("Example: coins.jpg").click()
    expect(rows(visitor).first).to_contain_text("coin", **SLOW)
    expect(visitor.part("model").locator(":checked")).to_have_text("gridbox-open")
    assert rows(visitor).count() >= 20
    captions = visitor.until(lambda: visitor.page.evaluate("captions.length > 9 && captions"))
    for (x, y, width, height, _), (other_x, other_y, other_width, *_) in combinations(captions, 2):
        assert abs(y - other_y) >= height - 1e-6 or x + width <= other_x or other_x + other_width <= x

    visitor.button("Example: astronaut.jpg").click()
    expect(visitor.part("model").locator(":checked")).to_have_text("gridbox-fast")
    visitor.page.get_by_label("What to find").fill("flag")
    visitor.press("Enter")
    expect(rows(visitor).first).to_contain_text("flag", **SLOW)
