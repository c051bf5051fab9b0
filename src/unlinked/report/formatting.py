"""Formats numbers, users' text and tables for the terminal."""

import unicodedata
from collections.abc import Container, Sequence

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

_CONTROL_CATEGORIES = {"Cc", "Cf", "Zl", "Zp"}


def escape_controls(text: str) -> str:
    """Replace control characters, which a terminal would interpret, with escape sequences."""
    return "".join(
        character.encode("unicode_escape").decode()
        if unicodedata.category(character) in _CONTROL_CATEGORIES
        else character
        for character in text
    )


def to_text(text: str, style: str = "") -> Text:
    """Literal text: neither rich's markup nor a control character in it is interpreted."""
    return Text(escape_controls(text), style=style)


def format_number(number: float | None, specification: str) -> str:
    return "-" if number is None else format(number, specification)


def format_amount(number: float | None, sign: str = "") -> str:
    """Four significant digits, or a whole number from 1,000 up."""
    return format_number(number, sign + (",.0f" if number and abs(number) >= 1000 else "#.4g"))


def format_interval(lower: float | None, upper: float | None, specification: str) -> str:
    if lower is None or upper is None:
        return "-"
    return f"{lower:{specification}} to {upper:{specification}}"


def print_heading(console: Console, heading: str) -> None:
    console.print()
    console.print(to_text(heading, "bold"))


def print_note(console: Console, note: str | Text) -> None:
    """An indented paragraph."""
    text = to_text(note) if isinstance(note, str) else note
    console.print(Padding(text, (0, 0, 0, 2), expand=False))


def print_table(
    console: Console,
    header: Sequence[str],
    rows: Sequence[Sequence[str]],
    numeric_columns: Container[int],
    statuses: Sequence[str],
) -> None:
    """Print `rows`. Each row's entry in `statuses` becomes a footnote, unless it is `ok`."""
    caveats = dict.fromkeys(status for status in statuses if status != "ok")
    markers = {status: f"[{number}]" for number, status in enumerate(caveats, 1)}
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, name in enumerate([*header, ""] if markers else header):
        table.add_column(
            to_text(name), justify="right" if index in numeric_columns else "left", overflow="fold"
        )
    for cells, status in zip(rows, statuses, strict=True):
        table.add_row(*map(to_text, [*cells, markers.get(status, "")] if markers else cells))
    console.print(Padding(table, (0, 0, 0, 2), expand=False))
    for status, marker in markers.items():
        print_note(console, f"{marker} {status}")
