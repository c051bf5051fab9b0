"""Puts a question's waves in order, by the dates and numbers in their labels."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import groupby
from typing import Any

_BASELINE_WAVES = ("baseline", "before", "pre")
_MONTHS = (
    "jan(uary)?", "feb(ruary)?", "mar(ch)?", "apr(il)?", "may", "june?", "july?", "aug(ust)?",
    "sep(t|tember)?", "oct(ober)?", "nov(ember)?", "dec(ember)?",
)  # fmt: skip
_PERIOD_MONTHS = {
    **{pattern: index + 1 for index, pattern in enumerate(_MONTHS)},
    "spring": 4,
    "summer": 7,
    "fall|autumn": 10,
}
_YEAR = r"(?<!\d)(?:19|20)\d\d(?!\d)"
_NUMERIC_DATE = r"(?<![\d:])(\d{4}|\d\d?)[-/. ]+(\d\d?)[-/. ]+(\d{4}|\d\d?)(?!\d)"
_FIELD_ORDERS = ("dmy", "mdy", "ymd")


def sort_waves(waves: Iterable[str]) -> list[str]:
    """`waves` are lower-case labels. A ValueError says that their dates are ambiguous."""
    labels = sorted(set(waves), key=_split_numbers)
    first = [label for label in labels if label in _BASELINE_WAVES]
    last = [label for label in labels if label in ("(blank)", "")]
    others = [label for label in labels if label not in first + last]
    orders = set()
    for field_order in _FIELD_ORDERS:
        dates = {label: _parse_date(label, field_order) for label in others}
        if all(date is None or 1 <= date[1] <= 12 for date in dates.values()):
            # Labels without a date, such as `pilot`, stay in text order after the others.
            orders.add(tuple(sorted(others, key=lambda label: dates[label] or (math.inf,))))
    if len(orders) != 1 and len(others) > 1:
        raise ValueError(
            "its dates are ambiguous, so the first wave is unknown. "
            "Write them year first, as YYYY-MM-DD"
        )
    return [*first, *next(iter(orders), others), *last]


def _split_numbers(label: str) -> list[tuple[float, str]]:
    parts = re.findall(r"(\d+)|(\D+)", label)
    return [(float(digits or math.inf), digits or text) for digits, text in parts]


def _parse_date(label: str, field_order: str) -> tuple[int, ...] | None:
    """The year (0 if absent), the month (1 if absent) and any other numbers."""
    if match := re.search(_NUMERIC_DATE, label):
        if len(match[1]) == 4:
            field_order = "ymd"
        elif len(match[3]) == 4 and field_order == "ymd":
            field_order = "dmy"
        fields = dict(zip(field_order, map(int, match.groups()), strict=True))
        return fields["y"] + 2000 * (fields["y"] < 100), fields["m"], fields["d"]
    months = [
        month
        for pattern, month in _PERIOD_MONTHS.items()
        if re.search(rf"(?<![a-z])({pattern})(?![a-z])", label)
    ]
    text = re.sub(r"\d+:[\d:.]+", "", label)
    years = [int(year) for year in re.findall(_YEAR, text)]
    numbers = [int(digits[:18]) for digits in re.findall(r"\d+", re.sub(_YEAR, " ", text))]
    if not years and re.search(r"(?<![a-z])(\d[qh]|[qh]\d\D+)\d\d$", text):
        years = [2000 + numbers.pop()]
    # `Nov 26` is a day in one convention and a year in another.
    is_year_last = len(numbers) > 1 or field_order == "dmy"
    if not years and months and is_year_last and re.search(r"\D\d\d$", text):
        years = [2000 + numbers.pop()]
    if not months and (not years or label.isdigit()):
        return None
    return (years or [0])[0], (months or [1])[0], *numbers


def get_wave_key(row: Mapping[str, Any]) -> tuple[str, str, str]:
    return row["survey_id"], row["question_id"], (row["wave"] or "").lower()


def rank_waves(results: Iterable[Mapping[str, Any]]) -> dict[tuple[str, ...], int]:
    """Each question's waves are sorted apart, since questions may write dates differently."""
    ranks: dict[tuple[str, ...], int] = defaultdict(int)
    for question, keys in groupby(sorted(map(get_wave_key, results)), lambda key: key[:2]):
        # Results of release 0.2.0 may have ambiguous dates.
        with suppress(ValueError):
            waves = sort_waves(key[2] for key in keys)
            ranks |= {(*question, wave): rank for rank, wave in enumerate(waves)}
    return ranks
