"""The rows of `survey_comparisons`. They are differences of published rows, so they reveal
nothing more than those, except for the correlation of the two estimates."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unlinked.surveys.figures import WHOLE
from unlinked.surveys.intervals import Floats, compute_wald_test
from unlinked.surveys.moments import BLANK, MIXED
from unlinked.surveys.parsing import fold_text
from unlinked.surveys.rows import SMALL_CELLS, ComparisonRow, ResultRow
from unlinked.surveys.sampling import sum_by
from unlinked.surveys.waves import Wave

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
        correlations = {}
        if wave.is_complete:
            breakdown = wave.current.breakdowns[name]
            labels = [fold_text(label) for label in breakdown.factor.labels]
            matrix = breakdown.compute_correlations(labels.index(fold_text(reference)))
            correlations = dict(zip(labels, matrix, strict=True))
        for value, rows in by_value.items():
            if value != reference:
                # Batches keep no sums by cluster or stratum, so pooled cells count as independent.
                current = (
                    correlations.get(fold_text(value), np.zeros(len(rows)))
                    if wave.has_changed
                    else None
                )
                yield from _compare(
                    wave, (name, value, reference), rows, by_value[reference], current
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
    correlations = None
    sizes = [rows[0].respondents or 0, first_rows[0].respondents or 0]
    if all(sizes) and (wave.has_changed or first_wave.has_changed):
        total, first_total = (each.current.breakdowns[WHOLE] for each in (wave, first_wave))
        correlations = total.compute_wave_correlations(first_total, pairs)
        is_exact = (wave.is_complete and first_wave.is_complete) and (
            not wave.question.has_high_answer_epsilon or _is_safe_panel(wave, first_wave, pairs)
        )
        if not is_exact:
            # Figures that cover fewer respondents share fewer of them.
            current_sizes = [total.respondent_count[0], first_total.respondent_count[0]]
            correlations *= np.sqrt(np.divide(sizes, current_sizes).clip(max=1).prod())
            # A step is about the effect of a minimum group, so one person doesn't show.
            step = min(2 * wave.question.min_group_size / min(sizes), 1)
            correlations = _round_down(correlations, step)
    labels = "wave", wave.label or BLANK, first_wave.label or BLANK
    yield from _compare(wave, labels, rows, first_rows, correlations)


def _round_down(correlations: Floats, step: float) -> Floats:
    """A lower correlation widens the interval. It stays below 1, which would show no change."""
    return np.floor(correlations.clip(max=1 - 1e-9) / step + 1e-12) * step


def _is_safe_panel(wave: Wave, first_wave: Wave, pairs: Mapping[str, NDArray[Any]]) -> bool:
    """Whether both waves have the same people, and every transition has a minimum group."""
    category_count = wave.current.breakdowns[WHOLE].category_count
    paired, first, later, both = (
        sum_by(pairs["category"].astype(np.int64) - 1, pairs[name], category_count)
        for name in ("pair_count", "first_report_count", "later_report_count", "joint_report_count")
    )
    transitions = np.array([both, first - both, later - both, paired - first - later + both])
    return bool(transitions.min() >= wave.question.min_group_size) and all(
        each.current.breakdowns[WHOLE].respondent_count[0] == paired[0]
        for each in (wave, first_wave)
    )


def _compare(
    wave: Wave,
    labels: tuple[str, str, str],
    rows: Sequence[ResultRow],
    reference_rows: Sequence[ResultRow],
    correlations: Floats | None,
) -> Iterator[ComparisonRow]:
    """Without `correlations`, the previous run's are used."""
    name, value, reference_value = labels
    for index, (row, reference) in enumerate(zip(rows, reference_rows, strict=True)):
        comparison = ComparisonRow(
            wave=wave.label,
            category=row.category,
            segment_name=name,
            segment_value=value,
            reference_value=reference_value,
            notes=tuple(dict.fromkeys((*row.notes, *reference.notes))),
        )
        if row.estimate_raw is None or reference.estimate_raw is None:
            yield comparison
            continue
        comparison.difference = row.estimate_raw - reference.estimate_raw
        if row.std_error is None or reference.std_error is None:
            yield comparison
            continue
        key = "\n".join((*labels, row.category))
        correlation = (
            wave.previous_correlations.get(key, 0.0)
            if correlations is None
            else correlations[index]
        )
        wave.history.correlations[key] = correlation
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
            if not wave.question.has_two_groups and (
                min(_count_rarer_reports(wave, row), _count_rarer_reports(wave, reference))
                < _MIN_REPORTS
            ):
                comparison.notes += (
                    f"the interval may be too narrow: under {_MIN_REPORTS} reports of an answer",
                )
        yield comparison


def _count_rarer_reports(wave: Wave, row: ResultRow) -> float:
    design = (wave.question.informative_designs or [wave.question.least_private_design])[0]
    share = design.yes_if_false + design.slope * (row.estimate or 0)
    return round(min(share, 1 - share) * (row.answers or 0), 6)
