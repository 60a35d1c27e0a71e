"""Two columns on standard output."""

from typing import Any


def print_table(title: str, rows: dict[str, Any]) -> None:
    if rows:
        print(f"{title}:")
        width = max(map(len, rows))
        for name, value in rows.items():
            print(f"  {name:{width}}  {value:>7}")
