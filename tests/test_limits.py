"""Input past a limit is refused before it takes memory or time."""

import json
import struct
import subprocess
import sys
import zipfile
import zlib

import pytest
from test_datasets import YOLO_ROW, build, voc


def huge_image(folder):
    build(folder, {"a.xml": voc()}, ["a.png"])
    data = bytearray((folder / "a.png").read_bytes())
    data[16:24] = struct.pack(">II", 60_000, 60_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (folder / "a.png").write_bytes(data)


def huge_label_file(folder):
    with open(build(folder, {}) / "labels.json", "wb") as file:
        file.truncate(2 * 10**9)


def many_boxes(folder):
    build(folder, {"labels/a.txt": YOLO_ROW * 10_001})


def many_labels(folder):
    shapes = [{"label": str(n), "points": [[0, 0], [9, 9]]} for n in range(2001)]
    build(folder, {"a.json": json.dumps({"shapes": shapes})})


def entity_bomb(folder):
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    build(folder, {"a.xml": f'<!DOCTYPE a [<!ENTITY e0 "ha">{entities}]>' + voc(label="&e10;")})


def zip_bomb(folder):
    with zipfile.ZipFile(folder / "a.zip", "w") as archive:
        archive.writestr("a.jpg", "x")
        archive.infolist()[0].file_size = 10**12
    return folder / "a.zip"


def capped():
    import resource

    resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap on memory")
@pytest.mark.parametrize(
    ("make", "message"),
    [
        (huge_image, "120,000,000 pixels"),
        (huge_label_file, "at most 1 GB"),
        (many_boxes, "limit of 10000"),
        (many_labels, "2000 labels"),
        (entity_bomb, "a.xml, line"),
        (zip_bomb, "50,000 MB"),
    ],
)
def test_refused_under_a_cap(tmp_path, monkeypatch, make, message):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    command = [sys.executable, "-m", "gridbox", "inspect", make(tmp_path) or tmp_path]
    ran = subprocess.run(command, capture_output=True, text=True, preexec_fn=capped)
    assert (ran.returncode, ran.stderr.count("\n")) == (1, 1)
    assert message in ran.stderr
