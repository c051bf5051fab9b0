"""Sums one population's `outcome` records into a `PopulationSeries`."""

import numpy as np

from unlinked.experiments.arrays import Bools, Floats
from unlinked.experiments.domain.series import ClusterSeries, PooledSeries, PopulationSeries
from unlinked.experiments.readers.histograms import HistogramReader, sum_histograms
from unlinked.experiments.readers.outcome import Outcome


def build_population(
    outcome: Outcome,
    cluster_count: int,
    is_pooled: Bools,
    days: slice,
    histograms: HistogramReader,
) -> PopulationSeries:
    """Without the covariates and subsets, which only a comparison has."""
    clusters = quantiles = None
    if cluster_count > 1:
        is_read = outcome.is_included & ~is_pooled
        totals, day_squares = outcome.sum_clusters(cluster_count, is_read, days)
        clusters = ClusterSeries(
            unit_counts=outcome.unit_counts.read_units(cluster_count, days),
            totals=totals,
            day_squares=day_squares,
            rounding_variances=outcome.sum_rounding_variances(is_read, days),
        )
    contributors = outcome.get_column("contributors")
    if outcome.is_quantile:
        batches = histograms.get_histograms(outcome.records[0])
        quantiles = sum_histograms(batches, outcome.is_included, days)
        contributors = contributors.repeat(2, axis=0)
    return PopulationSeries(
        key=outcome.key,
        unit_counts=outcome.unit_counts.units[days],
        totals=outcome.totals.cumsum(axis=1)[:, days].T,
        contributor_counts=contributors.cumsum(axis=1)[:, days].T,
        clusters=clusters,
        pooled=outcome.sum_pooled(is_pooled, days),
        quantiles=quantiles,
        completed_unit_counts=_count_completed_units(outcome, days),
    )


def select_last_day(population: PopulationSeries) -> PopulationSeries:
    """The first part on the last day, as an `ArmSummary` takes it."""
    clusters, pooled = population.clusters, population.pooled
    if pooled is not None:
        pooled = PooledSeries(
            pooled.std_errors[-1:, :1], pooled.variances[-1:, :1], pooled.batch_counts[-1:]
        )
    if clusters is not None:
        rounding = clusters.rounding_variances
        clusters = ClusterSeries(
            unit_counts=clusters.unit_counts[-1:],
            totals=clusters.totals[-1:, :1],
            day_squares=clusters.day_squares[-1:],
            rounding_variances=None if rounding is None else rounding[-1:, :1],
        )
    return PopulationSeries(
        key=population.key,
        unit_counts=population.unit_counts[-1:],
        totals=population.totals[-1:, :1],
        contributor_counts=population.contributor_counts[-1:, :1],
        clusters=clusters,
        pooled=pooled,
    )


def _count_completed_units(outcome: Outcome, days: slice) -> Floats | None:
    experiment, moments = outcome.experiment, outcome.population.moments
    counts = [
        experiment.history.get_column(moments.get((part, "window")), "closed_units").cumsum()
        for part in outcome.parts
        if experiment.series[part].has_window
    ]
    return np.min(counts, axis=0)[days] if counts else None
