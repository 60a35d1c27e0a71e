"""Signing in with Hugging Face on a Space, through Gradio's real OAuth routes."""

import sys

import pytest
from conftest import ROOT
from isolated import serving
from playwright.sync_api import expect
from visitors import SLOW, Caller


@pytest.fixture
def space(tmp_path):
    pytest.importorskip("authlib", reason="a Space has gradio[oauth], and so has the dev extra")
    from fake_sign_in import CLIENT_ID, CLIENT_SECRET, SignInHub

    with SignInHub() as hub:
        variables = {
            "SYSTEM": "spaces",
            "SPACE_ID": "me/demo",
            "OAUTH_CLIENT_ID": CLIENT_ID,
            "OAUTH_CLIENT_SECRET": CLIENT_SECRET,
            "OAUTH_SCOPES": "openid profile contribute-repos",
            "OPENID_PROVIDER_URL": hub.url,
            "HF_ENDPOINT": hub.url,
            "HF_TOKEN": hub.token,  # the server's own, which would work if the page used it
            "GRADIO_SERVER_NAME": "127.0.0.1",
            "GRIDBOX_PROJECTS": str(tmp_path / "projects"),
        }
        with serving([sys.executable, "app.py"], ROOT, **variables) as client:
            yield f"{client.src.rstrip('/')}/", hub


def test_work_survives_signing_in_and_a_push_takes_only_the_visitors_token(
    space, visit, photos, detector, tmp_path
):
    url, hub = space
    visitor = visit(url, "teach")
    expect(visitor.page.get_by_role("link", name="Sign in")).to_be_visible()  # before any work
    visitor.add(photos)
    [folder] = (tmp_path / "projects/public").iterdir()
    detector.save_pretrained(folder / "gridbox-models/1")
    push = {"repository": "me/mine", "token": hub.token}
    assert visitor.caller.post("project/models/1/push", json=push).json() == {"error": "Sign in first."}

    visitor.button("Push").click()
    expect(visitor.page.get_by_role("dialog").get_by_role("button", name="Push")).to_be_disabled()
    visitor.page.get_by_role("dialog").get_by_role("link", name="Sign in").click()
    expect(visitor.page.get_by_role("link", name="Sign out me")).to_be_visible()
    assert "contribute-repos" in hub.asked["scope"]
    expect(visitor.part("checked")).to_have_text("0 of 4 photos checked")
    assert Caller(url).get("settings").json()["account"] == {"name": None}

    visitor.button("Push").click()
    visitor.page.get_by_label("Make it public").check()
    visitor.page.get_by_role("dialog").get_by_role("button", name="Push").click()
    expect(visitor.page.get_by_role("link", name=f"{hub.url}/me/my-model")).to_be_visible(**SLOW)
    assert not hub.settings["me/my-model"]["private"]
    visitor.button("Close").click()
    visitor.page.get_by_role("link", name="Sign out me").click()
    expect(visitor.page.get_by_role("link", name="Sign in")).to_be_visible()
