"""A visitor to the page: in a browser, or calling its routes directly."""

import re
import secrets
import time

import httpx
from playwright.sync_api import expect

expect.set_options(timeout=30_000)
SLOW = {"timeout": 240_000}
PHONE = {"viewport": {"width": 390, "height": 740}, "has_touch": True, "is_mobile": True}
MARGIN = 12  # of the editor's canvas


def eventually(condition, pause=time.sleep):
    """Return the condition's first true value."""
    for _ in range(4800):
        if value := condition():
            return value
        pause(0.05)
    raise AssertionError("the condition never came true")


class Caller(httpx.Client):
    def __init__(self, url, key=None):
        headers = {"X-Gridbox-Visitor": key or secrets.token_hex(16)}
        super().__init__(base_url=f"{url}gridbox/api/", headers=headers, timeout=240)

    def add(self, path, name=None):
        return self.post("project/photos", params={"name": name or path.name}, content=path.read_bytes())

    def project(self):
        return self.get("project").json()

    def status(self):
        return self.get("project/status").json()

    def boxes(self):
        """Return each photo's labels and corners, by its name. None means untouched."""
        return {
            photo["name"]: [(box["label"], *box["xyxy"]) for box in photo["boxes"]]
            if "boxes" in photo
            else None
            for photo in self.project()["photos"]
            if not photo.get("removed")
        }


class Visit:
    """Fails its test if the page throws, or asks another host for anything."""

    def __init__(self, context, url, tab=""):
        self.url, self.page, self.problems = url, context.new_page(), []
        self.page.on("pageerror", lambda error: self.problems.append(str(error)))
        self.page.route(re.compile(r"^https?://(?!127\.0\.0\.1:)"), self._refuse)
        self.page.goto(f"{url}#{tab}")
        self.wait_for_page()

    def _refuse(self, route):
        self.problems.append(route.request.url)
        route.abort()

    def wait_for_page(self):
        ready = "#detect:not([hidden]), #teach:not([hidden]) :is(.welcome, canvas):visible"
        expect(self.page.locator(ready)).to_be_visible()

    def part(self, name):
        """Return an element of the open tab."""
        return self.page.locator(f".panel:not([hidden]) [data-part={name}]")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def open_tab(self, name):
        self.page.get_by_role("tab", name=name).click()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def until(self, condition):
        return eventually(condition, lambda seconds: self.page.wait_for_timeout(1000 * seconds))

    def downloaded(self, button):
        with self.page.expect_download() as download:
            self.button(button).click()
        return download.value.path()

    @property
    def notice(self):
        return self.page.locator(".notice p")

    @property
    def caller(self):
        return Caller(self.url, self.page.evaluate("JSON.parse(localStorage['gridbox:visitor'])"))

    def boxes(self):
        """Return what the server holds, once the page says that all is saved."""
        expect(self.part("saved")).to_have_text("Saved")
        return self.caller.boxes()

    def add(self, paths, total=None):
        self.part("picker").set_input_files(paths)
        expect(self.page.locator(".strip button")).to_have_count(total or len(paths))
        expect(self.part("saved")).to_have_text("Saved")
        expect(self.part("accept")).to_be_enabled()

    def name(self, labels):
        self.page.get_by_label("New label").fill(labels)
        self.press("Enter")

    def expect_photo(self, name, boxes):
        expect(self.part("position")).to_contain_text(name)
        expect(self.part("boxes")).to_have_text(boxes)

    def at(self, x, y, width=400, height=300):
        """Return where a pixel of the open photo lies on the page, when it is not zoomed."""
        frame = self.part("canvas").bounding_box()
        scale = min((frame["width"] - 2 * MARGIN) / width, (frame["height"] - 2 * MARGIN) / height)
        return (
            frame["x"] + frame["width"] / 2 + (x - width / 2) * scale,
            frame["y"] + frame["height"] / 2 + (y - height / 2) * scale,
        )

    def click(self, x, y):
        self.page.mouse.click(*self.at(x, y))

    def drag(self, x0, y0, x1, y1):
        self.page.mouse.move(*self.at(x0, y0))
        self.page.mouse.down()
        self.page.mouse.move(*self.at(x1, y1), steps=2)
        self.page.mouse.up()


def rounded(boxes):
    return [(label, *map(round, sides)) for label, *sides in boxes]
