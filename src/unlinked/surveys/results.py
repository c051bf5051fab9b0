"""The rows of `survey_results`."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from unlinked.surveys import intervals, pending
from unlinked.surveys.designs import YES_NO, Design
from unlinked.surveys.figures import TOTAL, WHOLE, Figures, get_cell_key
from unlinked.surveys.intervals import Estimates
from unlinked.surveys.questions import Question
from unlinked.surveys.rows import NO_INFORMATION, SMALL_CELLS, ResultRow
from unlinked.surveys.waves import Wave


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
        for category in question.least_private_design.estimated_categories
    ]


def build_results(wave: Wave) -> list[ResultRow]:
    return [replace(row, wave=wave.label) for row in _build_wave_rows(wave)]


def _build_wave_rows(wave: Wave) -> Iterator[ResultRow]:
    question, min_size = wave.question, wave.question.min_group_size
    too_few = f"suppressed: fewer than {min_size} respondents"
    published = {key: c for key, c in wave.history.cells.items() if c.respondents >= min_size}
    for name, breakdown in wave.current.breakdowns.items():
        # Under protection, leaving the answer blank must not decide whether a value is named.
        sizes = breakdown.person_count if question.is_protected else breakdown.respondent_count
        if name == WHOLE and sizes[0] < min_size and TOTAL not in published:
            if question.is_protected or sizes[0] or breakdown.person_count[0] < min_size:
                yield from build_empty_rows(question, too_few)
            else:
                for row in build_empty_rows(question, "no answers", count=0):
                    yield replace(row, blank_answers=int(breakdown.blank_count[0]))
            return
        unlisted = {key: figures for key, figures in published.items() if key[0] == name}
        causes = pending.describe_unreleased(wave, breakdown.factor)
        has_small_cells = False
        for index, label in enumerate(breakdown.factor.labels):
            if figures := unlisted.pop(get_cell_key(name, label), None):
                size = int(breakdown.person_count[index])
                yield from _build_cell_rows(wave, name, figures, size, causes[index])
            elif sizes[index] >= min_size:
                note = pending.describe_suppression(wave, name, causes[index])
                yield from build_empty_rows(question, note, name, label)
            else:
                has_small_cells = True
        for figures in unlisted.values():
            yield from _build_cell_rows(wave, name, figures, 0, [])
        if has_small_cells:
            yield from build_empty_rows(
                question, f"{too_few} have each of these values", name, SMALL_CELLS
            )


def _build_cell_rows(
    wave: Wave, segment_name: str, figures: Figures, current_size: int, causes: list[str]
) -> Iterator[ResultRow]:
    question = wave.question
    if not wave.is_current(figures):
        yield from build_empty_rows(question, pending.STALE, segment_name, figures.label)
        return
    rows = [
        ResultRow(
            category=category,
            segment_name=segment_name,
            segment_value=figures.label,
            respondents=figures.respondents,
            answers=figures.answers,
            blank_answers=figures.blank_answers,
            notes=(
                *pending.describe_gaps(wave, figures.size, current_size, causes),
                *figures.notes,
            ),
        )
        for category in figures.categories
    ]
    if math.isnan(figures.raw[0]):
        small_group = "no estimate: a group has fewer than 2 respondents"
        note = small_group if question.has_two_groups else NO_INFORMATION
        yield from (replace(row, notes=(note, *row.notes)) for row in rows)
        return

    raw, std_error, lower, upper = _compute_estimates(question, figures)
    estimate = raw.clip(0, 1) if question.has_two_groups else intervals.project_onto_simplex(raw)
    # One-sided, and shared among the categories.
    margin = ndtri(1 - question.alpha / len(raw)) * std_error + 1e-9
    is_misfit = (raw < -margin) | (raw > 1 + margin)
    for index, row in enumerate(rows):
        row.effective_sample_size = figures.effective_size[index]
        row.degrees_of_freedom = figures.degrees_of_freedom
        row.estimate_raw, row.estimate = raw[index], estimate[index]
        if math.isnan(std_error[index]):
            row.notes += (
                f"no interval: one {'cluster' if question.is_clustered else 'respondent'}",
            )
        else:
            row.std_error = std_error[index]
            row.ci_lower = min(lower[index], estimate[index])
            row.ci_upper = max(upper[index], estimate[index])
            row.interval_is_exact = bool(figures.report_rates) and not question.has_sampling_design
        if is_misfit[index]:
            collapsed = (
                ", and the interval collapsed to a point" if row.ci_lower == row.ci_upper else ""
            )
            row.notes += (
                f"the answers hardly fit the design, so check its probabilities{collapsed}",
            )
        yield _add_values(row, question)


def _compute_estimates(question: Question, figures: Figures) -> Estimates:
    raw, variance, size = map(np.array, (figures.raw, figures.variance, figures.interval_size))
    degrees_of_freedom = np.array(figures.degrees_of_freedom)
    if question.has_two_groups:
        return intervals.estimate_with_t(raw, variance, degrees_of_freedom, question.alpha)
    arguments = (raw, variance, size, degrees_of_freedom, question.alpha)
    if not figures.report_rates:
        return intervals.estimate_from_scores(*arguments)
    design = Design("", YES_NO, figures.report_rates[0], figures.report_rates[1])
    if question.has_sampling_design:
        return intervals.estimate_korn_graubard(design, *arguments)
    report_counts = ((design.yes_if_false + design.slope * raw) * figures.answers).round().clip(0)
    return intervals.estimate_from_counts(design, report_counts, figures.answers, question.alpha)


def _add_values(row: ResultRow, question: Question) -> ResultRow:
    if value_range := question.least_private_design.value_range:
        shares = np.array([row.estimate, row.ci_lower, row.ci_upper], dtype=float)
        row.value_estimate, row.value_ci_lower, row.value_ci_upper = np.interp(
            shares, (0, 1), value_range
        )
    return row
