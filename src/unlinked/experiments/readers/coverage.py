"""Which batches count towards a metric in a set of populations."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unlinked.experiments.arrays import Bools, find_first_index
from unlinked.experiments.domain.definitions import PopulationKey
from unlinked.experiments.domain.status import Caveat, Severity, StatusCode
from unlinked.experiments.readers.declarations import DeclaredMetric
from unlinked.experiments.readers.experiment import StoredExperiment
from unlinked.experiments.readers.outcome import QUANTILE_AGGREGATION

NO_SHARED_PHASE = StatusCode(
    "no_shared_phase", Severity.WARNING, "the two arms enroll in no common phase", True
)
NO_UNITS = StatusCode("no_units", Severity.WARNING, "an arm has no units", True)
UNDER_MIN_GROUP_SIZE = StatusCode(
    "under_min_group_size", Severity.WARNING, "an arm has fewer units than the privacy floor", True
)
NO_STORED_BATCH = StatusCode(
    "no_stored_batch", Severity.WARNING, "no day has enough contributors to be stored", True
)
DAYS_LEFT_OUT = StatusCode("days_left_out", Severity.WARNING, "days left out before measured_from")
SPARSE_DAYS_LEFT_OUT = StatusCode(
    "sparse_days_left_out", Severity.WARNING, "days left out for too few units or contributors"
)


@dataclass(frozen=True, slots=True)
class Coverage:
    """One phase. Each array is (days,)."""

    is_included: Bools
    """Whether every population stored every part of the metric."""
    is_omitted: Bools
    """Whether the batch is not included, although a unit may have had events in it."""
    has_units: Bools
    has_min_group_size: Bools


def find_coverage(
    experiment: StoredExperiment,
    metric: DeclaredMetric,
    parts: Sequence[str],
    keys: Sequence[PopulationKey],
) -> Coverage:
    history, min_group_size = experiment.history, experiment.settings.min_group_size
    units = np.array([experiment.get_unit_counts(key, metric).units for key in keys])
    smallest = units.min(axis=0)
    is_rolled = experiment.find_rolled_days(parts)
    has_min_group_size = smallest >= min_group_size
    is_included = is_rolled & has_min_group_size
    records = [
        series
        for key in keys
        for part in parts
        if (series := history.get_population(key).moments.get((part, "outcome")))
    ]
    for series in records:
        is_included &= series["is_withheld"] == 0
        if metric.aggregation == QUANTILE_AGGREGATION:
            is_included &= series["lacks_histogram"] == 0
    if is_included.all():
        return Coverage(is_included, ~is_included, has_min_group_size, has_min_group_size)

    enrolled = sum(experiment.get_unit_counts(key).units for key in keys)
    has_events = ~is_rolled & experiment.is_measured & (enrolled > 0)
    is_small = ((units > 0) & (units < min_group_size)).any(axis=0)
    for part in parts:
        has_events |= is_small & (history.get_batch_column(part, "events_withheld") > 0)
    for series in records:
        has_events |= series["clusters"] > 0
    return Coverage(is_included, has_events & ~is_included, smallest > 0, has_min_group_size)


def find_first_measured_day(experiment: StoredExperiment, phases: Sequence[Coverage]) -> int:
    """The count of days if there is none."""
    is_measurable = experiment.days >= experiment.start_day
    first_days = (find_first_index(phase.is_included & is_measurable) for phase in phases)
    return min(first_days, default=len(experiment.days))


def list_coverage_caveats(
    experiment: StoredExperiment, phases: Sequence[Coverage], first_day: int
) -> list[Caveat]:
    """Why there is no estimate before `first_day`, and whether the estimate omits batches."""
    if not phases:
        return [Caveat(NO_SHARED_PHASE)]
    caveats, days = [], experiment.days
    if first_day > max(experiment.start_day, 0):
        has_units = np.any([phase.has_units for phase in phases], axis=0)
        has_min_group_size = np.any([phase.has_min_group_size for phase in phases], axis=0)
        caveats += [
            Caveat(NO_UNITS, ~has_units),
            Caveat(UNDER_MIN_GROUP_SIZE, has_units & ~has_min_group_size),
            Caveat(NO_STORED_BATCH, has_min_group_size & (days < first_day)),
        ]
    omitted_days = [day for phase in phases for day in phase.is_omitted.nonzero()[0].tolist()]
    if min(omitted_days, default=first_day) < first_day:
        caveats.append(Caveat(DAYS_LEFT_OUT, days >= first_day))
    if later_days := [day for day in omitted_days if day >= first_day]:
        caveats.append(Caveat(SPARSE_DAYS_LEFT_OUT, days >= min(later_days)))
    return caveats
