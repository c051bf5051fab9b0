"""Builds an experiment's `ComparisonSeries` and `ArmSummary` values."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

import numpy as np

from unlinked.experiments.arrays import Bools, Floats, Ints, split_runs
from unlinked.experiments.domain.definitions import (
    MetricDefinition,
    PopulationKey,
    RandomizedDesign,
    Segment,
)
from unlinked.experiments.domain.series import (
    ArmSummary,
    ClusterSeries,
    ComparisonSeries,
    PhaseSeries,
    PopulationSeries,
)
from unlinked.experiments.domain.status import Caveat
from unlinked.experiments.estimators.covariates import get_covariate_limit
from unlinked.experiments.readers import cells
from unlinked.experiments.readers.covariates import (
    PairCovariates,
    find_covariate_metrics,
    rank_covariates,
)
from unlinked.experiments.readers.coverage import (
    Coverage,
    find_coverage,
    find_first_measured_day,
    list_coverage_caveats,
)
from unlinked.experiments.readers.declarations import DeclaredMetric
from unlinked.experiments.readers.experiment import StoredExperiment
from unlinked.experiments.readers.histograms import HistogramReader
from unlinked.experiments.readers.outcome import Outcome
from unlinked.experiments.readers.populations import build_population, select_last_day
from unlinked.experiments.readers.randomized import RandomizedMetric
from unlinked.experiments.readers.subsets import resample_clusters, sum_stored_subsets


class CaveatSource(Protocol):
    def list_caveats(
        self, parts: Sequence[str], segment: Segment, treatment: str | None
    ) -> list[Caveat]:
        """The caveats of a comparison, or of one arm's summary if `treatment` is None."""


@dataclass(frozen=True)
class _PairedPhase:
    """The control and a treatment in one phase."""

    outcomes: list[Outcome]
    coverage: Coverage
    covariates: PairCovariates
    cluster_counts: list[Ints]
    subset_counts: list[Ints]


class _Arm(NamedTuple):
    coverage: Coverage
    outcome: Outcome
    population: PopulationSeries


