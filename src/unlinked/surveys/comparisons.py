"""The rows of `survey_comparisons`. They are differences of published rows, so they reveal
nothing more than those, except for the correlation of the two estimates."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unlinked.surveys.intervals import Floats, compute_wald_test
from unlinked.surveys.moments import BLANK, MIXED
from unlinked.surveys.previous import fold_key
from unlinked.surveys.rows import SMALL_CELLS, ComparisonRow, ResultRow
from unlinked.surveys.sampling import sum_by
from unlinked.surveys.waves import WHOLE, Wave

_MIN_REPORTS = 5
"""Of a category and of its complement, for the normal approximation."""


def compare_segments(wave: Wave, results: Sequence[ResultRow]) -> Iterator[ComparisonRow]:
    cells: dict[str, dict[str, list[ResultRow]]] = defaultdict(lambda: defaultdict(list))
    for row in results:
        if row.segment_name != WHOLE and row.segment_value != SMALL_CELLS:
            cells[row.segment_name][row.segment_value].append(row)
    for name, by_value in cells.items():
        reference = max(
            by_value,
            key=lambda value: (
                by_value[value][0].respondents is not None,
                value not in (BLANK, MIXED),
                by_value[value][0].respondents or 0,
            ),
        )
        breakdown = wave.breakdowns[name]
        indexes = {fold_key(name, label): i for i, label in enumerate(breakdown.factor.labels)}
        correlations = breakdown.compute_correlations(indexes[fold_key(name, reference)])
        if wave.get_exposed_design_columns():
            correlations = _round_down(correlations, 0.25)
        for value, rows in by_value.items():
            if value != reference:
                labels = name, value, reference
                yield from _compare(
                    wave,
                    labels,
                    rows,
                    by_value[reference],
                    correlations[indexes[fold_key(name, value)]],
                )


def compare_waves(
    wave: Wave,
    results: Sequence[ResultRow],
    first_wave: Wave,
    first_results: Sequence[ResultRow],
    pairs: dict[str, NDArray[Any]],
) -> Iterator[ComparisonRow]:
    """`pairs` has the sums over the respondents who are in both waves."""
    rows, first_rows = (
        [row for row in rs if row.segment_name == WHOLE] for rs in (results, first_results)
    )
    total, first_total = wave.breakdowns[WHOLE], first_wave.breakdowns[WHOLE]
    correlations = np.zeros(len(rows))
    if rows[0].respondents and first_rows[0].respondents:
        correlations = total.compute_wave_correlations(first_total, pairs)
        if wave.has_high_answer_epsilon and not _is_safe_panel(wave, first_wave, pairs):
            # A step is about the effect of a minimum group, so one person doesn't show.
            size = min(rows[0].respondents, first_rows[0].respondents)
            correlations = _round_down(
                correlations, min(2 * wave.question.min_group_size / size, 1)
            )
    labels = "wave", wave.label or BLANK, first_wave.label or BLANK
    yield from _compare(wave, labels, rows, first_rows, correlations)


def _round_down(correlations: Floats, step: float) -> Floats:
    """A lower correlation widens the interval. It stays below 1, which would show no change."""
    return np.floor(correlations.clip(max=1 - 1e-9) / step + 1e-12) * step


def _is_safe_panel(wave: Wave, first_wave: Wave, pairs: Mapping[str, NDArray[Any]]) -> bool:
    """Whether both waves have the same people, and every transition has a minimum group."""
    category_count = len(wave.question.estimated_categories)
    paired, first, later, both = (
        sum_by(pairs["category"].astype(np.int64) - 1, pairs[name], category_count)
        for name in ("pair_count", "first_report_count", "later_report_count", "joint_report_count")
    )
    transitions = np.array([both, first - both, later - both, paired - first - later + both])
    return bool(transitions.min() >= wave.question.min_group_size) and all(
        each.breakdowns[WHOLE].respondent_count[0] == paired[0] and each.is_released()
        for each in (wave, first_wave)
    )


def _compare(
    wave: Wave,
    labels: tuple[str, str, str],
    rows: Sequence[ResultRow],
    reference_rows: Sequence[ResultRow],
    correlations: Floats,
) -> Iterator[ComparisonRow]:
    name, value, reference_value = labels
    for row, reference, correlation in zip(
        rows, reference_rows, correlations.tolist(), strict=True
    ):
        comparison = ComparisonRow(
            wave=wave.label,
            category=row.category,
            segment_name=name,
            segment_value=value,
            reference_value=reference_value,
            notes=tuple(dict.fromkeys((*row.notes, *reference.notes))),
            is_pending=row.is_pending or reference.is_pending,
        )
        if row.estimate_raw is None or reference.estimate_raw is None:
            comparison.is_pending = False
            yield comparison
            continue
        comparison.difference = row.estimate_raw - reference.estimate_raw
        if comparison.is_pending:
            # The current correlation includes the responses that are held back.
            coarse = float(_round_down(np.array(correlation), 0.25))
            correlation = wave.previous.correlations.get(fold_key(*labels, row.category), coarse)
        if row.std_error is None or reference.std_error is None:
            yield comparison
            continue
        comparison.correlation = correlation
        variance = (
            row.std_error**2
            + reference.std_error**2
            - 2 * correlation * row.std_error * reference.std_error
        )
        if variance < 1e-15:
            comparison.notes += ("no interval: the difference has no sampling variance",)
        else:
            degrees_of_freedom = min(row.degrees_of_freedom or 1, reference.degrees_of_freedom or 1)
            vars(comparison).update(
                compute_wald_test(
                    comparison.difference,
                    math.sqrt(variance),
                    degrees_of_freedom,
                    wave.question.alpha,
                )
            )
            if (
                min(_count_rarer_reports(wave, row), _count_rarer_reports(wave, reference))
                < _MIN_REPORTS
            ):
                comparison.notes += (
                    f"the interval may be too narrow: under {_MIN_REPORTS} reports of an answer",
                )
        yield comparison


def _count_rarer_reports(wave: Wave, row: ResultRow) -> float:
    design = wave.question.informative_designs[0]
    share = design.yes_if_false + design.slope * (row.estimate or 0)
    return round(min(share, 1 - share) * (row.answers or 0), 6)
