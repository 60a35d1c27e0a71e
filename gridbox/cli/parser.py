"""The command line's options. Nothing heavy is imported until a command runs."""

import argparse
from typing import NoReturn

from gridbox.model.choices import (
    DEFAULT_MODEL,
    DEFAULT_OVERLAP,
    DEFAULT_TILE,
    NAMED_MODELS,
    OBJECT,
    OPEN_MODEL,
)
from gridbox.model.media.addresses import without_secrets
from gridbox.train.data.formats.shapes import BOX_FORMATS
from gridbox.train.data.formats.writers import WRITERS
from gridbox.train.recipe import CHOICES, RECIPES

from .. import __version__

MODEL_HELP = f"{', '.join(NAMED_MODELS)}, a model folder or a Hub id"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(without_secrets(message))  # it quotes the arguments


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="gridbox", description="An object detector that trains and runs on a CPU.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(
        name: str, summary: str, *, model: bool = False, data: bool = False, several: bool = False
    ) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary)
        if data:
            sub.add_argument(
                "data",
                nargs="+" if several else None,
                metavar="DATA",
                help="a dataset: a folder, a label file, a zip or a Hub id",
            )
            sub.add_argument(
                "--images", metavar="DIR", help="the images' folder, if it lies apart from the labels"
            )
            sub.add_argument(
                "--box-format",
                choices=BOX_FORMATS,
                help="the order of a box's numbers, if DATA does not tell",
            )
        if model:
            sub.add_argument("--model", metavar="M", default=DEFAULT_MODEL, help=MODEL_HELP)
        return sub

    demo = command("demo", "open the web page", model=True)
    demo.add_argument("--port", type=int, metavar="P", help="default: the first free one from 7860")
    demo.add_argument(
        "--project", metavar="DIR", help="label the photos in this folder, and keep the work there"
    )

    detect = command("detect", "print one JSON line per image or video frame", model=True)
    detect.add_argument(
        "sources",
        nargs="+",
        metavar="SOURCE",
        help="images, folders, videos, a camera's number, - for a pipe, or an HTTP or RTSP address",
    )
    detect.add_argument("--track", action="store_true", help="give each object in a video an id that lasts")
    detect.add_argument("--line", metavar="X0,Y0,X1,Y1", help="track, and count what crosses this line")
    detect.add_argument(
        "--threshold", type=float, metavar="T", help="lowest score, 0 to 1 (default: the model's)"
    )
    detect.add_argument(
        "--overlap", type=float, metavar="IOU", default=DEFAULT_OVERLAP, help="most overlap between two boxes"
    )
    detect.add_argument(
        "--across-labels", action="store_true", help="also suppress overlaps between different labels"
    )
    detect.add_argument("--out", metavar="DIR", help="write drawn images and videos, or --format, here")
    detect.add_argument(
        "--format",
        action="append",
        choices=("image", *WRITERS, "mot"),
        help="what to write; repeat it for several",
    )
    detect.add_argument("--grid", action="store_true", help="draw the grid and its objectness too")
    detect.add_argument(
        "--overwrite", action="store_true", help="replace the label files and recordings in --out"
    )
    detect.add_argument("--ids", metavar="FILE", help="a COCO file whose image and category ids to write")

    inspect = command("inspect", "show what is read from a dataset, and what is mended", data=True)
    inspect.add_argument(
        "--sheet", metavar="FILE", help="where to write the contact sheet (default: a temporary file)"
    )

    train = command("train", "train a model, and write it with its report", data=True, several=True)
    _add_training_options(train)

    evaluate = command("eval", "score a model with COCO metrics", model=True, data=True)
    evaluate.add_argument(
        "--split", metavar="S", help="train, val, test or all (default: val, else test, else all)"
    )
    evaluate.add_argument("--out", metavar="DIR", help="write a report of the mistakes here")

    export = command("export", "write a model as one ONNX file, or as a web page", model=True)
    export.add_argument("--out", metavar="PATH", required=True, help="FILE.onnx, or the page's folder")
    export.add_argument("--format", choices=("onnx", "web"), default="onnx")

    push = command("push", "upload a model to the Hugging Face Hub")
    push.add_argument("folder", metavar="DIR")
    space = command("space", "publish the web page as a Hugging Face Space", model=True)
    kind = space.add_mutually_exclusive_group()
    kind.add_argument("--hardware", help="such as cpu-basic or zero-a10g (default: the account's default)")
    kind.add_argument("--static", action="store_true", help="a page that detects in the visitor's browser")

    command("cache", "show the cache's place and size").add_argument(
        "--clear", action="store_true", help="empty it"
    )

    for sub in (detect, evaluate, export):
        sub.add_argument(
            "--labels",
            metavar="A,B",
            help=f"what to find: any names for {OPEN_MODEL}, else some of the model's",
        )
    for sub in (detect, evaluate):
        sub.add_argument(
            "--tile",
            type=int,
            metavar="PX",
            nargs="?",
            const=DEFAULT_TILE,
            help=f"also look at tiles of this side ({DEFAULT_TILE}); by default the model chooses",
        )
    train.add_argument(
        "--tile", type=int, metavar="PX", help="train on crops of this side (default: if needed)"
    )
    for sub in (detect, evaluate, train):
        sub.add_argument(
            "--no-tile", dest="tile", action="store_const", const=0, help="keep each photo whole"
        )
    for sub in (inspect, evaluate):
        sub.add_argument("--json", action="store_true", help="print JSON")
    for sub in (push, space):
        sub.add_argument("repo_id", metavar="REPO_ID", help="such as your-name/my-model")
        sub.add_argument("--public", action="store_true", help="upload to a public repository")
    return parser


