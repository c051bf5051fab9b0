from itertools import product

import numpy as np
import pytest
from scipy.stats import binom, binomtest

from unlinked.surveys.designs import parse_design
from unlinked.surveys.intervals import estimate_from_counts, estimate_from_scores

BINARY = {
    name: parse_design(row, name)
    for name, row in {
        "direct": {"design": "direct"},
        "warner": {"design": "warner", "p_sensitive": 0.7},
        "warner_reversed": {"design": "warner", "p_sensitive": 0.2},
        "balls": {"design": "forced", "p_sensitive": 0.7, "p_forced_yes": 0.2},
        "nearly_direct": {"design": "forced", "p_sensitive": 0.96, "p_forced_yes": 0.02},
        "birthday": {"design": "unrelated", "p_sensitive": 0.7, "p_innocuous": "1/12"},
        "crosswise": {"design": "crosswise", "p_innocuous": 0.25},
        "one_bit": {"design": "one_bit", "epsilon": 1},
    }.items()
}
K_ARY = parse_design({"design": "k_ary", "p_sensitive": 0.6, "categories": "a|b|c|d"}, "k")
TRIAL_COUNT = 4000
MIN_COVERAGE = 0.95 - 3 * np.sqrt(0.95 * 0.05 / TRIAL_COUNT)


def estimate_mean(scores):
    size = scores.shape[-1]
    return estimate_from_scores(scores.mean(-1), scores.var(-1, ddof=1) / size, size, size - 1)


def is_covered(estimates, truth):
    return (estimates.lower <= truth) & (truth <= estimates.upper)


def compute_exact_coverage(design, respondents):
    """At each prevalence from 0 to 0.5, summed over every possible count."""
    counts, truth = np.arange(respondents + 1), np.linspace(0, 0.5, 101)[:, None]
    probabilities = binom.pmf(
        counts, respondents, design.matrix[0, 0] * truth + design.matrix[0, 1] * (1 - truth)
    )
    return (
        probabilities * is_covered(estimate_from_counts(design, counts, respondents), truth)
    ).sum(axis=1)


def simulate_coverage(designs, prevalence, respondents, repeats, seed):
    """Each respondent answers up to `repeats` times, under one of `designs`."""
    rng = np.random.default_rng(seed)
    shape = (TRIAL_COUNT, respondents)
    a, b = np.array([d.matrix[0] for d in designs])[rng.integers(len(designs), size=respondents)].T
    times = rng.integers((repeats + 1) // 2, repeats + 1, size=respondents)
    shares = rng.binomial(times, np.where(rng.random(shape) < prevalence, a, b)) / times
    scores = (shares - b) / (a - b)
    estimates = estimate_mean(scores)
    return is_covered(estimates, prevalence).mean()


@pytest.mark.parametrize("name", BINARY)
def test_exact_coverage_is_at_least_95_percent(name):
    for respondents in (20, 21, 50, 137, 1000, 10_000):
        assert compute_exact_coverage(BINARY[name], respondents).min() >= 0.95


@pytest.mark.parametrize(
    ("names", "repeats"),
    [
        *product([["balls"], ["warner_reversed"], ["nearly_direct"], ["birthday"]], [2, 20]),
        (["balls", "warner_reversed", "birthday"], 1),
    ],
)
def test_repeated_answers_and_varying_probabilities_cover(names, repeats):
    designs = [BINARY[name] for name in names]
    for seed, (prevalence, n) in enumerate(product((0, 0.02, 0.1, 0.5), (20, 200))):
        assert simulate_coverage(designs, prevalence, n, repeats, seed) >= MIN_COVERAGE


@pytest.mark.parametrize("respondents", [20, 200, 10_000])
def test_k_ary_covers_every_category(respondents):
    truth = np.array([0, 0.05, 0.35, 0.6])
    counts = np.random.default_rng(1).multinomial(respondents, K_ARY.matrix @ truth, TRIAL_COUNT)
    assert (
        is_covered(estimate_from_counts(K_ARY, counts, respondents), truth).mean(axis=0).min()
        >= MIN_COVERAGE
    )


def test_estimates_equal_the_inverse_of_the_matrix():
    counts = np.array([31, 120, 77, 272])
    shares, inverse = counts / 500, np.linalg.inv(K_ARY.matrix)
    covariance = inverse @ (np.diag(shares) - np.outer(shares, shares)) @ inverse.T / 500
    estimates = estimate_from_counts(K_ARY, counts, 500)
    np.testing.assert_allclose(estimates.raw, inverse @ shares)
    np.testing.assert_allclose(estimates.std_error, np.sqrt(np.diag(covariance)))


def test_a_negative_slope_swaps_the_ends():
    low, high = binomtest(130, 200).proportion_ci(0.9)
    estimates = estimate_from_counts(BINARY["warner_reversed"], 130, 200, alpha=0.1)
    assert (estimates.lower, estimates.upper) == pytest.approx(
        ((0.8 - high) / 0.6, (0.8 - low) / 0.6)
    )


def test_the_approximate_interval_is_little_wider_than_a_t_interval_in_large_samples():
    scores = np.random.default_rng(2).normal(0.3, 0.8, 5000)
    estimates = estimate_mean(scores)
    assert (estimates.upper - estimates.lower) / 2 == pytest.approx(
        1.96 * scores.std(ddof=1) / 5000**0.5, rel=0.01
    )
