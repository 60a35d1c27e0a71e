"""The formats that `gridbox detect` writes, by name."""

from .coco_writers import CocoResultsWriter, CocoWriter
from .gridbox_json import JsonWriter
from .table import CsvWriter
from .writing import Writer
from .yolo import YoloWriter

WRITERS: dict[str, type[Writer]] = {
    "json": JsonWriter,
    "coco": CocoWriter,
    "coco-results": CocoResultsWriter,
    "csv": CsvWriter,
    "yolo": YoloWriter,
}
