"""Work survives: a reload, a lost connection, a second tab, a restart, and a Space's wiped disk."""

import json
import shutil

from playwright.sync_api import expect
from visitors import Visit, rounded

DRAWN = [("object", 10, 20, 110, 120)]


def draw_and_accept(visitor, name):
    expect(visitor.part("position")).to_contain_text(name)
    expect(visitor.part("accept")).to_be_enabled()
    visitor.press("c")
    visitor.drag(*DRAWN[0][1:])
    visitor.press("Enter")


def test_reload_back_and_a_lost_connection(visit, server, photos):
    visitor = visit(server.url, "teach")
    page = visitor.page
    visitor.add(photos)
    draw_and_accept(visitor, "photo-1")
    page.goto("about:blank")
    page.go_back()
    expect(visitor.part("checked")).to_have_text("1 of 4 photos checked")
    visitor.expect_photo("photo-2.png", "Not checked: 1 draft")

    page.context.set_offline(True)
    draw_and_accept(visitor, "photo-2")
    expect(visitor.part("saved")).to_have_text("Offline. This browser keeps your edits.")
    page.context.set_offline(False)
    assert rounded(visitor.boxes()["photo-2.png"]) == DRAWN

    page.route("**/api/project?", lambda route: route.abort())
    draw_and_accept(visitor, "photo-3")
    assert visitor.caller.boxes()["photo-3.png"] is None
    page.reload()  # with an edit that the server never got
    page.unroute_all()
    expect(visitor.part("checked")).to_have_text("3 of 4 photos checked")
    assert rounded(visitor.boxes()["photo-3.png"]) == DRAWN


def test_two_tabs_keep_each_others_edits_and_another_visitor_sees_nothing(visit, server, photos):
    first = visit(server.url, "teach")
    first.add(photos)
    second = Visit(first.page.context, server.url, "teach")
    second.page.locator(".strip button").nth(2).click()
    draw_and_accept(second, "photo-3")
    draw_and_accept(first, "photo-1")
    for tab in (first, second):
        expect(tab.part("checked")).to_have_text("2 of 4 photos checked")
    expect(visit(server.url, "teach").part("welcome")).to_be_visible()


def test_a_restart_and_then_one_on_another_port(visit, own_server, photos):
    server = own_server()
    visitor = visit(server.url, "teach")
    visitor.add(photos[:3])
    draw_and_accept(visitor, "photo-1")
    expect(visitor.part("accept")).to_be_enabled()
    server.stop()
    draw_and_accept(visitor, "photo-2")
    server.start()
    visitor.add(photos[3:], total=4)
    for name in ("photo-3", "photo-4"):
        draw_and_accept(visitor, name)
    assert len(json.loads(visitor.downloaded("Download the labels").read_text())["images"]) == 4

    moved = own_server()
    assert moved.port != server.port
    visitor.page.goto(f"{moved.url}#teach")
    expect(visitor.part("checked")).to_have_text("4 of 4 photos checked")


def test_a_wiped_space(visit, own_server, photos, tmp_path, monkeypatch):
    monkeypatch.setenv("SPACE_ID", "me/demo")
    server = own_server()
    visitor = visit(server.url, "teach")
    expect(visitor.part("keptFirst")).to_contain_text(
        "24 hours after your last visit, or until this Space restarts"
    )
    visitor.add(photos)
    draw_and_accept(visitor, "photo-1")
    saved = shutil.copy(visitor.downloaded("Download the project"), tmp_path / "project.zip")
    draw_and_accept(visitor, "photo-2")
    before = visitor.boxes()

    server.stop()
    shutil.rmtree(server.projects)
    server.start()
    expect(visitor.part("lostText")).to_contain_text("no longer has 2 photos")
    visitor.page.reload()
    visitor.wait_for_page()
    visitor.add(photos[1:2])
    expect(visitor.part("lostText")).to_contain_text("no longer has 1 photo ")
    visitor.add([saved], total=4)
    expect(visitor.part("lost")).to_be_hidden()
    assert visitor.boxes() == before

    elsewhere = visit(server.url, "teach")
    elsewhere.add([saved], total=4)
    assert elsewhere.boxes() == before | {"photo-2.png": None}
    visitor.button("Start over").click()
    visitor.button("Delete").click()
    expect(visitor.part("welcome")).to_be_visible()
    expect(visitor.part("lost")).to_be_hidden()
    assert len(list(server.projects.glob("public/*"))) == 1


def test_a_folder_of_your_own_opens_with_its_labels_and_keeps_its_files(
    visit, own_server, scenes, tmp_path, cli
):
    folder = shutil.copytree(scenes, tmp_path / "mine")
    labels = json.loads((folder / "labels.json").read_text())
    labels["annotations"].append(labels["annotations"][0] | {"id": 999, "bbox": [5, 5, 0, 0]})
    (folder / "labels.json").write_text(json.dumps(labels))
    before = {path: path.read_bytes() for path in folder.iterdir()}

    visitor = visit(own_server(project=folder).url, "teach")
    visitor.expect_photo("scene-0.jpg", "Checked: 1 box")
    expect(visitor.part("notes")).to_contain_text("COCO: 40 images")
    expect(visitor.part("notes")).to_contain_text("boxes with no area, dropped: 1")
    visitor.drag(10, 200, 60, 260)
    visitor.press("d")
    visitor.button("Remove the photo").click()
    assert len(visitor.boxes()["scene-0.jpg"]) == 2
    assert visitor.caller.delete("project").status_code == 403
    assert {path: path.read_bytes() for path in before} == before
    [read] = cli("inspect", folder / "gridbox.coco.json", "--json").lines
    assert (read["format"], read["images"]) == ("COCO", 39)
    assert "another run is writing" in cli("demo", "--project", folder).err
