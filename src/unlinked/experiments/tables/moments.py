"""Builds the rows of `metric_moments`: one arm's events and unit totals, described."""

from dataclasses import replace

import numpy as np

from unlinked.experiments.arrays import Floats, Ints
from unlinked.experiments.domain.rows import MomentRows
from unlinked.experiments.domain.series import ArmSummary, PopulationSeries
from unlinked.experiments.estimators.cluster import estimate_from_clusters, model_variance
from unlinked.experiments.estimators.linearization import Linearization
from unlinked.experiments.tables import status
from unlinked.experiments.tables.labels import RowLabels
from unlinked.experiments.tables.stacking import StackingQueue


class MomentCollector:
    def __init__(self) -> None:
        self.summaries: list[ArmSummary] = []
        self._caveat_sets = status.CaveatSets()
        self._caveat_set_ids: list[Ints] = []
        self._row_indices: list[int] = []
        self._phase_sums: list[Floats] = [np.zeros((4, 0))]
        self._queue = StackingQueue(self._estimate)

    def add(self, summary: ArmSummary) -> None:
        row_index = len(self.summaries)
        self.summaries.append(replace(summary, phases=()))
        self._caveat_set_ids.append(self._caveat_sets.assign_ids(summary.caveats, 1))
        for population in summary.phases:
            if population.unit_counts[0] > 0:
                self._queue.add(population, row_index)

    def finish(self) -> MomentRows:
        self._queue.flush()
        row_count = len(self.summaries)
        labels, row_indices = RowLabels(self.summaries, np.arange(row_count)), self._row_indices
        caveat_set_ids = np.concatenate(self._caveat_set_ids)
        phase_sums = np.concatenate(self._phase_sums, axis=1)

        def add_phases(values: Floats) -> Floats:
            return np.bincount(np.array(row_indices, np.int64), values, row_count).astype(float)

        unit_counts, totals, variances, unit_squares = map(add_phases, phase_sums)
        has_figures = ~self._caveat_sets.is_blocked(caveat_set_ids) & (unit_counts > 0)
        # A quantile has events, but no total per unit.
        has_totals = has_figures & np.isnan(labels.get_numbers("metric.quantile_level"))
        means = np.where(has_totals, totals / unit_counts, np.nan)
        phase_means = phase_sums[1] / phase_sums[0]
        between_phases = add_phases(phase_sums[0] * (phase_means - means[row_indices]) ** 2)
        event_counts = np.where(has_figures, labels.get_numbers("event_count"), np.nan)
        deviations = labels.get_numbers("event_squared_deviations")
        statuses = self._caveat_sets.build_columns(
            caveat_set_ids,
            {
                status.TOO_FEW_UNITS: has_totals & np.isnan(variances),
                status.TOO_FEW_EVENTS: event_counts < 2,
            },
        )
        return MomentRows(
            experiment_id=labels.get_column("experiment.experiment_id"),
            metric=labels.get_column("metric.name"),
            variant=labels.get_column("variant"),
            segment_name=labels.get_column("segment.name"),
            segment_value=labels.get_column("segment.value"),
            as_of_date=labels.get_dates("as_of_date"),
            measured_from=labels.get_dates("measured_from"),
            units=unit_counts,
            total=np.where(has_totals, totals, np.nan),
            unit_mean=means,
            unit_variance=np.where(
                has_totals, (unit_squares + between_phases) / (unit_counts - 1), np.nan
            ),
            unit_mean_std_error=np.where(has_totals, np.sqrt(variances) / unit_counts, np.nan),
            events=event_counts,
            event_mean=labels.get_numbers("event_total") / event_counts,
            event_variance=np.where(event_counts > 1, deviations / (event_counts - 1), np.nan),
            **statuses._asdict(),
        )

    def _estimate(self, population: PopulationSeries, row_indices: list[int]) -> None:
        unit_counts, totals = population.unit_counts, population.totals[:, 0]
        gradients = np.zeros_like(population.totals)
        gradients[:, 0] = 1
        summaries = [self.summaries[index] for index in row_indices]
        is_binary = np.array([summary.metric.aggregation == "conversion" for summary in summaries])
        linearization = Linearization(totals / unit_counts, gradients)
        model = model_variance(population, linearization, is_binary)
        estimate = estimate_from_clusters(population, linearization, model)
        self._row_indices += row_indices
        self._phase_sums.append(
            np.array(
                [
                    unit_counts,
                    totals,
                    estimate.variances * unit_counts**2,
                    (estimate.variances - model.total_noise) * unit_counts * (unit_counts - 1),
                ]
            )
        )
