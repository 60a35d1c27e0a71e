"""Time from file to boxes, in turns with YOLO26n at 320 px on the same threads."""

import argparse
import contextlib
import itertools
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from common import GRIDBOX, HERE, run
from peer import SIZE, yolo
from PIL import Image

from gridbox import Detector

PEER = "yolo26n.yaml"  # untrained, so it finds nothing and has no boxes to process: that favours it
PEER_COMMAND = f"""
import sys; sys.path.insert(0, {str(HERE)!r})
from peer import yolo
for result in yolo(sys.argv[1]).predict(sys.argv[2], imgsz={SIZE}, stream=True):
    print(result.boxes.data.tolist())
"""


def in_turns(
    sides: dict[str, Callable[[Path], object]], photos: Sequence[Path], rounds: int = 5
) -> dict[str, float]:
    """Return each side's median milliseconds a photo."""
    times: dict[str, list[float]] = {name: [] for name in sides}
    for turn, (name, detect) in itertools.product(range(rounds), sides.items()):
        detect(photos[0])
        for photo in photos[turn::rounds]:
            started = time.perf_counter()
            detect(photo)
            times[name].append(1000 * (time.perf_counter() - started))
    return {name: statistics.median(values) for name, values in times.items()}


def phone_photo(source: Path, target: Path) -> Path:
    """Enlarge a photo to 12 MP, with the grain that makes a camera's file a few megabytes."""
    pixels = np.asarray(Image.open(source).convert("RGB").resize((4000, 3000)), dtype=np.int16)
    grain = np.random.default_rng(0).integers(-4, 5, (3000, 4000, 1), dtype=np.int16)
    Image.fromarray((pixels + grain).clip(0, 255).astype(np.uint8)).save(target, quality=92)
    return target


def show(work: str, ours: float, theirs: float, unit: str = "ms") -> None:
    print(f"| {work} | {ours:.1f} {unit} | {theirs:.1f} {unit} | {theirs / ours:.1f}× |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of at least 500 JPEG files of about 500 px")
    parser.add_argument("--many", type=int, default=5000, help="photos for the memory check")
    options = parser.parse_args()
    photos = sorted(options.photos.absolute().glob("*.jpg"))[-500:]

    with tempfile.TemporaryDirectory() as name, contextlib.chdir(name):
        yolo(PEER).save("peer.pt")
        peers = {"PyTorch": yolo("peer.pt")}
        for label, kind in (("ONNX Runtime", "onnx"), ("OpenVINO", "openvino")):
            peers[label] = yolo(str(yolo("peer.pt").export(format=kind, imgsz=SIZE)))
        sides: dict[str, Callable[[Path], object]] = {
            "Gridbox": Detector.from_pretrained(device="cpu").detect
        }
        sides |= {label: partial(peer.predict, imgsz=SIZE, device="cpu") for label, peer in peers.items()}
        for detect in sides.values():
            detect(photos[0])

        print(f"{torch.get_num_threads()} threads\n")
        print("| work | gridbox-fast | YOLO26n | ratio |\n|---|---|---|---|")
        small = in_turns(sides, photos[:200])
        show("file to boxes, 500 px photo", small["Gridbox"], small["PyTorch"])
        for label in ("ONNX Runtime", "OpenVINO"):
            show(f"the same, the peer exported to {label}", small["Gridbox"], small[label])
        large = [phone_photo(photo, Path(f"large-{n}.jpg")) for n, photo in enumerate(photos[:10])]
        times = in_turns({label: sides[label] for label in ("Gridbox", "PyTorch")}, large * 2)
        show(
            f"file to boxes, 12 MP JPEG of {large[0].stat().st_size / 1e6:.1f} MB",
            times["Gridbox"],
            times["PyTorch"],
        )

        counts = {"some": 500, "many": options.many}
        for folder, count in counts.items():
            Path(folder).mkdir()
            for number, photo in zip(range(count), itertools.cycle(photos)):
                shutil.copy(photo, f"{folder}/{number}.jpg")
        for work, source in (("one photo", photos[0]), ("a folder of 500 photos", "some")):
            commands = [(*GRIDBOX, "detect"), (sys.executable, "-c", PEER_COMMAND, "peer.pt")]
            turns = [[run(*command, source).seconds for command in commands] for _ in range(3)]
            ours, theirs = np.median(turns, axis=0)
            show(f"{work}, whole command", ours, theirs, unit="s")

        accurate = in_turns(
            {"": Detector.from_pretrained("gridbox-accurate", device="cpu").detect}, photos[:25]
        )
        print(f"\ngridbox-accurate, file to boxes: {accurate['']:.0f} ms")
        for folder, count in counts.items():
            cost = run(
                *GRIDBOX,
                "detect",
                folder,
                "--out",
                f"{folder}-out",
                "--format",
                "coco",
                GRIDBOX_CACHE=f"{name}/{folder}-cache",
            )
            print(f"{count} photos, no cache: {cost.seconds:.1f} s, {cost.megabytes:.0f} MB")


if __name__ == "__main__":
    main()
