"""Reads a history of format 1 as one released batch, with the figures that it last showed."""

import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from scipy.special import ndtri, stdtridf

from unlinked.surveys.disclosure.history import History
from unlinked.surveys.figures import TOTAL, CellKey, Figures, RegressionFigures, get_cell_key
from unlinked.surveys.questions import Question

type Record = Mapping[str, Any]


def migrate_history(stored: Record, rows: Sequence[Record], question: Question | None) -> History:
    """`rows` are the wave's rows in the same table. No digest of a segment value is kept."""
    # A cell is its columns and the digests of its values. The total has neither.
    tallies = {
        (*columns, *digests): publications[-1][1]
        for (columns, digests), publications in stored["publications"]
    }
    size = sum(tallies.get((), {}).values())
    refused_sizes = [refused for (columns, _), refused in stored["refused_sizes"] if not columns]
    history = History(
        size,
        refused_size=max(max(refused_sizes, default=0) - size, 0),
        protected_design=stored["protected_design"],
        segment_names=stored["columns"],
    )
    if question is None:
        return history
    cell_rows: dict[CellKey, list[Record]] = defaultdict(list)
    for row in rows:
        if row["kind"] == "result" and row["respondents"]:
            cell_rows[get_cell_key(row["segment_name"], row["segment_value"])].append(row)
        elif row["kind"] == "comparison" and row["correlation"] is not None:
            names = ("segment_name", "segment_value", "reference_value", "category")
            history.correlations["\n".join(row[name] for name in names)] = row["correlation"]
    for (name, value), records in cell_rows.items():
        digest = hashlib.blake2s(value.encode(), digest_size=5).hexdigest()
        tally = tallies.get(() if (name, value) == TOTAL else (name, digest))
        if tally:
            history.cells[name, value] = _migrate_cell(tally, records, question)
    if terms := [row for row in rows if row["coefficient"] is not None]:
        history.regression = _migrate_regression(terms, size, question.alpha)
    return history


def _migrate_cell(tally: Mapping[str, int], rows: Sequence[Record], question: Question) -> Figures:
    def read_column(name: str) -> list[float]:
        return [math.nan if row[name] is None else row[name] for row in rows]

    # A class is the modal category, after `=`, or after `~` if the person also gave another.
    answer_counts: Counter[str] = Counter()
    for answer_class, count in tally.items():
        answer_counts[answer_class[1:] or answer_class] += count
    first = rows[0]
    return Figures(
        label=first["segment_value"],
        answer_counts=dict(+answer_counts),
        has_mixed_answers=any(name.startswith("~") for name in +Counter(tally)),
        respondents=first["respondents"],
        answers=first["answers"],
        blank_answers=first["blank_answers"],
        weight=first["respondents"],
        categories=[row["category"] for row in rows],
        raw=read_column("estimate_raw"),
        variance=[std_error**2 for std_error in read_column("std_error")],
        effective_size=read_column("effective_sample_size"),
        interval_size=[row["effective_sample_size"] or row["respondents"] for row in rows],
        degrees_of_freedom=read_column("degrees_of_freedom")[0],
        report_rates=question.report_rates if first["answers"] == first["respondents"] else None,
        notes=[note for note in first["notes"].splitlines() if note.startswith("rounded")],
        settings=None,
    )


def _migrate_regression(rows: Sequence[Record], size: int, alpha: float) -> RegressionFigures:
    first = rows[0]
    multiplier = (first["ci_upper"] - first["coefficient"]) / first["std_error"]
    is_normal = multiplier < ndtri(1 - alpha / 2) + 1e-9
    return RegressionFigures(
        [row["term"] for row in rows],
        first["respondents"],
        first["notes"].splitlines(),
        [row["coefficient"] for row in rows],
        [row["std_error"] ** 2 for row in rows],
        math.inf if is_normal else float(stdtridf(1 - alpha / 2, multiplier)),
        size,
    )
