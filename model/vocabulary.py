"""Names for the open model: which are allowed, which are the default, and the config that they make."""

from .choices import OPEN_MODEL, OPEN_SIZE, OPEN_TRUNK
from .config import MAX_LABEL_LENGTH, Config, Preprocessing
from .labels import Names, parse_labels

MAX_NAMES = 100
THRESHOLD = 0.15  # F1 on VOC's training photos peaks higher, but there half of all people get no box
PREPROCESSING = Preprocessing(
    size=OPEN_SIZE, mean=(0.48145466, 0.4578275, 0.40821073), std=(0.26862954, 0.26130258, 0.27577711)
)
COCO_NAMES = parse_labels(
    "person, bicycle, car, motorcycle, airplane, bus, train, truck, boat, traffic light, fire hydrant, "
    "stop sign, parking meter, bench, bird, cat, dog, horse, sheep, cow, elephant, bear, zebra, giraffe, "
    "backpack, umbrella, handbag, tie, suitcase, frisbee, skis, snowboard, sports ball, kite, baseball bat, "
    "baseball glove, skateboard, surfboard, tennis racket, bottle, wine glass, cup, fork, knife, spoon, "
    "bowl, banana, apple, sandwich, orange, broccoli, carrot, hot dog, pizza, donut, cake, chair, couch, "
    "potted plant, bed, dining table, toilet, tv, laptop, mouse, remote, keyboard, cell phone, microwave, "
    "oven, toaster, sink, refrigerator, book, clock, vase, scissors, teddy bear, hair drier, toothbrush"
)


def open_config(labels: Names | None = None) -> Config:
    """Return the config of the open model for these names, or for COCO's 80."""
    names = COCO_NAMES if labels is None else parse_labels(labels)
    if len(names) > MAX_NAMES:
        raise ValueError(f"{OPEN_MODEL} takes up to {MAX_NAMES} names at a time; got {len(names)}")
    for name in names:
        if len(name) > MAX_LABEL_LENGTH:
            raise ValueError(f"the name {name[:40]!r}... is too long: use a few words, such as 'red mug'")
    return Config(
        labels=tuple(names),
        trunk=OPEN_TRUNK,
        neck_width=0,
        text_head=True,
        preprocessing=PREPROCESSING,
        threshold=THRESHOLD,
    )
