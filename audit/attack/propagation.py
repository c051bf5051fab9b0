"""Expectation propagation: each unit's posterior odds of having bought, given all the sums.

A unit's state (`Prior`) is discrete. Its largest purchase also has a day, which the daily sums
inform. What the grid leaves out of a unit's value is a Gaussian remainder in each sum.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from audit.attack.prior import LEVEL_MOMENTS, LEVEL_VARIANCES, Prior
from audit.attack.sums import BlockLikelihood, Singles, Sums
from audit.dataset import Booleans, Floats, Ints

# Each update moves a site this share of the way to its new value.
STEP = 0.5
# Iterations between updates of the variances. Updating in each is slower, and oscillates more.
VARIANCE_PERIOD = 3
# Iteration stops once the probabilities of having bought change by this share of their sum.
TOLERANCE = 0.01


@dataclass(frozen=True)
class Moments:
    """A posterior over the units' values, by power and unit."""

    mean: Singles
    square: Singles
    remainder_mean: Singles
    remainder_variance: Singles


class Site:
    """The likelihood of `sums` for a unit's value x, as exp(shift * x - precision * x**2 / 2)."""

    def __init__(self, sums: Sums, unit_count: int) -> None:
        self.power = sums.power
        self.shift, self.precision, self._variance = np.zeros((3, unit_count), np.float32)
        self._likelihoods = [BlockLikelihood(block, sums) for block in sums.blocks]

    def update(self, moments: Moments, updates_variances: bool) -> None:
        mean = moments.mean[self.power]
        if updates_variances:
            # Dividing out the site's own precision, as exact EP does, finds no more buyers.
            self._variance = np.maximum(moments.square[self.power] - mean**2, 0)
            variance = self._variance + moments.remainder_variance[self.power]
            for likelihood in self._likelihoods:
                likelihood.set_variances(variance[likelihood.block.units])
        cavity_mean = mean + self._variance * (self.precision * mean - self.shift)
        mean = cavity_mean + moments.remainder_mean[self.power]
        self.shift *= 1 - STEP
        self.precision *= 1 - STEP
        for likelihood in self._likelihoods:
            units = likelihood.block.units
            slope, curvature = likelihood.compute_gradients(mean[units])
            divisor = np.maximum(1 - self._variance[units] * curvature, 1e-3)
            self.shift[units] += STEP * (slope + curvature * cavity_mean[units]) / divisor
            self.precision[units] += STEP * curvature / divisor


def compute_log_likelihoods(sites: list[Site], values: Floats) -> Singles:
    """By state and unit, against no purchase. `values` is by power and state."""
    features = np.concatenate([values, -(values**2) / 2]).astype(np.float32)
    parameters = np.zeros((6, len(sites[0].shift)), np.float32)
    for site in sites:
        parameters[site.power] += site.shift
        parameters[site.power + 3] += site.precision
    return np.asarray(features.T @ parameters)


def exponentiate(logits: Singles, offset: Singles) -> None:
    """Sets `logits` to exp(logits - offset), clipped above the slow subnormal range."""
    logits -= offset
    np.exp(np.maximum(logits, -40, out=logits), out=logits)


def compute_expectations(weights: Singles, *tables: Floats) -> list[Singles]:
    return np.split(np.concatenate(tables).astype(np.float32) @ weights, len(tables))


class Interval:
    """The days between two exported results, with the sites of the sums over those days."""

    def __init__(self, evidence: list[Sums], day_count: Ints) -> None:
        indexes = np.flatnonzero(day_count)
        self.units = slice(indexes[0], indexes[-1] + 1)
        self.day_count = day_count[self.units].astype(np.float32)
        self.sites = [Site(sums, len(indexes)) for sums in evidence]


