"""CSV with TensorFlow's columns, in pixels, or Open Images' columns, from 0 to 1."""

import csv
import io
import itertools
import re
from pathlib import Path

from .records import Box, LabelError, Record, flag, label_name, number, read_text, reading, size_of

CORNERS = ("xmin", "ymin", "xmax", "ymax")
ALIASES = {
    **dict.fromkeys(("filename", "file", "image", "imagename", "imagepath", "imageid"), "image"),
    **dict.fromkeys(("class", "classname", "label", "labelname"), "label"),
    **dict.fromkeys(("isgroupof", "difficult", "iscrowd"), "ignored"),
}
HEADER_WITHIN = 30  # lines


def read_table(path: Path) -> tuple[str, list[Record]] | None:
    """Return the format's name and the file's records, or None for a table without box columns."""
    lines = io.StringIO(read_text(path), newline=None).readlines()
    try:
        header = _find_header(path, lines)
        return ("CSV", _records(path, lines, *header)) if header else None
    except csv.Error as error:
        raise LabelError(f"{path}: not valid CSV: {error}") from error


def _find_header(path: Path, lines: list[str]) -> tuple[int, str, list[str]] | None:
    """Return the header's line index, the separator, and the columns' names in plain form."""
    for (index, line), separator in itertools.product(enumerate(lines[:HEADER_WITHIN]), ",;\t|"):
        names = [
            re.sub(r"[\W_]", "", cell.lower()) for cell in next(csv.reader([line], delimiter=separator), [])
        ]
        if len(set(CORNERS) & set(names)) >= 2:
            columns = [ALIASES.get(name, name) for name in names]
            if missing := [name for name in ("image", "label", *CORNERS) if name not in columns]:
                raise LabelError(
                    f"{path}, line {index + 1}: the header has no column for {', '.join(missing)}"
                )
            return index, separator, names
    return None


def _records(path: Path, lines: list[str], start: int, separator: str, names: list[str]) -> list[Record]:
    columns = [ALIASES.get(name, name) for name in names]
    open_images = "labelname" in names
    descriptions = _class_descriptions(path.parent) if open_images else {}
    records: dict[str, Record] = {}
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
            record = records.setdefault(row["image"], Record(path, [row["image"]], size=size))
            if any(row[name] for name in ("label", *CORNERS)):  # a name alone is a background image
                for value in (row[name] for name in CORNERS):
                    if separator == "," and not open_images and re.fullmatch(r"[1-9]\d?,\d{3}", value):
                        raise ValueError(
                            f"{value} may have a decimal comma or a thousands mark; write it without"
                        )
                label = label_name(descriptions.get(row["label"], row["label"]))
                record.boxes.append(
                    Box(label, [number(row[name]) for name in CORNERS], flag(row.get("ignored")))
                )
    # Either set of columns is found in the wild with either unit, and no photo is two pixels wide.
    normalized = all(value <= 2 for record in records.values() for box in record.boxes for value in box.xyxy)
    for record in records.values():
        record.normalized = normalized
    return list(records.values())


def _unguarded(cell: str) -> str:
    """Drop the apostrophe that keeps a spreadsheet from running a cell as a formula."""
    return re.sub(r"^'(?=[=+\-@])", "", cell.strip())


def _class_descriptions(folder: Path) -> dict[str, str]:
    """Return Open Images' names for its label codes, such as /m/01g317."""
    files = [file for file in folder.glob("*.csv") if re.search("class.descriptions|^classes", file.name)]
    return {
        row[0]: row[1] for file in files for row in csv.reader(read_text(file).splitlines()) if len(row) > 1
    }