def _add_training_options(train: argparse.ArgumentParser) -> None:
    train.add_argument("--out", metavar="DIR", required=True, help="the model folder to write")
    train.add_argument(
        "--labels",
        metavar="A,B",
        help=f"label the photos that have no boxes by these names, with {OPEN_MODEL}",
    )
    train.add_argument(
        "--val", metavar="DATA", help="validation data (default: DATA's own, or a tenth of it)"
    )
    train.add_argument("--keep", metavar="A,B", help="labels of the base to go on finding, or all")
    train.add_argument("--base", metavar="M", help=f"start from {MODEL_HELP}")
    train.add_argument(
        "--seconds", type=float, metavar="N", help="time for the whole command, but for drafting"
    )
    train.add_argument("--overwrite", action="store_true", help="replace a model that is already in --out")
    train.add_argument("--seed", type=int, metavar="N")
    train.add_argument(
        "--encoding", choices=CHOICES["encoding"], help="how the head writes a box (default: ltrb)"
    )
    train.add_argument(
        "--single-class", action="store_const", const=True, help=f'merge all labels into "{OBJECT}"'
    )
    train.add_argument(
        "--head-only", action="store_const", const=True, help="freeze the neck too: quicker, less exact"
    )

    group = train.add_argument_group("for experiments; each has a default that suits the data")
    switch = argparse.BooleanOptionalAction
    group.add_argument("--recipe", choices=RECIPES)
    group.add_argument(
        "--trunk", metavar="NAME", help="start from a bare mobilenetv3, dinov2, ssdlite or timm model"
    )
    group.add_argument("--trunk-weights", metavar="FILE", help="local weights for --trunk")
    for name in ("assignment", "loss", "standardize"):
        group.add_argument(f"--{name}", choices=CHOICES[name])
    group.add_argument("--neck", action=switch)
    group.add_argument("--fine-grid", action=switch, help="twice the cells along each side")
    group.add_argument("--tune-trunk", action=switch, help="train the trunk's upper stages too")
    group.add_argument(
        "--rate", type=float, metavar="R", help="scales every learning rate; 1 is the full one"
    )
    group.add_argument("--trunk-rate", type=float, metavar="R", help="a tuned trunk's learning rate")
    group.add_argument("--dropout", type=float, metavar="P", help="in a tuned trunk, also stochastic depth")
    group.add_argument("--label-smoothing", type=float, metavar="P")
    group.add_argument("--size", type=int, metavar="PX", help="the network's input side")
    group.add_argument("--views", type=int, metavar="N", help="cached views of each image")
    group.add_argument("--batch", type=int, metavar="N")
    group.add_argument("--steps", type=int, metavar="N")