@dataclass(frozen=True)
class SeriesBuilder:
    experiment: StoredExperiment
    caveats: CaveatSource
    randomized_metrics: dict[str, RandomizedMetric]
    histograms: HistogramReader
    cluster_weights: Floats
    _complete_arms: dict[PopulationKey, _Arm] = field(default_factory=dict)
    """The current metric's arms for which a comparison read every batch. Summaries reuse them."""

    def build_series(self) -> Iterator[ComparisonSeries | ArmSummary]:
        experiment = self.experiment
        for segment in experiment.segments:
            available = find_covariate_metrics(experiment, segment)
            for metric in experiment.metrics:
                is_reported = experiment.find_rolled_days(metric.parts)
                reported = (is_reported & (experiment.days >= experiment.start_day)).nonzero()[0]
                if not len(reported):
                    continue
                days = slice(int(reported[0]), int(reported[-1]) + 1)
                covariate_names = rank_covariates(experiment, metric, available)
                self._complete_arms.clear()
                for treatment in experiment.treatments:
                    yield from self._build_comparison(
                        metric, segment, treatment, covariate_names, days
                    )
                for variant in experiment.variants:
                    yield self._build_summary(metric, segment, variant, days.stop - 1)

    def _build_comparison(
        self,
        metric: DeclaredMetric,
        segment: Segment,
        treatment: str,
        covariate_names: list[str],
        reported_days: slice,
    ) -> Iterator[ComparisonSeries]:
        experiment = self.experiment
        phases = [
            self._pair_arms(metric, PopulationKey(treatment, phase, segment))
            for phase in experiment.list_shared_phases(treatment)
        ]
        coverages = [phase.coverage for phase in phases]
        first_day = find_first_measured_day(experiment, coverages)
        caveats = list_coverage_caveats(experiment, coverages, first_day)
        caveats += self.caveats.list_caveats(metric.parts, segment, treatment)

        randomized = self.randomized_metrics.get(metric.metric)
        answer_counts = randomized.answer_counts if randomized else np.ones(len(experiment.days))
        sizes = np.array(
            [answer_counts, *(c for p in phases for c in p.cluster_counts + p.subset_counts)]
        )
        for days in _split_days(sizes, reported_days):
            shared_counts = (min(c[days.start] for c in phase.cluster_counts) for phase in phases)
            limit = get_covariate_limit(int(max(shared_counts, default=1)), len(metric.parts))
            names = covariate_names[:limit]
            design = randomized.get_design(days.start) if randomized else None
            yield ComparisonSeries(
                experiment=experiment.definition,
                metric=_define_metric(metric, design),
                variant=treatment,
                segment=segment,
                as_of_dates=experiment.dates[days],
                latest_as_of_date=experiment.dates[reported_days.stop - 1],
                measured_from=self._get_date(first_day),
                phases=tuple(self._build_phase(phase, names, days) for phase in phases),
                covariate_names=tuple(names),
                own_covariate_count=min(len(names), len(metric.parts)),
                caveats=_select_days(caveats, days),
            )

    def _pair_arms(self, metric: DeclaredMetric, treatment_key: PopulationKey) -> _PairedPhase:
        experiment = self.experiment
        keys = [treatment_key._replace(variant=experiment.control), treatment_key]
        coverage = find_coverage(experiment, metric, metric.parts, keys)
        outcomes = [
            Outcome(experiment, key, metric, metric.parts, coverage.is_included) for key in keys
        ]
        return _PairedPhase(
            outcomes,
            coverage,
            PairCovariates(experiment, keys),
            [outcome.choose_cluster_counts() for outcome in outcomes],
            [outcome.choose_subset_counts() for outcome in outcomes],
        )

    def _build_phase(self, phase: _PairedPhase, names: list[str], days: slice) -> PhaseSeries:
        experiment, is_included = self.experiment, phase.coverage.is_included
        cluster_counts = [int(counts[days.start]) for counts in phase.cluster_counts]
        is_pooled = list(
            map(Outcome.find_pooled_batches, phase.outcomes, cluster_counts, strict=True)
        )
        if min(cluster_counts) > 1:
            # Weights that both arms share must act on the same batches in both.
            is_pooled = [is_pooled[0] | is_pooled[1]] * 2
        is_measured = is_included & experiment.is_measured

        arms = []
        for index, outcome in enumerate(phase.outcomes):
            arm = build_population(
                outcome, cluster_counts[index], is_pooled[index], days, self.histograms
            )
            is_last_day = days.stop == len(experiment.days)
            if is_last_day and arm.pooled is None and is_included.all():
                self._complete_arms[outcome.key] = _Arm(phase.coverage, outcome, arm)
            clusters, subsets = arm.clusters, None
            if clusters is not None and min(cluster_counts) > 1:
                has_cells = np.minimum(*(o.unit_counts.resolutions for o in phase.outcomes)) > 0
                is_counted = is_measured & has_cells & ~is_pooled[index]
                clusters = _add_covariates(clusters, outcome, phase, names, is_counted, days)
            if (subset_count := int(phase.subset_counts[index][days.start])) > 1:
                subsets = sum_stored_subsets(outcome, subset_count, days)
            elif subset_count == 0 and clusters is not None:
                subsets = resample_clusters(clusters, arm.pooled, self.cluster_weights)
            arms.append(replace(arm, clusters=clusters, subsets=subsets))

        key = phase.outcomes[1].key
        shares = experiment.allocations[key.phase]
        means = unit_counts = None
        if names and len(shares) > 2:
            all_keys = [key._replace(variant=variant) for variant in shares]
            means, unit_counts = phase.covariates.compute_means(all_keys, names, days)
        # Units can also be counted after ends_on, by an assignment that arrives late.
        has_batch = (is_included & (experiment.days >= experiment.start_day)).cumsum() > 0
        return PhaseSeries(
            control=arms[0],
            treatment=arms[1],
            has_equal_allocation=abs(shares[experiment.control] / shares[key.variant] - 1) < 0.05,
            measured_day_counts=np.maximum(is_measured.cumsum(dtype=float), has_batch)[days],
            covariate_means=means,
            covariate_unit_counts=unit_counts,
        )

    def _build_summary(
        self, metric: DeclaredMetric, segment: Segment, variant: str, day: int
    ) -> ArmSummary:
        """The summary describes the first part, over the batches that every part has."""
        experiment, days = self.experiment, slice(day, day + 1)
        keys = [
            PopulationKey(variant, phase, segment)
            for phase, shares in experiment.allocations.items()
            if variant in shares
        ] or [PopulationKey(variant, 0, segment)]
        arms = [
            self._complete_arms.get(key) or self._describe_arm(metric, key, day) for key in keys
        ]
        coverages = [arm.coverage for arm in arms]
        first_day = find_first_measured_day(experiment, coverages)
        caveats = list_coverage_caveats(experiment, coverages, first_day)
        caveats += self.caveats.list_caveats(metric.parts, segment, None)

        # A phase that is still under min_group_size has units and no totals.
        arms = [arm for arm in arms if arm.coverage.is_included.any()] or arms
        event_count, event_total, event_squared_deviations = _describe_events(
            [arm.outcome for arm in arms]
        )
        return ArmSummary(
            experiment=experiment.definition,
            metric=_define_metric(metric, None),
            variant=variant,
            segment=segment,
            as_of_date=experiment.dates[day],
            measured_from=self._get_date(first_day),
            phases=tuple(select_last_day(arm.population) for arm in arms),
            event_count=event_count,
            event_total=event_total,
            event_squared_deviations=event_squared_deviations,
            caveats=_select_days(caveats, days),
        )

    def _describe_arm(self, metric: DeclaredMetric, key: PopulationKey, day: int) -> _Arm:
        coverage = find_coverage(self.experiment, metric, metric.parts, [key])
        outcome = Outcome(self.experiment, key, metric, metric.parts[:1], coverage.is_included)
        cluster_count = int(outcome.choose_cluster_counts()[day])
        is_pooled, days = outcome.find_pooled_batches(cluster_count), slice(day, day + 1)
        population = build_population(outcome, cluster_count, is_pooled, days, self.histograms)
        return _Arm(coverage, outcome, population)

    def _get_date(self, day: int) -> np.datetime64:
        dates = self.experiment.dates
        return dates[day] if day < len(dates) else np.datetime64("NaT", "D")