class Model:
    """`can_buy` is by day and unit. The units of any range of days must be consecutive."""

    def __init__(self, evidence: list[Sums], purchase_rate: float, can_buy: Booleans) -> None:
        day_count = can_buy.sum(axis=0)
        self.prior = Prior(purchase_rate, day_count)
        self.day_share = (1 / day_count).astype(np.float32)
        self.sites = [Site(sums, len(day_count)) for sums in evidence if not sums.days]
        self.intervals = [
            Interval([sums for sums in evidence if sums.days == days], can_buy[days].sum(axis=0))
            for days in dict.fromkeys(sums.days for sums in evidence)
            if days
        ]
        self.unobserved_days = day_count.astype(np.float32)
        for interval in self.intervals:
            self.unobserved_days[interval.units] -= interval.day_count

    def _compute_interval_weights(self) -> tuple[list[Singles], Singles, Singles]:
        """By level and unit: each interval's likelihood and their sum, both over exp(offset)."""
        weights = [compute_log_likelihoods(i.sites, LEVEL_MOMENTS[:3]) for i in self.intervals]
        offset = np.full((LEVEL_MOMENTS.shape[1], len(self.day_share)), -40, np.float32)
        offset[:, self.unobserved_days > 0] = 0
        for interval, logits in zip(self.intervals, weights, strict=True):
            np.maximum(offset[:, interval.units], logits, out=offset[:, interval.units])
        total = self.unobserved_days * np.exp(-np.minimum(offset, 40))
        for interval, logits in zip(self.intervals, weights, strict=True):
            exponentiate(logits, offset[:, interval.units])
            logits *= interval.day_count
            total[:, interval.units] += logits
        # The floor is for a level that every interval rules out.
        return weights, total + np.float32(1e-10), offset

    def iterate(self, updates_variances: bool) -> Floats:
        """Returns the units' log odds under the current sites, and then updates every site."""
        prior = self.prior
        weights, weight_total, weight_offset = self._compute_interval_weights()
        states = compute_log_likelihoods(self.sites, prior.means)
        states += prior.log_odds
        states += (np.log(weight_total * self.day_share) + weight_offset)[prior.level]
        offset = states.max(axis=0)
        exponentiate(states, offset)
        total = states.sum(axis=0)
        log_odds = np.log(total, dtype=np.float64) + offset
        states *= (special.expit(np.maximum(log_odds, -30)) / total).astype(np.float32)

        tables: tuple[Floats, ...] = (prior.means, prior.means**2, 0 * prior.means, prior.variances)
        moments = Moments(*compute_expectations(states, *tables))
        for site in self.sites:
            site.update(moments, updates_variances)

        is_level = np.arange(len(weight_total))[:, None] == prior.level
        levels = is_level.astype(np.float32) @ states / weight_total
        others = np.array(compute_expectations(states, prior.other_means, prior.other_squares))
        others *= self.day_share
        tables = (LEVEL_MOMENTS[:3], LEVEL_MOMENTS[:3] ** 2, LEVEL_VARIANCES)
        for interval, weight in zip(self.intervals, weights, strict=True):
            weight *= levels[:, interval.units]
            mean, square, variance = compute_expectations(weight, *tables)
            other_mean, other_variance = others[..., interval.units] * interval.day_count
            moments = Moments(mean, square, other_mean, variance + other_variance)
            for site in interval.sites:
                site.update(moments, updates_variances)
        return np.asarray(log_odds)


def infer_buyers(
    evidence: list[Sums], purchase_rate: float, can_buy: Booleans, max_iterations: int
) -> Floats:
    """Each unit's posterior log odds of having bought."""
    model = Model(evidence, purchase_rate, can_buy)
    probabilities = np.zeros(can_buy.shape[1])
    for index in range(max_iterations):
        log_odds = model.iterate(index % VARIANCE_PERIOD == 0)
        previous, probabilities = probabilities, special.expit(log_odds)
        change = np.abs(probabilities - previous).sum()
        if index > VARIANCE_PERIOD and change < TOLERANCE * probabilities.sum():
            break
    return log_odds
