"""The page on loopback: upload to drawn boxes in Chromium, then twenty API clients for a minute."""

import shutil
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
from common import GRIDBOX, HERE, private_bytes
from gradio_client import Client, handle_file
from PIL import Image
from playwright.sync_api import sync_playwright

PORT, CLIENTS, SECONDS = 7871, 20, 60
# From the file picker's change to the first frame that has the boxes' table in it.
STOPWATCH = """() => {
  window.took = new Promise((resolve) => addEventListener("change", () => {
    const started = performance.now();
    const poll = () => document.querySelector(".viewer tbody tr")?.checkVisibility()
      ? resolve(performance.now() - started) : requestAnimationFrame(poll);
    poll();
  }, {capture: true, once: true}));
}"""


def photo(folder: str, width: int, height: int) -> Path:
    path = Path(folder, f"{width}.jpg")
    Image.open(HERE.parent / "examples/astronaut.jpg").resize((width, height)).save(path, quality=92)
    return path


def time_uploads(url: str, folder: str) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page = browser.new_page()
        page.goto(url)
        for name, (width, height) in {"2 MP": (1632, 1224), "12 MP": (4000, 3000)}.items():
            times = []
            for number in range(9):
                path = photo(folder, width + number, height)
                page.wait_for_timeout(1000)
                page.evaluate(STOPWATCH)
                page.locator("#photo input[type=file]").set_input_files(path)
                times.append(page.evaluate("window.took"))
                page.locator("#photo").get_by_label("Remove Image").click()
            print(
                f"upload to boxes, {name}: median {statistics.median(times):.0f} ms, first {times[0]:.0f} ms"
            )


def load(url: str, folder: str, server: psutil.Process) -> None:
    deadline = time.monotonic() + SECONDS

    def ask(width: int) -> list[bool]:
        client, path, right = Client(url, verbose=False), photo(folder, width, 480), []
        while time.monotonic() < deadline:
            answer = client.predict(handle_file(path), api_name="/detect")
            right.append(answer["width"] == width and answer["detections"][0]["label"] == "person")
        return right

    with ThreadPoolExecutor(CLIENTS) as pool:
        results, memory = pool.map(ask, range(600, 600 + CLIENTS)), []
        for _ in range(4):
            time.sleep(SECONDS / 4)
            memory.append(round(private_bytes(server) / 1e6))
        answers = [right for result in results for right in result]
    print(f"{sum(answers)} of {len(answers)} answers right; MB by quarter: {memory}")


def main() -> None:
    server = psutil.Popen([*GRIDBOX, "demo", f"--port={PORT}"], stdout=subprocess.DEVNULL)
    try:
        while not any(each.status == psutil.CONN_LISTEN for each in server.net_connections()):
            time.sleep(0.5)
        with tempfile.TemporaryDirectory() as folder:
            time_uploads(f"http://127.0.0.1:{PORT}/", folder)
            load(f"http://127.0.0.1:{PORT}/", folder, server)
    finally:
        server.terminate()


if __name__ == "__main__":
    main()
