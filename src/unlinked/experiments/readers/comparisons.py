"""Builds an experiment's `ComparisonSeries` and `ArmSummary` values."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import batched, chain
from typing import Protocol

import numpy as np

from unlinked.experiments.arrays import Bools, Floats, Ints
from unlinked.experiments.domain.definitions import (
    WHOLE_EXPERIMENT,
    MetricDefinition,
    PopulationKey,
    RandomizedDesign,
    Segment,
)
from unlinked.experiments.domain.series import ArmSummary, ComparisonSeries, PhaseSeries
from unlinked.experiments.domain.status import Caveat
from unlinked.experiments.estimators.covariates import get_covariate_limit
from unlinked.experiments.readers.covariates import find_covariate_metrics, rank_covariates
from unlinked.experiments.readers.coverage import (
    PARTS_DIFFER,
    Coverage,
    find_coverage,
    find_first_measured_day,
    list_coverage_caveats,
)
from unlinked.experiments.readers.declarations import DeclaredMetric
from unlinked.experiments.readers.experiment import StoredExperiment
from unlinked.experiments.readers.moments import Moment
from unlinked.experiments.readers.populations import PopulationReader
from unlinked.experiments.readers.randomized import RandomizedMetric

MAX_ARRAY_CELLS = 2**18


class CaveatSource(Protocol):
    def list_caveats(
        self, parts: Sequence[str], segment: Segment, treatment: str | None
    ) -> list[Caveat]:
        """The caveats of a comparison, or of one arm's summary if `treatment` is None."""


