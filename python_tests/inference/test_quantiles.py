"""Quantiles from a histogram whose buckets are all kept alone, against numpy's."""

import numpy as np
import pytest
from inference.builders import build_population, estimate

from unlinked.experiments.domain.definitions import MetricDefinition
from unlinked.experiments.readers.histograms import describe_buckets


def build_histogram(values):
    """Buckets that are 1% wide, with their events, totals and squares."""
    values = np.ravel(values).astype(float)
    signs = np.sign(values)
    exponents = np.floor(np.log(np.abs(values) + (values == 0)) / np.log(1.01))
    edges = np.sort([signs * 1.01**exponents, signs * 1.01 ** (exponents + 1)], axis=0)
    edges, indices = np.unique(edges, axis=1, return_inverse=True)
    sums = np.array([[np.bincount(indices, values**power)] for power in range(3)])
    with np.errstate(all="ignore"):
        return describe_buckets(*edges, sums)


def build_quantile_population(values, level):
    """`values` is (units, events), and every unit is a cluster."""
    is_below = values <= np.quantile(values, level)
    scores = (is_below - is_below.mean()).sum(axis=1)
    totals = np.array([[float(values.size)]])
    return build_population(scores, totals=totals, quantiles=build_histogram(values))


def estimate_quantile(arms, level):
    pair = [build_quantile_population(values, level) for values in arms]
    metric = MetricDefinition("latency", "event_quantile", quantile_level=level)
    return estimate(pair, metric=metric)


@pytest.mark.parametrize("level", [0.5, 0.95])
def test_a_quantiles_error_matches_a_bootstrap_of_units(level):
    rng = np.random.default_rng(13)
    arms = rng.lognormal(5, 0.4, (2, 2048, 1)) * rng.lognormal(0, 0.3, (2, 2048, 8))
    row = estimate_quantile(arms, level)
    resamples = [
        np.quantile(arms[:, rng.integers(0, 2048, 2048)], level, (1, 2)) for _ in range(300)
    ]
    means = (row.control_mean, row.treatment_mean)
    assert means == pytest.approx(np.quantile(arms, level, (1, 2)), rel=0.002)
    assert row.std_error == pytest.approx(np.diff(resamples).std(), rel=0.15)
    assert row.status == "ok"


@pytest.mark.parametrize("value", [3, 9.99, 1.01**50 * 1.0001, 1.01**50 * 0.9999])
@pytest.mark.parametrize("level", [0.35, 0.65])
def test_a_repeated_value_is_its_own_quantile(value, level):
    values = np.tile([value / 2, value, value * 2], (128, 1))
    assert estimate_quantile([values, values], level).control_mean == pytest.approx(value)


@pytest.mark.parametrize(("level", "expected"), [(0.1, -5), (0.5, 0), (0.9, 5)])
def test_zero_and_negative_values_keep_their_ranks(level, expected):
    values = np.tile([-5, 0, 0, 0, 5], (128, 1))
    assert estimate_quantile([values, values], level).control_mean == expected


def test_a_median_between_two_repeated_values_is_no_finding():
    """The arms' medians are 1 and 2, from shares of 51% and 49% that differ by chance."""
    arms = [1 + (np.arange(512) >= count)[:, None] for count in (261, 251)]
    row = estimate_quantile(arms, 0.5)
    assert row.effect == 1 and row.p_value > 0.2


def test_a_quantile_with_few_events_has_no_interval():
    row = estimate_quantile(np.random.default_rng(14).lognormal(size=(2, 64, 1)), 0.95)
    assert np.isfinite(row.effect) and np.isnan([row.ci_lower, row.p_value]).all()
    assert row.status_codes.startswith("too_few_quantile_events")
