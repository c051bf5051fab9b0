"""Prevalence estimates and their intervals, for arrays of cells at once."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betaincinv, ndtri, stdtr, stdtrit

from unlinked.surveys.designs import Design

type Floats = NDArray[np.float64]
type Integers = NDArray[np.int64]


class Estimates(NamedTuple):
    """`raw` is unbiased and may leave [0, 1]. The interval is clipped."""

    raw: Floats
    std_error: Floats
    lower: Floats
    upper: Floats


def compute_clopper_pearson(
    share: Floats, trial_count: Floats, alpha: float
) -> tuple[Floats, Floats]:
    successes, failures = share * trial_count, (1 - share) * trial_count
    lower = np.where(successes > 0, betaincinv(successes, failures + 1, alpha / 2), 0.0)
    upper = np.where(failures > 0, betaincinv(successes + 1, failures, 1 - alpha / 2), 1.0)
    return lower, upper


def _map_interval(design: Design, ends: tuple[Floats, Floats]) -> tuple[Floats, Floats]:
    """From the share of reports to the share of true answers. The slope may be negative."""
    first, second = (((end - design.yes_if_false) / design.slope).clip(0, 1) for end in ends)
    return np.minimum(first, second), np.maximum(first, second)


def estimate_from_counts(
    design: Design, report_count: ArrayLike, respondent_count: ArrayLike, alpha: float = 0.05
) -> Estimates:
    """Exact intervals, for a simple random sample with one answer each under one design.

    The design's matrix is a constant plus `slope` times the identity, so inverting it takes each
    category's share of the reports on its own.
    """
    if not design.slope:
        raise ValueError("unlinked: this design's answers do not depend on the truth.")
    trial_count = np.asarray(respondent_count, dtype=float)
    share = np.asarray(report_count, dtype=float) / trial_count
    return Estimates(
        (share - design.yes_if_false) / design.slope,
        np.sqrt(share * (1 - share) / trial_count) / abs(design.slope),
        *_map_interval(design, compute_clopper_pearson(share, trial_count, alpha)),
    )


def estimate_korn_graubard(
    design: Design,
    raw: Floats,
    variance: Floats,
    sample_size: Floats,
    degrees_of_freedom: Floats,
    alpha: float,
) -> Estimates:
    """Clopper-Pearson at the number of trials that would give the design-based `variance`.

    `sample_size` stands in where the variance is 0, as when every report is the same.
    """
    share = (design.yes_if_false + design.slope * raw).round(12).clip(0, 1)
    report_variance = share * (1 - share) / design.slope**2
    is_degenerate = (report_variance == 0) | (variance < 1e-15)
    trial_count = np.where(is_degenerate, sample_size, report_variance / variance)
    trial_count *= (ndtri(1 - alpha / 2) / stdtrit(degrees_of_freedom, 1 - alpha / 2)) ** 2
    ends = compute_clopper_pearson(share, trial_count, alpha)
    return Estimates(raw, np.sqrt(variance), *_map_interval(design, ends))


def estimate_from_scores(
    raw: Floats,
    variance: Floats,
    sample_size: Floats,
    degrees_of_freedom: Floats,
    alpha: float = 0.05,
) -> Estimates:
    """Intervals for the mean of respondents' mean scores, whose variance is `variance`.

    A t interval covers badly when the trait is rare, since a sample that happens to lack it also
    looks precise. So the variance is split. Who was sampled gets Clopper-Pearson's margins, the
    randomizer's noise gets a t margin, and the two are added in quadrature. Near 0 and 1 that split
    can mistake noise for people, so neither side is ever narrower than the t interval's.
    """
    share = raw.clip(0, 1)
    noise = np.maximum(variance - share * (1 - share) / sample_size, 0)
    std_error = np.sqrt(variance)
    # The second term is a continuity correction: scores move in steps.
    multiplier = stdtrit(degrees_of_freedom, 1 - alpha / 2) + 1 / np.sqrt(sample_size)
    lower_margin, upper_margin = (
        np.maximum(np.hypot(end - share, multiplier * np.sqrt(noise)), multiplier * std_error)
        for end in compute_clopper_pearson(share, sample_size, alpha)
    )
    return Estimates(
        raw, std_error, (raw - lower_margin).clip(0, 1), (raw + upper_margin).clip(0, 1)
    )


def estimate_with_t(
    raw: Floats, variance: Floats, degrees_of_freedom: Floats, alpha: float
) -> Estimates:
    std_error = np.sqrt(variance)
    margin = stdtrit(degrees_of_freedom, 1 - alpha / 2) * std_error
    return Estimates(raw, std_error, (raw - margin).clip(0, 1), (raw + margin).clip(0, 1))


def compute_wald_test(
    estimate: float, std_error: float, degrees_of_freedom: float, alpha: float
) -> dict[str, float]:
    """The columns std_error, ci_lower, ci_upper and p_value."""
    margin = float(stdtrit(degrees_of_freedom, 1 - alpha / 2)) * std_error
    return {
        "std_error": std_error,
        "ci_lower": estimate - margin,
        "ci_upper": estimate + margin,
        "p_value": 2 * float(stdtr(degrees_of_freedom, -abs(estimate) / std_error)),
    }


def project_onto_simplex(raw: Floats) -> Floats:
    """The nearest non-negative shares that sum to 1. A single share is clipped to [0, 1]."""
    if len(raw) == 1:
        return raw.clip(0, 1)
    shifts = (np.sort(raw)[::-1].cumsum() - 1) / np.arange(1, len(raw) + 1)
    return np.asarray((raw - shifts.max()).clip(0, 1))