@dataclass(frozen=True)
class SeriesBuilder:
    experiment: StoredExperiment
    caveats: CaveatSource
    randomized_metrics: dict[str, RandomizedMetric]
    cluster_weights: Floats

    def build_series(self) -> Iterator[ComparisonSeries | ArmSummary]:
        """Whole arms on every day whose running sums are known, and segments on the last."""
        experiment = self.experiment
        available = find_covariate_metrics(experiment)
        for metric in experiment.metrics:
            is_reported = self._find_reported_days(metric)
            if not is_reported.any():
                continue
            last_day = experiment.days[is_reported][-1:]
            known_days = experiment.days[is_reported & experiment.find_days_with_sums(metric.parts)]
            names = rank_covariates(experiment, metric, available)
            for segment in experiment.segments:
                days = np.union1d(known_days, last_day) if segment == WHOLE_EXPERIMENT else last_day
                for treatment in experiment.treatments:
                    yield from self._build_comparison(metric, segment, treatment, names, days)
                for variant in experiment.variants:
                    yield self._build_summary(metric, segment, variant, last_day)

    def build_control_series(self, metric: DeclaredMetric) -> ComparisonSeries | None:
        """The control's first phase against itself, on the last day. None if it has no estimate."""
        experiment = self.experiment
        names = rank_covariates(experiment, metric, find_covariate_metrics(experiment))
        days = experiment.days[self._find_reported_days(metric)][-1:]
        if not len(days) or experiment.control not in experiment.allocations[0]:
            return None
        (series,) = self._build_comparison(
            metric, WHOLE_EXPERIMENT, experiment.control, names, days
        )
        is_blocked = any(caveat.code.blocks_estimate for caveat in series.caveats)
        return None if is_blocked else replace(series, phases=series.phases[:1])

    def _find_reported_days(self, metric: DeclaredMetric) -> Bools:
        experiment = self.experiment
        return experiment.find_rolled_days(metric.parts) & (experiment.days >= experiment.start_day)

    def _build_comparison(
        self,
        metric: DeclaredMetric,
        segment: Segment,
        treatment: str,
        covariate_names: list[str],
        reported_days: Ints,
    ) -> Iterator[ComparisonSeries]:
        experiment = self.experiment
        pairs = [
            [PopulationKey(variant, phase, segment) for variant in (experiment.control, treatment)]
            for phase in experiment.list_shared_phases(treatment)
        ]
        coverages = [find_coverage(experiment, metric, keys) for keys in pairs]
        first_day = find_first_measured_day(experiment, coverages)
        caveats = list_coverage_caveats(experiment, metric, coverages, first_day)
        caveats += self.caveats.list_caveats(metric.parts, segment, treatment)
        caveats.append(Caveat(PARTS_DIFFER, ~self._find_readable_days(metric, segment)))

        readers = [
            [PopulationReader(experiment, key, metric, metric.parts, reported_days) for key in keys]
            for keys in pairs
        ]
        cluster_count = max((min(r.cluster_count for r in pair) for pair in readers), default=1)
        names = covariate_names[: get_covariate_limit(cluster_count, len(metric.parts))]
        # A day's totals follow from the rows on both sides of it.
        flags = [
            experiment.history.get_batch_column(p, "has_few_contributors") for p in metric.parts
        ]
        is_sparse = flags[0] + flags[-1] > 0
        is_sparse[:-1] |= is_sparse[1:]
        rounding_steps = np.zeros(len(reported_days))
        for reader in chain.from_iterable(readers) if len(reported_days) > 1 else ():
            rounding_steps = np.fmax(rounding_steps, reader.compute_rounding_steps())

        randomized = self.randomized_metrics.get(metric.metric)
        step = 1 if randomized else max(MAX_ARRAY_CELLS // cluster_count, 1)
        for days in map(np.array, batched(reported_days, step, strict=False)):
            yield ComparisonSeries(
                experiment=experiment.definition,
                metric=define_metric(
                    metric, randomized.get_design(days[0]) if randomized else None
                ),
                variant=treatment,
                segment=segment,
                as_of_dates=experiment.dates[days],
                latest_as_of_date=experiment.dates[reported_days[-1]],
                measured_from=self._get_date(first_day),
                phases=tuple(
                    self._build_phase(metric, keys, coverage, names, days)
                    for keys, coverage in zip(pairs, coverages, strict=True)
                ),
                has_few_contributors=is_sparse[days],
                min_rounding_steps=rounding_steps[reported_days.searchsorted(days)],
                covariate_names=tuple(names),
                own_covariate_count=min(len(names), len(metric.parts)),
                caveats=_select_days(caveats, days),
            )

    def _find_readable_days(self, metric: DeclaredMetric, segment: Segment) -> Bools:
        """(days,). One part of a ratio may be ahead, while the other is held."""
        if segment == WHOLE_EXPERIMENT:
            return self.experiment.find_days_with_sums(metric.parts)
        is_rolled = np.array([self.experiment.find_rolled_days([part]) for part in metric.parts])
        return np.asarray(is_rolled.any(axis=0)[::-1].cumsum()[::-1] <= 1)

    def _build_phase(
        self,
        metric: DeclaredMetric,
        keys: list[PopulationKey],
        coverage: Coverage,
        names: list[str],
        days: Ints,
    ) -> PhaseSeries:
        experiment = self.experiment
        is_measured = coverage.is_included & experiment.is_measured
        shares = experiment.allocations[keys[0].phase]
        readers = {
            variant: PopulationReader(
                experiment, keys[0]._replace(variant=variant), metric, metric.parts, days, names
            )
            for variant in shares
        }
        arms = []
        for reader in (readers[key.variant] for key in keys):
            arm = reader.read_population()
            arms.append(
                replace(
                    arm,
                    covariates=reader.read_covariates(is_measured) if not arm.quantiles else None,
                    subsets=reader.read_subsets(arm.clusters, self.cluster_weights),
                )
            )

        means = unit_counts = None
        if names and len(shares) > 2:
            stored = [r for r in readers.values() if all(r.list_moments(names, "pre"))]
            unit_counts = sum((reader.unit_counts for reader in stored), np.zeros(len(days)))
            totals = (r.read_sums(r.list_moments(names, "pre")).total for r in stored)
            means = sum(totals, np.zeros((len(days), len(names)))) / unit_counts[:, None]
        # Units can also be counted after ends_on, by an assignment that arrives late.
        has_batch = (coverage.is_included & (experiment.days >= experiment.start_day)).cumsum() > 0
        return PhaseSeries(
            control=arms[0],
            treatment=arms[1],
            has_equal_allocation=abs(shares[keys[0].variant] / shares[keys[1].variant] - 1) < 0.05,
            measured_day_counts=np.maximum(is_measured.cumsum(dtype=float), has_batch)[days],
            covariate_means=means,
            covariate_unit_counts=unit_counts,
        )

    def _build_summary(
        self, metric: DeclaredMetric, segment: Segment, variant: str, day: Ints
    ) -> ArmSummary:
        """The summary describes the first part."""
        experiment = self.experiment
        keys = [
            PopulationKey(variant, phase, segment)
            for phase, shares in experiment.allocations.items()
            if variant in shares
        ] or [PopulationKey(variant, 0, segment)]
        coverages = [find_coverage(experiment, metric, [key]) for key in keys]
        first_day = find_first_measured_day(experiment, coverages)
        caveats = list_coverage_caveats(experiment, metric, coverages, first_day)
        caveats += self.caveats.list_caveats(metric.parts, segment, None)
        caveats.append(Caveat(PARTS_DIFFER, ~self._find_readable_days(metric, segment)))

        # A phase that is still under min_group_size has units and no totals.
        stored_keys = [k for k, c in zip(keys, coverages, strict=True) if c.is_included.any()]
        readers = [
            PopulationReader(experiment, key, metric, metric.parts[:1], day)
            for key in stored_keys or keys
        ]
        moments = [m for r in readers for m in r.list_moments(metric.parts[:1], "outcome") if m]
        events = _describe_events(moments, metric) if segment == WHOLE_EXPERIMENT else (np.nan,) * 3
        return ArmSummary(
            experiment=experiment.definition,
            metric=define_metric(metric, None),
            variant=variant,
            segment=segment,
            as_of_date=experiment.dates[day[0]],
            measured_from=self._get_date(first_day),
            phases=tuple(replace(reader.read_population(), quantiles=None) for reader in readers),
            event_count=events[0],
            event_total=events[1],
            event_squared_deviations=events[2],
            caveats=_select_days(caveats, day),
        )

    def _get_date(self, day: int) -> np.datetime64:
        dates = self.experiment.dates
        return dates[day] if day < len(dates) else np.datetime64("NaT", "D")


def _describe_events(moments: list[Moment], metric: DeclaredMetric) -> tuple[float, float, float]:
    """The events' count, their values' sum, and the squared deviations from their mean."""
    counts, totals, deviations = (
        np.array([moment.get_value(column) for moment in moments])
        for column in ("events", "event_total", "event_deviations")
    )
    count = float(counts.sum())
    if metric.quantile_level is not None or not count:
        return count, np.nan, np.nan
    between = (totals - counts * totals.sum() / count) ** 2 / np.maximum(counts, 1)
    return count, float(totals.sum()), float(deviations.sum() + between.sum())


def _select_days(caveats: list[Caveat], days: Ints) -> tuple[Caveat, ...]:
    return tuple(
        caveat if applies is True else replace(caveat, applies=applies)
        for caveat in caveats
        if np.count_nonzero(applies := _get_flags(caveat.applies, days))
    )


def _get_flags(applies: Bools | bool, days: Ints) -> Bools | bool:
    return applies if isinstance(applies, bool) else applies[days]


def define_metric(metric: DeclaredMetric, design: RandomizedDesign | None) -> MetricDefinition:
    return MetricDefinition(
        name=metric.metric,
        aggregation=metric.aggregation,
        denominator=None if metric.aggregation == "event_mean" else metric.denominator,
        quantile_level=metric.quantile_level,
        cap_value=metric.cap_value,
        role=metric.metric_role,
        desired_change=metric.desired_change,
        non_inferiority_margin=metric.non_inferiority_margin,
        display_unit=metric.display_unit,
        design=design,
    )
