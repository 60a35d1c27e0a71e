"""Fixtures for the page's tests: a server in this process, a browser, and a stand-in for the Drafter."""

import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image


class QuickDrafter:
    """Drafts the first name at `FIRST`, and then the boxes of the photo that it learnt last."""

    FIRST = (40, 30, 140, 130)

    def __init__(self, names, student):
        self.names, self.learnt = names, {}

    def prepare(self, photo):
        pass

    def learn_all(self, photos):
        self.learnt |= {photo.path: photo for photo in photos}

    def forget(self, photo):
        del self.learnt[photo]

    def draft(self, photo):
        first = SimpleNamespace(boxes=np.array([self.FIRST]), labels=self.names[:1])
        return [first, *self.learnt.values()][-1]

    def uncertainty(self, photo):
        """The reddest photo teaches the most."""
        with Image.open(photo) as image:
            return float(image.convert("RGB").getpixel((0, 0))[0])


class Server:
    def __init__(self, projects, **options):
        self.projects, self.options, self.port = projects, options, None
        self.start()

    def start(self):
        from gridbox.demo import launch

        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("GRIDBOX_PROJECTS", str(self.projects))
            self.page = launch(port=self.port, prevent_thread_lock=True, quiet=True, **self.options)
        self.url, self.port = self.page.local_url, self.page.server_port

    def stop(self):
        if self.page.is_running:
            self.page.close(verbose=False)


@pytest.fixture(scope="module")
def quick_drafter():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("gridbox.demo.teaching.drafts.Drafter", QuickDrafter)
        yield


@pytest.fixture(scope="module")
def server(tmp_path_factory, quick_drafter):
    started = Server(tmp_path_factory.mktemp("projects"))
    yield started
    started.stop()


@pytest.fixture
def own_server(tmp_path, quick_drafter):
    """Start a server with other options, or one to stop and start again."""
    servers = []

    def start(**options):
        servers.append(Server(tmp_path / "projects", **options))
        return servers[-1]

    yield start
    for started in servers:
        started.stop()


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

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
def visit(browser, request):
    """Open a page as a new visitor. Set GRIDBOX_SCREENSHOTS to a folder to see how each visit ends."""
    from visitors import Visit

    visits = []

    def open_page(url, tab="", **options):
        context = browser.new_context(**{"viewport": {"width": 1280, "height": 800}, **options})
        visits.append(Visit(context, url, tab))
        return visits[-1]

    yield open_page
    for number, each in enumerate(visits):
        if folder := os.environ.get("GRIDBOX_SCREENSHOTS"):
            each.page.screenshot(path=Path(folder, f"{request.node.name}-{number}.png"))
        each.page.context.close()
    assert not [problem for each in visits for problem in each.problems]


@pytest.fixture
def photos(tmp_path):
    """Four plain photos of 400 x 300. The third is the reddest."""
    folder = tmp_path / "photos"
    folder.mkdir()
    for number, red in enumerate((10, 60, 250, 120), start=1):
        Image.new("RGB", (400, 300), (red, 90, 140)).save(folder / f"photo-{number}.png")
    return sorted(folder.iterdir())
