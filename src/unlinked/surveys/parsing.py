"""Reads the cells of a definition row as people type them.

Errors name the column and never quote the cell: in a shifted row it may be somebody's id.
"""

import math
import unicodedata
from collections.abc import Mapping

Row = Mapping[str, object]

_TRUE_SPELLINGS = {"true", "t", "yes", "y", "1", "1.0"}
_FALSE_SPELLINGS = {"false", "f", "no", "n", "0", "0.0", ""}


def get_text(row: Row, column: str) -> str:
    """The trimmed cell; empty if it is null or absent."""
    value = row.get(column)
    return "" if value is None else str(value).strip()


def fold_text(value: str) -> str:
    """The form in which values that differ in letter case, spacing or Unicode form are equal."""
    return " ".join(unicodedata.normalize("NFC", value).lower().split())


def parse_boolean(row: Row, column: str) -> bool:
    """A yes or no. Blank is no."""
    cell = get_text(row, column).lower()
    if cell not in _TRUE_SPELLINGS | _FALSE_SPELLINGS:
        raise ValueError(f"{column} must be true or false")
    return cell in _TRUE_SPELLINGS


def parse_number(row: Row, column: str, default: float | None = None) -> float:
    """A finite number, typed as 0.25, 1/4 or 25%."""
    cell = get_text(row, column)
    if not cell:
        if default is None:
            raise ValueError(f"{column} is blank, and this design needs it")
        return default
    numerator, slash, denominator = cell.removesuffix("%").partition("/")
    try:
        value = float(numerator) / (float(denominator) if slash else 1)
    except ValueError, ZeroDivisionError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(f"{column} is not a number. Type it as 0.25, 1/4 or 25%")
    return value / 100 if cell.endswith("%") else value


def parse_probability(row: Row, column: str) -> float:
    value = parse_number(row, column)
    if not 0 <= value <= 1:
        raise ValueError(f"{column} must be between 0 and 1. Type it as 0.25, 1/4 or 25%")
    return value