def _split_days(sizes: Floats, days: slice) -> Iterator[slice]:
    """Runs of `days` over which `sizes` is constant, short enough to bound their arrays."""
    for run in split_runs(sizes[:, days], days.start):
        step = max(int(cells.MAX_ARRAY_CELLS // sizes[:, run.start].max()), 1)
        for start in range(run.start, run.stop, step):
            yield slice(start, min(start + step, run.stop))


def _add_covariates(
    clusters: ClusterSeries,
    outcome: Outcome,
    phase: _PairedPhase,
    names: list[str],
    is_counted: Bools,
    days: slice,
) -> ClusterSeries:
    """`is_counted` marks the days that count as days enrolled."""
    count = clusters.unit_counts.shape[1]
    unit_days = cells.accumulate_days(
        lambda chunk: outcome.unit_counts.read_units(count, chunk)[None], count, is_counted, days
    )
    if not names:
        return replace(clusters, unit_days=unit_days[0])
    covariates = phase.covariates
    totals, day_squares = covariates.sum_clusters(outcome.key, names, count, days)
    return replace(
        clusters,
        unit_days=unit_days[0],
        covariate_totals=totals,
        covariate_day_squares=day_squares,
        covariate_resolutions=covariates.compute_resolutions(outcome.key, names[0], count, days),
    )


def _describe_events(outcomes: list[Outcome]) -> tuple[float, float, float]:
    """The events' count, their values' sum, and the squared deviations from their mean."""
    counts, totals, deviations = (
        np.concatenate([outcome.get_column(column)[0] for outcome in outcomes])
        for column in ("events", "event_total", "event_deviations")
    )
    count = float(counts.sum())
    if np.isnan(deviations).any() or not count:
        return count, np.nan if count else 0.0, np.nan
    between = (totals - counts * totals.sum() / count) ** 2 / np.maximum(counts, 1)
    return count, float(totals.sum()), float(deviations.sum() + between.sum())


def _select_days(caveats: list[Caveat], days: slice) -> tuple[Caveat, ...]:
    selected = (
        caveat
        if isinstance(caveat.applies, bool)
        else replace(caveat, applies=caveat.applies[days])
        for caveat in caveats
    )
    return tuple(caveat for caveat in selected if np.count_nonzero(caveat.applies))


def _define_metric(metric: DeclaredMetric, design: RandomizedDesign | None) -> MetricDefinition:
    return MetricDefinition(
        name=metric.metric,
        aggregation=metric.aggregation,
        denominator=None if metric.aggregation == "event_mean" else metric.denominator,
        quantile_level=metric.quantile_level,
        role=metric.metric_role,
        desired_change=metric.desired_change,
        non_inferiority_margin=metric.non_inferiority_margin,
        display_unit=metric.display_unit,
        design=design,
    )
