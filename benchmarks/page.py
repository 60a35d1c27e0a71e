"""The page on loopback, with the real models: `upload`, `editor`, `visitors`, or by default all three."""

import io
import os
import secrets
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx
import psutil
from common import GRIDBOX, HERE, private_bytes
from gradio_client import Client, handle_file
from PIL import Image
from playwright.sync_api import Page, sync_playwright

PORT, VISITORS, SECONDS, PHOTOS = 7871, 20, 60, 500
URL = f"http://127.0.0.1:{PORT}/"
# From an event until the frame in which the condition first holds has been painted.
STOPWATCH = """([type, condition]) => {
  window.took = new Promise((resolve) => addEventListener(type, (event) => {
    const stop = () => resolve(performance.now() - event.timeStamp);
    const poll = () => eval(condition) ? setTimeout(stop) : requestAnimationFrame(poll);
    requestAnimationFrame(poll);
  }, {capture: true, once: true}));
}"""
HAS_ROWS = "document.querySelector('#detect tbody tr')"
HAS_DRAFTS = "/^Not checked.*draft/.test(document.querySelector('[data-part=boxes]').textContent)"
IS_AT = "document.querySelector('[data-part=position]').textContent.startsWith('{} of')"
FRAME_GAPS = """() => new Promise((resolve) => {
  const [strip, times] = [document.querySelector(".strip"), []];
  const frame = (now) => {
    strip.scrollLeft += strip.scrollWidth / 200;
    if (times.push(now) < 200) requestAnimationFrame(frame);
    else resolve(times.slice(1).map((time, index) => time - times[index]));
  };
  requestAnimationFrame(frame);
})"""


def photo(folder: Path, width: int, height: int) -> Path:
    path = folder / f"{width}.jpg"
    Image.open(HERE.parent / "examples/astronaut.jpg").resize((width, height)).save(path, quality=92)
    return path


@contextmanager
def serving(*options: object) -> Iterator[psutil.Process]:
    with tempfile.TemporaryDirectory() as projects:
        command = [*GRIDBOX, "demo", f"--port={PORT}", *map(str, options)]
        server = psutil.Popen(
            command, stdout=subprocess.DEVNULL, env=os.environ | {"GRIDBOX_PROJECTS": projects}
        )
        try:
            while not any(each.status == psutil.CONN_LISTEN for each in server.net_connections()):
                time.sleep(0.5)
            yield server
        finally:
            server.terminate()
            server.wait()


@contextmanager
def browsing(tab: str) -> Iterator[Page]:
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.set_default_timeout(180_000)
        page.goto(f"{URL}#{tab}")
        yield page


def tell(work: str, times: list[float]) -> None:
    print(f"{work}: median {statistics.median(times):.0f} ms of {len(times)}, slowest {max(times):.0f} ms")


def upload(folder: Path) -> None:
    with serving(), browsing("detect") as page:
        page.wait_for_function(HAS_ROWS)
        for name, (width, height) in {"2 MP": (1632, 1224), "12 MP": (4000, 3000)}.items():
            times = []
            for number in range(9):
                path = photo(folder, width + number, height)
                page.wait_for_timeout(500)
                page.evaluate(STOPWATCH, ["change", HAS_ROWS])
                page.locator("#detect [type=file]").set_input_files(path)
                times.append(page.evaluate("window.took"))
            tell(f"upload to drawn boxes, {name}", times)


def editor(folder: Path) -> None:
    """A user who accepts a photo every two seconds, while the drafter learns and drafts behind them."""
    for number in range(PHOTOS):
        photo(folder, 1400 + number, 1200)
    with serving("--project", folder), browsing("teach") as page:
        page.get_by_label("New label").fill("person, helmet, flag")
        page.keyboard.press("Enter")
        page.wait_for_function(HAS_DRAFTS)
        times = []
        for position in range(2, 22):
            page.wait_for_timeout(2000)
            page.evaluate(STOPWATCH, ["keydown", f"{IS_AT.format(position)} && {HAS_DRAFTS}"])
            page.keyboard.press("Enter")
            times.append(page.evaluate("window.took"))
        tell(f"Enter to the next photo's drafts, among {PHOTOS}", times)
        tell("a frame, while scrolling through their thumbnails", page.evaluate(FRAME_GAPS))


def visitors(folder: Path) -> None:
    """Each adds a photo, and then in turn saves a box, reads it all back, and detects in both ways."""

    def visit(width: int) -> list[bool]:
        path, client, right = photo(folder, width, 480), Client(URL, verbose=False), list[bool]()
        headers, sending = {"X-Gridbox-Visitor": secrets.token_hex(16)}, {"name": path.name}
        routes = httpx.Client(base_url=f"{URL}gridbox/api/", headers=headers, timeout=60)
        routes.post("project/photos", params=sending, content=path.read_bytes())
        key = routes.get("project").json()["photos"][0]["id"]
        while time.monotonic() < deadline:
            boxes = [{"xyxy": [0, 0, width, 1 + len(right) % 400], "label": str(width)}]
            routes.patch("project", json={"photos": {key: {"boxes": boxes, "checked": True}}})
            stored = [each["boxes"] for each in routes.get("project").json()["photos"]]
            widths = {
                Image.open(io.BytesIO(routes.get(f"project/photos/{key}").content)).width,
                routes.post("detect", params=sending, content=path.read_bytes()).json()["width"],
                client.predict(handle_file(path), api_name="/detect")["width"],
            }
            right.append(stored == [boxes] and widths == {width})
        return right

    with serving() as server, ThreadPoolExecutor(VISITORS) as pool:
        deadline = time.monotonic() + SECONDS
        results, memory = pool.map(visit, range(600, 600 + VISITORS)), []
        for _ in range(4):
            time.sleep(SECONDS / 4)
            memory.append(round(private_bytes(server) / 1e6))
        rounds = [right for result in results for right in result]
    print(f"{VISITORS} visitors: {sum(rounds)} of {len(rounds)} rounds right; MB by quarter: {memory}")


def main() -> None:
    parts = {part.__name__: part for part in (upload, editor, visitors)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
