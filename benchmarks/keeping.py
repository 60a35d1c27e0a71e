"""What `--keep all` costs: in the kept labels' AP, in the new labels' AP, and in detection time."""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

from common import in_turns

from gridbox import Predictor
from gridbox.train import evaluate, fit, read_dataset


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("new", help="a dataset with `train` and `test` splits, such as cards")
    parser.add_argument("voc", help="Pascal VOC, whose `val` split scores the kept labels")
    options = parser.parse_args()
    new, voc = read_dataset(options.new), read_dataset(options.voc).split("val")
    models = {"gridbox-fast": Predictor.from_pretrained()}
    with tempfile.TemporaryDirectory() as folder:
        for name, keep in (("a plain run", None), ("`--keep all`", "all")):
            fit(replace(new, photos=new.split("train")), Path(folder, str(keep)), keep=keep)
            models[name] = Predictor.from_pretrained(Path(folder, str(keep)))

    times = in_turns({name: model.detect for name, model in models.items()}, [p.path for p in voc[:300]], 15)
    print("| model | AP on VOC | AP on the new labels | ms a photo |\n|---|---|---|---|")
    for name, model in models.items():
        scores = [
            f"{100 * evaluate(model, photos).ap:.1f}" if photos[0].labels[0] in model.labels else ""
            for photos in (voc, new.split("test"))
        ]
        print(f"| {name} | {' | '.join(scores)} | {times[name]:.1f} |")


if __name__ == "__main__":
    main()
