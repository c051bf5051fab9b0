"""The rows of `survey_results`."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from unlinked.surveys.estimation import Breakdown
from unlinked.surveys.intervals import project_onto_simplex
from unlinked.surveys.previous import fold_key
from unlinked.surveys.questions import Question
from unlinked.surveys.rows import SMALL_CELLS, SUPPRESSED, ResultRow
from unlinked.surveys.waves import WHOLE, Wave

_NO_INFORMATION = "no information: the answers do not depend on the truth"
_UNMATCHED = (
    "the column was added or recoded after earlier results, so it can't be shown safe beside them "
    "(see reset_survey_history)"
)


def build_empty_rows(
    question: Question,
    note: str,
    segment_name: str = WHOLE,
    segment_value: str = WHOLE,
    count: int | None = None,
) -> list[ResultRow]:
    return [
        ResultRow(
            category=category,
            segment_name=segment_name,
            segment_value=segment_value,
            respondents=count,
            answers=count,
            blank_answers=count,
            notes=(note,),
        )
        for category in question.estimated_categories
    ]


def build_results(wave: Wave) -> list[ResultRow]:
    rows = list(_build_wave_rows(wave))
    if exposed := wave.get_exposed_design_columns():
        rows = [
            row if row.is_pending else _round_figures(row, wave.question, ", ".join(exposed))
            for row in rows
        ]
    return [replace(row, wave=wave.label) for row in rows]


def _build_wave_rows(wave: Wave) -> Iterator[ResultRow]:
    question, min_size = wave.question, wave.question.min_group_size
    too_few = f"suppressed: fewer than {min_size} respondents"
    for name, breakdown in wave.breakdowns.items():
        # Under protection, leaving the answer blank must not decide whether a value is named.
        sizes = breakdown.person_count if wave.is_protected else breakdown.respondent_count
        if name == WHOLE and sizes[0] < min_size:
            if wave.is_protected or sizes[0] or breakdown.person_count[0] < min_size:
                yield from build_empty_rows(question, too_few)
            else:
                for row in build_empty_rows(question, "no answers", count=0):
                    yield replace(row, blank_answers=int(breakdown.blank_count[0]))
            return
        is_small = sizes < min_size
        # Whether to answer is not randomized, so a small remainder's blanks must not follow.
        shows_blanks = (
            wave.is_protected or not 0 < breakdown.person_count[is_small].sum() < min_size
        )
        for index in np.flatnonzero(~is_small).tolist():
            value = breakdown.factor.labels[index]
            if wave.is_released(name, value):
                for row in _build_cell_rows(breakdown, name, index):
                    yield row if shows_blanks else replace(row, blank_answers=None)
            else:
                note = (
                    f"suppressed: {_UNMATCHED}"
                    if name in wave.release.unmatched_columns
                    else SUPPRESSED
                )
                for row in build_empty_rows(question, note, name, value):
                    yield wave.previous.results.get(fold_key(name, value, row.category), row)
        if is_small.any():
            yield from build_empty_rows(
                question, f"{too_few} have each of these values", name, SMALL_CELLS
            )


def _build_cell_rows(breakdown: Breakdown, segment_name: str, index: int) -> Iterator[ResultRow]:
    question = breakdown.question
    rows = [
        replace(
            row,
            respondents=int(breakdown.respondent_count[index]),
            answers=int(breakdown.answer_count[index]),
            blank_answers=int(breakdown.blank_count[index]),
        )
        for row in build_empty_rows(
            question, _NO_INFORMATION, segment_name, breakdown.factor.labels[index]
        )
    ]
    if not question.informative_designs:
        yield from rows
        return

    raw, std_error, lower, upper = (array[index] for array in breakdown.estimates)
    estimate = project_onto_simplex(raw)
    # One-sided, and shared among the categories.
    margin = ndtri(1 - question.alpha / len(raw)) * std_error + 1e-9
    is_misfit = (raw < -margin) | (raw > 1 + margin)
    for position, row in enumerate(rows):
        row.notes = ()
        row.effective_sample_size = breakdown.effective_sample_size[index, position]
        row.degrees_of_freedom = breakdown.degrees_of_freedom[index]
        row.estimate_raw, row.estimate = raw[position], estimate[position]
        if math.isnan(std_error[position]):
            row.notes = (
                f"no interval: one {'cluster' if question.is_clustered else 'respondent'}",
            )
        else:
            row.std_error = std_error[position]
            row.ci_lower = min(lower[position], estimate[position])
            row.ci_upper = max(upper[position], estimate[position])
            row.interval_is_exact = (
                bool(breakdown.is_binomial[index]) and not question.has_sampling_design
            )
        if is_misfit[position]:
            collapsed = (
                ", and the interval collapsed to a point" if row.ci_lower == row.ci_upper else ""
            )
            row.notes = (
                f"the answers hardly fit the design, so check its probabilities{collapsed}",
            )
        yield _add_values(row, question)


def _add_values(row: ResultRow, question: Question) -> ResultRow:
    if value_range := question.least_private_design.value_range:
        shares = np.array([row.estimate, row.ci_lower, row.ci_upper], dtype=float)
        row.value_estimate, row.value_ci_lower, row.value_ci_upper = np.interp(
            shares, (0, 1), value_range
        )
    return row


def _round_figures(row: ResultRow, question: Question, columns: str) -> ResultRow:
    """Rounds to the nearest power of two below half the standard error, and errors upwards."""
    if row.estimate_raw is None or row.estimate is None or not row.respondents:
        return row
    step = 2 ** math.floor(math.log2((row.std_error or row.respondents**-0.5) / 2))
    rounded = replace(
        row,
        estimate_raw=round(row.estimate_raw / step) * step,
        estimate=round(row.estimate / step) * step,
        std_error=row.std_error and math.ceil(row.std_error / step) * step,
        ci_lower=row.ci_lower and math.floor(row.ci_lower / step) * step,
        ci_upper=row.ci_upper and math.ceil(row.ci_upper / step) * step,
        effective_sample_size=None,
        notes=(*row.notes, f"rounded: exact figures would reveal suppressed values of {columns}"),
    )
    return _add_values(rounded, question)
