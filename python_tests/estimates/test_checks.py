"""The checks catch real faults, and seldom fail sound data."""

import numpy as np
import pytest
from scipy import stats

from unlinked.experiments.domain.series import ClusterSeries, PopulationSeries
from unlinked.experiments.health.allocation import (
    compute_drift_p_values,
    compute_sample_ratio_p_values,
)
from unlinked.experiments.health.balance import compute_balance_p_values
from unlinked.experiments.health.events import find_share_growth
from unlinked.experiments.health.findings import FALSE_ALARM_RATE


@pytest.fixture(autouse=True)
def _as_in_the_models():
    with np.errstate(all="ignore"):
        yield


def test_sample_ratio_is_pearsons_test():
    units, shares = np.array([[520.0], [260], [220]]), np.array([[0.5], [0.25], [0.25]])
    oracle = stats.chisquare(units.ravel(), 1000 * shares.ravel())
    assert compute_sample_ratio_p_values(units, shares).item() == pytest.approx(oracle.pvalue)


def test_an_arm_with_no_allocation_passes_only_while_it_is_empty():
    p_values = compute_sample_ratio_p_values(
        np.array([[50.0, 50], [50, 50], [0, 1]]), np.array([[0.5], [0.5], [0]])
    )
    assert p_values.tolist() == [1, 0]


def draw_split(rng, newcomers, shares):
    treated = rng.binomial(newcomers, shares)
    return np.array([newcomers - treated, treated], float)


@pytest.mark.parametrize("newcomers", [[500] * 14, [10_000] + [2] * 200, [30, 40_000], [9] * 60])
@pytest.mark.parametrize("share", [0.5, 0.1])
def test_a_steady_split_seldom_drifts(newcomers, share):
    rng, shares = np.random.default_rng(0), np.array([1 - share, share])
    p_values = [
        compute_drift_p_values(draw_split(rng, np.array(newcomers), share), shares)[-1]
        for _ in range(1000)
    ]
    assert np.mean(np.array(p_values) < 0.01) <= 0.02


@pytest.mark.parametrize(
    "shares", [[0.1] * 7 + [0.5] * 7, np.linspace(0.45, 0.55, 14), [0.5] * 6 + [0.2] + [0.5] * 7]
)
def test_a_jump_a_ramp_and_one_odd_day_drift(shares):
    p_values = compute_drift_p_values(
        draw_split(np.random.default_rng(1), np.full(14, 700), shares), np.ones(2)
    )
    assert p_values[-1] < FALSE_ALARM_RATE < p_values[:3].min()


def draw_balance_p_values(rng, draw_totals, size_ratio, batch_count, noise_ratio, shift=0.0):
    """2,000 experiments of 16 clusters. A cell's noise is `noise_ratio` times its own variance."""
    arms = []
    for size, offset in [(50 * size_ratio, 0), (50, shift)]:
        totals = draw_totals(rng, (2000, 16, size)) + offset
        units = np.full((2000, 1), 16.0 * size)
        variances = totals.var(axis=(1, 2), ddof=1)[:, None] / units
        noise = np.full((2000, 1), noise_ratio * 50 * totals.var())
        cells = totals.sum(axis=2) + rng.normal(size=(2000, 16)) * np.sqrt(noise)
        sums = totals.sum(axis=(1, 2))[:, None]
        clusters = ClusterSeries(np.full((2000, 16), float(size)), cells[:, None], noise)
        bounds = batch_count * variances
        arms.append(
            PopulationSeries(
                units[:, 0], sums, 0 * sums, units, variances, bounds, 0 * sums, clusters
            )
        )
    with np.errstate(all="ignore"):
        return compute_balance_p_values([arms])


def draw_lognormal(rng, shape):
    return rng.lognormal(0, 1.5, shape)


def draw_rare(rng, shape):
    return (rng.random(shape) < 0.01) * rng.lognormal(0, 1, shape)


@pytest.mark.parametrize("draw_totals", [draw_lognormal, draw_rare])
@pytest.mark.parametrize("size_ratio", [1, 8])
@pytest.mark.parametrize(("batch_count", "noise_ratio"), [(1, 10), (14, 0), (14, 10)])
def test_balanced_arms_seldom_fail(draw_totals, size_ratio, batch_count, noise_ratio):
    rng = np.random.default_rng(2)
    p_values = draw_balance_p_values(rng, draw_totals, size_ratio, batch_count, noise_ratio)
    assert (p_values < FALSE_ALARM_RATE).mean() <= 0.003


@pytest.mark.parametrize(("batch_count", "noise_ratio"), [(1, 10), (14, 0)])
def test_a_shifted_arm_fails_balance(batch_count, noise_ratio):
    rng = np.random.default_rng(2)
    p_values = draw_balance_p_values(rng, draw_lognormal, 1, batch_count, noise_ratio, 4)
    assert (p_values < FALSE_ALARM_RATE).mean() > 0.9


def test_a_share_that_grows_is_found_and_a_steady_one_is_not():
    rng, totals, is_checked = np.random.default_rng(6), np.full(14, 400), np.ones(14, bool)

    def find_growth(shares):
        return find_share_growth(rng.binomial(totals, shares) * 1.0, totals * 1.0, is_checked, 1.0)

    assert find_growth([0] + [0.25] * 13).tolist() == [False] + [True] * 13
    assert not any(find_growth(share).any() for share in (0, 0.03, 0.4) for _ in range(200))
