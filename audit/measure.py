"""Runs the attack on a store, and scores it against the generated purchases."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from audit.attack.propagation import infer_buyers
from audit.attack.sums import Sums
from audit.dataset import Booleans, Dataset, Floats, Purchases, Stream
from audit.store import Source, Store

MIN_PRECISION = 0.9
MAX_ITERATIONS = 24
# The limit on the mean squared standardized residual, in its standard deviations above 1.
MAX_RESIDUAL_DEVIATIONS = 8


class Count(NamedTuple):
    found: int
    total: int

    @property
    def share(self) -> float:
        return self.found / max(self.total, 1)


def count_identified(scores: Floats, purchases: Purchases) -> Count:
    """The buyers in the longest list of top-scored units of which MIN_PRECISION are buyers.

    The threshold is chosen with the truth, which favours the attacker. Ties stay together.
    """
    is_buyer = np.bincount(purchases.unit, minlength=len(scores)) > 0
    order = np.argsort(-scores)
    buyer_counts = np.cumsum(is_buyer[order])
    is_precise = buyer_counts >= MIN_PRECISION * np.arange(1, len(order) + 1)
    is_boundary = np.diff(scores[order], append=-np.inf) < -1e-4
    return Count(int(buyer_counts[is_precise & is_boundary].max(initial=0)), int(is_buyer.sum()))


def validate_membership(sums: Sums, purchases: Purchases, can_buy: Booleans) -> None:
    """With a wrong hash or population the attack would fail, and the store would look safe."""
    if sums.days:
        purchases = purchases.select_days(sums.days)
    values = np.bincount(purchases.unit, (purchases.cents / 100) ** sums.power, can_buy.shape[1])
    if sums.days:
        values = values[can_buy[sums.days].any(axis=0)]
    mean_square = np.mean(sums.compute_residuals(values) ** 2 / sums.variances)
    if not mean_square < 1 + MAX_RESIDUAL_DEVIATIONS * np.sqrt(2 / len(sums.values)):
        raise ValueError(
            f"{len(sums.values)} stored sums of power {sums.power} differ from the true sums by"
            f" {mean_square:.2f} times their variance. Update audit/populations.py and"
            " audit/store.py to the stored format."
        )


def measure_buyers(evidence: list[Sums], dataset: Dataset, stream: Stream, days: range) -> Count:
    """The buyers on `days` that `evidence` re-identifies."""
    purchases = dataset.purchases[stream].select_days(days)
    can_buy = dataset.get_exposure(stream, days)
    for sums in evidence:
        validate_membership(sums, purchases, can_buy)
    attempts = [(evidence, MAX_ITERATIONS)]
    # Near the number of purchases that exact totals determine, convergence is slow and erratic.
    if len(purchases.unit) < 2 * len(dataset.assignments.arms):
        attempts.append(([sums for sums in evidence if not sums.days], 4 * MAX_ITERATIONS))
    return max(
        count_identified(infer_buyers(sums, stream.purchase_rate, can_buy, limit), purchases)
        for sums, limit in attempts
    )


def measure_store(
    store: Store, dataset: Dataset, stream: Stream, days: range, sources: Collection[Source]
) -> Count:
    """Attacks only `sources`. Negative `days` are the pre-period."""
    period = "pre" if days[0] < 0 else "outcome"
    evidence = store.read_evidence(stream, period, dataset.get_exposure(stream, days), sources)
    return measure_buyers(evidence, dataset, stream, days)


def measure_amounts(store: Store, dataset: Dataset, stream: Stream, days: range) -> Count:
    """The amounts given to the cent by the total and squares of an arm with at most two events."""
    claims = []
    for arm in store.get_arms(stream):
        if arm["events"] <= 2:
            difference = np.sqrt(max(2 * arm["unit_squares"] - arm["total"] ** 2, 0))
            claims += [round(50 * (arm["total"] + sign * difference)) for sign in (-1, 1)]
    cents = dataset.purchases[stream].select_days(days).cents
    return Count(int(np.isin(cents, claims).sum()), len(cents))
