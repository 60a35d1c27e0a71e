"""CSV with TensorFlow's columns, in pixels, or Open Images' columns, from 0 to 1."""

import csv
import io
import itertools
import re
from pathlib import Path

from .records import Box, LabelError, NotLabels, Record, flag, label_name, number, read_text, reading, size_of
from .writing import Result, Writer

CORNERS = ("xmin", "ymin", "xmax", "ymax")
ALIASES = {
    **dict.fromkeys(("filename", "file", "image", "imagename", "imagepath", "imageid"), "image"),
    **dict.fromkeys(("class", "classname", "label", "labelname"), "label"),
    **dict.fromkeys(("isgroupof", "difficult", "iscrowd"), "ignored"),
    "split": "subset",
}
HEADER_WITHIN = 30  # lines
DESCRIPTIONS = re.compile(r"(.*class.descriptions|classes).*\.csv")  # Open Images' file of class names


def read_table(path: Path) -> list[Record]:
    lines = io.StringIO(read_text(path), newline=None).readlines()
    try:
        return _records(path, lines, *_find_header(path, lines))
    except csv.Error as error:
        raise LabelError(f"{path}: not valid CSV: {error}") from error


def _find_header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """Return the header's line index, the separator, and the columns' names in plain form."""
    for (index, line), separator in itertools.product(enumerate(lines[:HEADER_WITHIN]), ",;\t|"):
        names = [
            re.sub(r"[\W_]", "", cell.lower()) for cell in next(csv.reader([line], delimiter=separator), [])
        ]
        columns = {ALIASES.get(name, name) for name in names}
        if len(columns & set(CORNERS)) >= 2 and columns & {"image", "label"}:
            if missing := [name for name in ("image", "label", *CORNERS) if name not in columns]:
                raise LabelError(
                    f"{path}, line {index + 1}: the header has no column for {', '.join(missing)}"
                )
            return index, separator, names
    raise NotLabels


def _records(path: Path, lines: list[str], start: int, separator: str, names: list[str]) -> list[Record]:
    columns = [ALIASES.get(name, name) for name in names]
    open_images = "labelname" in names
    descriptions = _class_descriptions(path.parent) if open_images else {}
    # Open Images gives a confidence of 1 to the boxes that people drew.
    model_labelled = "score" in columns or ("confidence" in columns and not open_images)
    records: dict[tuple[str, ...], Record] = {}
    rows = csv.reader(lines[start + 1 :], delimiter=separator, skipinitialspace=True)
    for cells in rows:
        if not "".join(cells).strip() or lines[start + rows.line_num] == lines[start]:
            continue
        with reading(path, f"line {start + 1 + rows.line_num}"):
            if "".join(cells[len(columns) :]).strip():
                raise ValueError(
                    f"{len(cells)} cells under a header of {len(columns)}; quote any that hold {separator!r}"
                )
            row = dict(reversed(list(itertools.zip_longest(columns, map(_unguarded, cells), fillvalue=""))))
            if not row["image"]:
                raise ValueError("the image's name is empty")
            size = size_of(row.get("width"), row.get("height"))
            name = f"{row['folder']}/{row['image']}" if row.get("folder") else row["image"]
            subset = row.get("subset", "")
            record = records.setdefault((name, subset), Record("CSV", path, [name], size=size, subset=subset))
            if any(row[column] for column in ("label", *CORNERS)):  # a name alone is a background image
                for value in (row[corner] for corner in CORNERS):
                    if separator == "," and not open_images and re.fullmatch(r"[1-9]\d?,\d{3}", value):
                        raise ValueError(
                            f"{value} may have a decimal comma or a thousands mark; write it without"
                        )
                model_labelled &= bool(row.get("score") or row.get("confidence"))
                label = label_name(descriptions.get(row["label"], row["label"]))
                record.boxes.append(
                    Box(label, [number(row[corner]) for corner in CORNERS], flag(row.get("ignored")))
                )
    # Either set of columns is found in the wild with either unit, and no photo is two pixels wide.
    normalized = all(value <= 2 for record in records.values() for box in record.boxes for value in box.xyxy)
    for record in records.values():
        record.boxes = [box._replace(normalized=normalized) for box in record.boxes]
        record.model_labelled = model_labelled
    return list(records.values())


def _unguarded(cell: str) -> str:
    """Drop the apostrophe that keeps a spreadsheet from running a cell as a formula."""
    return re.sub(r"^'(?=[=+\-@])", "", cell.strip())


def _class_descriptions(folder: Path) -> dict[str, str]:
    """Return Open Images' names for its label codes, such as /m/01g317."""
    files = [file for file in folder.glob("*.csv") if DESCRIPTIONS.fullmatch(file.name)]
    return {
        row[0]: row[1] for file in files for row in csv.reader(read_text(file).splitlines()) if len(row) > 1
    }


class CsvWriter(Writer):
    file_name = "detections.csv"

    def begin(self) -> None:
        self.rows = csv.writer(self.file)
        self.file.write("\ufeff")  # without it, Excel misreads UTF-8
        self.rows.writerow(["filename", "width", "height", "class", *CORNERS, "score"])

    def add(self, result: Result, name: Path, link: str) -> None:
        image = [_guarded(link), result["width"], result["height"]]
        rows = [[_guarded(found["label"]), *found["box"], found["score"]] for found in result["detections"]]
        self.rows.writerows(image + row for row in rows or [[""] * 6])


def _guarded(text: str) -> str:
    """Keep a spreadsheet from running the text as a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text
