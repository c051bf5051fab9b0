"""Which batches count towards a metric in a set of populations."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import and_, or_

import numpy as np

from unlinked.experiments.arrays import Bools, find_first_index
from unlinked.experiments.domain.definitions import WHOLE_EXPERIMENT, PopulationKey, Segment
from unlinked.experiments.domain.status import Caveat, Severity, StatusCode
from unlinked.experiments.readers.declarations import DeclaredMetric
from unlinked.experiments.readers.experiment import StoredExperiment

NO_SHARED_PHASE = StatusCode(
    "no_shared_phase", Severity.WARNING, "the two arms enroll in no common phase", True
)
NO_UNITS = StatusCode("no_units", Severity.WARNING, "an arm has no units", True)
NO_COUNTED_UNITS = StatusCode(
    "no_counted_units", Severity.WARNING, "no unit has been enrolled long enough to count", True
)
UNDER_MIN_GROUP_SIZE = StatusCode(
    "under_min_group_size", Severity.WARNING, "an arm has fewer units than the privacy floor", True
)
DAYS_LEFT_OUT = StatusCode("days_left_out", Severity.WARNING, "days left out before measured_from")
PARTS_DIFFER = StatusCode(
    "parts_differ",
    Severity.WARNING,
    "the ratio and its denominator were summed over different days: run unlinked.restart_metric",
    True,
)


@dataclass(frozen=True, slots=True)
class Coverage:
    """One phase. Each array is (days,)."""

    is_included: Bools
    """Whether every population stored every part of the metric."""
    has_units: Bools
    has_enrolled_units: Bools
    has_omissions: Bools
    """Whether a unit may have had events by this day that the sums lack."""


def find_coverage(
    experiment: StoredExperiment, metric: DeclaredMetric, keys: Sequence[PopulationKey]
) -> Coverage:
    history, days = experiment.history, experiment.days
    arm_keys = [key._replace(segment=WHOLE_EXPERIMENT) for key in keys]
    moments = [
        history.get_population(key).moments.get((part, "outcome"))
        for key in arm_keys
        for part in metric.parts
    ]
    is_stored = days >= max(moment.first_day if moment else len(days) for moment in moments)
    is_rolled = experiment.find_rolled_days(metric.parts)
    has_units = reduce(and_, (experiment.get_unit_counts(key, metric).units > 0 for key in keys))

    is_enrolled = sum(experiment.get_unit_counts(key).units for key in arm_keys) > 0
    is_counted = sum(experiment.get_unit_counts(key, metric).units for key in arm_keys) > 0
    withheld = sum(history.get_batch_column(part, "events_withheld") for part in metric.parts)
    has_omissions = (~is_rolled & experiment.is_measured & is_enrolled).cumsum() > 0
    has_omissions |= (np.cumsum(withheld) > 0) & ((is_counted & ~is_stored).cumsum() > 0)
    # A segment column has its population `other` from the day on which it was added.
    other = history.get_population(keys[0]._replace(segment=Segment(keys[0].segment.name, "other")))
    if other.enrollment is not None:
        is_missed = experiment.is_measured & is_counted & (other.enrollment["is_present"] == 0)
        has_omissions |= is_missed.cumsum() > 0
    has_enrolled_units = reduce(and_, (experiment.get_unit_counts(key).units > 0 for key in keys))
    return Coverage(is_rolled & is_stored & has_units, has_units, has_enrolled_units, has_omissions)


def find_first_measured_day(experiment: StoredExperiment, phases: Sequence[Coverage]) -> int:
    """The count of days if there is none."""
    is_measurable = experiment.days >= experiment.start_day
    first_days = (find_first_index(phase.is_included & is_measurable) for phase in phases)
    return min(first_days, default=len(experiment.days))


def list_coverage_caveats(
    experiment: StoredExperiment, metric: DeclaredMetric, phases: Sequence[Coverage], first_day: int
) -> list[Caveat]:
    """Why there is no estimate before `first_day`, and whether the estimate omits batches."""
    if not phases:
        return [Caveat(NO_SHARED_PHASE)]
    is_early = experiment.days < first_day
    has_units = reduce(or_, (phase.has_units for phase in phases))
    has_enrolled_units = reduce(or_, (phase.has_enrolled_units for phase in phases))
    has_omissions = reduce(or_, (phase.has_omissions for phase in phases))
    is_rolled = [experiment.find_rolled_days([part]) for part in metric.parts]
    return [
        Caveat(NO_UNITS, is_early & ~has_enrolled_units),
        Caveat(NO_COUNTED_UNITS, is_early & has_enrolled_units & ~has_units),
        Caveat(UNDER_MIN_GROUP_SIZE, is_early & has_units),
        Caveat(DAYS_LEFT_OUT, ~is_early & has_omissions),
        Caveat(
            PARTS_DIFFER, (experiment.is_measured & (is_rolled[0] != is_rolled[-1])).cumsum() > 0
        ),
    ]
