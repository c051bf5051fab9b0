"""Estimates every phase of the comparisons, and averages the phases into one row a day."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from unlinked.experiments.arrays import Bools, Floats, Ints
from unlinked.experiments.domain.definitions import (
    WHOLE_EXPERIMENT,
)
from unlinked.experiments.domain.series import (
    ClusterSeries,
    ComparisonSeries,
    PhaseSeries,
    PopulationSeries,
)
from unlinked.experiments.estimators.linearization import MetricParameters
from unlinked.experiments.estimators.methods import MethodEstimates, estimate_methods
from unlinked.experiments.estimators.phases import average_phases
from unlinked.experiments.estimators.quantiles import is_quantile_coarse
from unlinked.experiments.tables.stacking import StackingQueue, concatenate_fields
from unlinked.experiments.tables.status import CaveatSets


@dataclass(frozen=True)
class PhaseRows:
    """One row for each phase and day. Axes are (arms, rows) unless stated."""

    row_indices: Ints
    """(rows,): the comparison's row."""
    is_measured: Bools
    """(rows,)"""
    is_quantile_coarse: Bools
    """(rows,)"""
    unit_counts: Floats
    completed_unit_counts: Floats
    numerator_contributors: Floats
    denominator_contributors: Floats
    estimates: MethodEstimates


@dataclass(frozen=True)
class ComparisonRows:
    """One row for each comparison and day. Axes are (rows,) unless stated."""

    labels: list[ComparisonSeries]
    """Without their phases, whose cells are released once they are estimated."""
    label_indices: Ints
    caveat_sets: CaveatSets
    caveat_set_ids: Ints
    is_blocked: Bools
    is_small_segment: Bools
    is_measured: Bools
    is_quantile_coarse: Bools
    unit_counts: Floats
    """(arms, rows)"""
    completed_unit_counts: Floats
    """Over both arms."""
    numerator_contributors: Floats
    """Of the arm that has fewer."""
    denominator_contributors: Floats
    """Of the arm that has fewer. NaN for a mean per unit."""
    estimates: MethodEstimates


class ComparisonCollector:
    def __init__(self) -> None:
        self.row_count = 0
        self._labels: list[ComparisonSeries] = []
        self._caveat_sets = CaveatSets()
        self._caveat_set_ids: list[Ints] = []
        self._phase_rows: list[PhaseRows] = []
        self._queue = StackingQueue(self._estimate)

    def add(self, series: ComparisonSeries) -> None:
        label, day_count = replace(series, phases=()), len(series.as_of_dates)
        rows = np.arange(self.row_count, self.row_count + day_count)
        self.row_count += day_count
        self._labels.append(label)
        self._caveat_set_ids.append(self._caveat_sets.assign_ids(series.caveats, day_count))
        for phase in series.phases or [_create_empty_phase(day_count)]:
            self._queue.add(phase, (label, rows))

    def finish(self) -> ComparisonRows:
        self._queue.flush()
        phases, labels = concatenate_fields(self._phase_rows, axis=-1), self._labels
        day_counts = [len(label.as_of_dates) for label in labels]
        caveat_set_ids = np.concatenate(self._caveat_set_ids)

        def add_phases(values: Floats) -> Floats:
            rows = [np.bincount(phases.row_indices, row, self.row_count) for row in values]
            return np.array(rows, float)

        unit_counts = add_phases(phases.unit_counts)
        is_measured, is_coarse = add_phases(
            np.array([phases.is_measured, phases.is_quantile_coarse & phases.is_measured])
        )
        min_unit_counts = [
            0 if label.segment == WHOLE_EXPERIMENT else 2 * label.experiment.min_group_size
            for label in labels
        ]
        is_blocked = self._caveat_sets.is_blocked(caveat_set_ids)
        is_small = unit_counts.min(axis=0) < np.repeat(min_unit_counts, day_counts)
        is_included = phases.is_measured & ~(is_blocked | is_small)[phases.row_indices]
        weights = np.where(is_included, 1 / (1 / phases.unit_counts).sum(axis=0), 0)
        return ComparisonRows(
            labels=labels,
            label_indices=np.arange(len(labels)).repeat(day_counts),
            caveat_sets=self._caveat_sets,
            caveat_set_ids=caveat_set_ids,
            is_blocked=is_blocked,
            is_small_segment=is_small,
            is_measured=is_measured > 0,
            is_quantile_coarse=is_coarse > 0,
            unit_counts=unit_counts,
            completed_unit_counts=add_phases(phases.completed_unit_counts).sum(axis=0),
            numerator_contributors=add_phases(phases.numerator_contributors).min(axis=0),
            denominator_contributors=add_phases(phases.denominator_contributors).min(axis=0),
            estimates=average_phases(phases.estimates, weights, phases.row_indices, self.row_count),
        )

    def _estimate(self, phase: PhaseSeries, items: list[tuple[ComparisonSeries, Ints]]) -> None:
        labels, rows = zip(*items, strict=True)
        day_counts = [len(label.as_of_dates) for label in labels]
        parameters = build_parameters(labels, day_counts)
        arms = phase.control, phase.treatment
        unit_counts = np.array([arm.unit_counts for arm in arms])
        contributors = np.array([arm.contributor_counts for arm in arms])
        nulls = np.full(unit_counts.shape, np.nan)

        is_coarse = np.zeros(sum(day_counts), bool)
        for arm in arms:
            if arm.quantiles is not None:
                is_coarse |= is_quantile_coarse(arm.quantiles, parameters.quantile_level)
        if parameters.is_binary.any():
            # A rate near 1 is as far from normal as one near 0.
            totals = np.array([arm.totals[:, 0] for arm in arms])
            rarer_counts = np.minimum(totals, unit_counts - totals)
            contributors[:, parameters.is_binary, 0] = rarer_counts[:, parameters.is_binary]
        completed = [arm.completed_unit_counts for arm in arms]
        self._phase_rows.append(
            PhaseRows(
                row_indices=np.concatenate(rows),
                is_measured=(phase.measured_day_counts > 0) & (unit_counts.min(axis=0) > 0),
                is_quantile_coarse=is_coarse,
                unit_counts=unit_counts,
                completed_unit_counts=np.array(
                    [nulls[0] if counts is None else counts for counts in completed]
                ),
                numerator_contributors=contributors[:, :, 0],
                denominator_contributors=contributors[..., 1]
                if contributors.shape[2] > 1
                else nulls,
                estimates=estimate_methods(phase, parameters),
            )
        )


def build_parameters(labels: Sequence[ComparisonSeries], day_counts: list[int]) -> MetricParameters:
    table = [
        (
            label.metric.is_binary,
            label.metric.quantile_level,
            label.metric.design.offset if label.metric.design else 0,
            label.metric.design.slope if label.metric.design else 1,
            label.own_covariate_count,
            label.experiment.pre_period_days,
            label.experiment.alpha,
        )
        for label in labels
    ]
    is_binary, *columns = np.array(table, float).T.repeat(day_counts, axis=1)
    return MetricParameters(is_binary > 0, *columns)


def _create_empty_phase(day_count: int) -> PhaseSeries:
    zeros = np.zeros(day_count)
    parts = zeros[:, None]
    clusters = ClusterSeries(parts, parts[:, None], parts)
    arm = PopulationSeries(zeros, parts, parts, parts, parts, parts, parts, clusters)
    return PhaseSeries(arm, arm, has_equal_allocation=True, measured_day_counts=zeros)
