"""Whether units were split between the arms as declared, and in the same way every day."""

import numpy as np
from scipy import special

from unlinked.experiments.arrays import Floats, Ints
from unlinked.experiments.domain.definitions import PopulationKey
from unlinked.experiments.health.findings import (
    FALSE_ALARM_RATE,
    MATERIAL_SHARE,
    Finding,
    Impact,
    format_list,
)
from unlinked.experiments.readers.experiment import StoredExperiment

# Days are merged until the smaller arm expects this many newcomers, so that chi-square holds.
_EXPECTED_PER_BLOCK = 20
_NOTHING_TO_COMPARE = "There are no two arms to compare."


def check_sample_ratio(experiment: StoredExperiment) -> Finding:
    """Each phase is tested against its own allocation."""
    if not experiment.treatments or not experiment.units[-1]:
        return Finding("pass", None, _NOTHING_TO_COMPARE)
    p_values, splits = [], []
    for phase, allocations in experiment.allocations.items():
        keys = [PopulationKey(variant, phase) for variant in experiment.variants]
        units = np.array([experiment.get_unit_counts(key).units for key in keys])
        shares = np.array([[allocations.get(key.variant, 0.0)] for key in keys])
        # A few units reach a stopped arm while the change of allocation propagates.
        is_stray = (shares == 0) & (units <= MATERIAL_SHARE * units.sum(axis=0))
        p_values.append(compute_sample_ratio_p_values(units * ~is_stray, shares))
        if total := units[:, -1].sum():
            split = format_list(
                f"{key.variant} {count:,.0f} ({count / total:.1%}, declared {share:.1%})"
                for key, count, share in zip(keys, units[:, -1], shares[:, 0], strict=True)
                if count or share
            )
            label = f"in phase {phase + 1}, " if len(experiment.allocations) > 1 else ""
            splits.append((p_values[-1][-1], label + split))
    adjusted = np.minimum(np.min(p_values, axis=0) * len(p_values), 1)
    p_value, split = float(adjusted[-1]), min(splits, default=(1, "no declared arm has units"))[1]
    is_mismatched = adjusted < FALSE_ALARM_RATE
    impacts = tuple(Impact(is_mismatched, treatment=variant) for variant in experiment.treatments)
    if p_value >= FALSE_ALARM_RATE:
        return Finding("pass", p_value, f"The arms' units fit the allocation: {split}.", impacts)
    message = (
        f"The arms' units don't fit the allocation: {split}. Correct the allocation if it is "
        "wrong. Otherwise find where assignments are lost before trusting any effect."
    )
    return Finding("fail", p_value, message, impacts)


def check_allocation_drift(experiment: StoredExperiment) -> Finding:
    pairs = [
        (v, phase) for v in experiment.treatments for phase in experiment.list_shared_phases(v)
    ]
    if not pairs:
        return Finding("pass", None, _NOTHING_TO_COMPARE)
    p_values: dict[str, Floats] = {}
    for variant, phase in pairs:
        arms = [experiment.control, variant]
        newcomers = [experiment.get_unit_counts(PopulationKey(a, phase)).newcomers for a in arms]
        shares = [experiment.allocations[phase][arm] for arm in arms]
        adjusted = compute_drift_p_values(np.array(newcomers), np.array(shares)) * len(pairs)
        p_values[variant] = np.minimum(adjusted, p_values.get(variant, 1.0))
    impacts = tuple(
        Impact(by_day < FALSE_ALARM_RATE, treatment=variant) for variant, by_day in p_values.items()
    )
    p_value = min(float(by_day[-1]) for by_day in p_values.values())
    if p_value >= FALSE_ALARM_RATE:
        return Finding("pass", p_value, "The split has been steady over time.", impacts)
    drifted = [variant for variant, by_day in p_values.items() if by_day[-1] < FALSE_ALARM_RATE]
    message = (
        f"The split between {experiment.control} and {format_list(drifted)} changed during "
        "enrollment. One arm's units have been measured for longer, which biases the effect. "
        "Declare each change of the split beforehand, with phase_starts_at in the variants input."
    )
    return Finding("fail", p_value, message, impacts)


def compute_sample_ratio_p_values(units: Floats, shares: Floats) -> Floats:
    """(days,): Pearson's test of `units` (arms, days) against the arms' `shares`."""
    expected = units.sum(axis=0) * shares / shares.sum(axis=0)
    statistics = np.where(units + expected > 0, (units - expected) ** 2 / expected, 0).sum(axis=0)
    degrees_of_freedom = ((shares > 0) | (units > 0)).sum(axis=0) - 1
    p_values = special.chdtrc(np.maximum(degrees_of_freedom, 1), statistics)
    return np.asarray(np.where(degrees_of_freedom > 0, p_values, 1.0))


def compute_drift_p_values(newcomers: Floats, shares: Floats) -> Floats:
    """(days,): a test that two arms' shares of `newcomers` (2, days) have been constant.

    Pearson's test finds a jump, and a test of trend finds a slow ramp. The smaller p is doubled.
    """
    days = np.arange(newcomers.shape[1])
    smaller_share = max(shares.min() / shares.sum(), 0.01)
    block_ends = _find_block_ends(newcomers.sum(axis=0), _EXPECTED_PER_BLOCK / smaller_share)
    if len(block_ends) < 2:
        return np.ones(len(days))
    control, treated = np.diff(newcomers.cumsum(axis=1)[:, block_ends], axis=1, prepend=0)
    sizes, ranks = control + treated, np.arange(len(block_ends))
    terms = [sizes, treated, treated**2 / sizes, treated * ranks, sizes * ranks, sizes * ranks**2]
    last_blocks = np.maximum(block_ends.searchsorted(days, "right") - 1, 0)
    sums = np.cumsum(terms, axis=1)[:, last_blocks]
    total, treated, squares, treated_ranks, rank_sum, rank_squares = sums
    share = treated / total
    variance = share * (1 - share)
    jump = (squares - treated * share) / variance
    rank_variance = rank_squares - rank_sum**2 / total
    trend = (treated_ranks - share * rank_sum) ** 2 / (variance * rank_variance)
    smaller = np.minimum(special.chdtrc(last_blocks, np.maximum(jump, 0)), special.chdtrc(1, trend))
    return np.asarray(np.where((last_blocks > 0) & (variance > 0), np.minimum(2 * smaller, 1), 1.0))


def _find_block_ends(counts: Floats, min_block_size: float) -> Ints:
    block_ends, block_size = [], 0.0
    for day, count in enumerate(counts.tolist()):
        block_size += count
        if block_size >= min_block_size:
            block_ends.append(day)
            block_size = 0.0
    return np.array(block_ends, dtype=np.int64)
