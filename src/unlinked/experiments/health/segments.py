"""Caveats of a comparison within one segment value."""

import numpy as np

from unlinked.experiments.arrays import Floats, find_first_index, split_runs
from unlinked.experiments.domain.definitions import WHOLE_EXPERIMENT, PopulationKey, Segment
from unlinked.experiments.domain.status import Caveat, Severity, StatusCode
from unlinked.experiments.health.allocation import compute_sample_ratio_p_values
from unlinked.experiments.health.findings import FALSE_ALARM_RATE
from unlinked.experiments.readers.experiment import StoredExperiment

SEGMENTS_DIFFER = StatusCode(
    "segments_differ",
    Severity.WARNING,
    "the arms opened this segment's values on different days",
    blocks_estimate=True,
)
SEGMENT_RATIO = StatusCode(
    "segment_ratio",
    Severity.ERROR,
    "this segment's split between the arms differs from the experiment's",
)
PARTIAL_SEGMENT = StatusCode(
    "partial_segment", Severity.WARNING, "this segment holds only part of the units with its value"
)

_OVERFLOW_VALUE = "other"
_MIN_SEGMENT_SHARE = 0.9


def list_segment_caveats(
    experiment: StoredExperiment, segment: Segment, treatment: str
) -> list[Caveat]:
    phases = experiment.list_shared_phases(treatment)
    pairs = [
        [PopulationKey(variant, phase, segment) for variant in (experiment.control, treatment)]
        for phase in phases
    ]
    if segment == WHOLE_EXPERIMENT or not pairs:
        return []
    test_count = len(experiment.treatments) * (len(experiment.segments) - 1) * len(phases)
    p_values = np.min([_test_split(experiment, pair) for pair in pairs], axis=0)
    differs_from = min(_find_first_unequal_opening(experiment, pair) for pair in pairs)
    return [
        Caveat(SEGMENTS_DIFFER, experiment.days >= differs_from),
        Caveat(SEGMENT_RATIO, p_values * test_count < FALSE_ALARM_RATE),
        *_list_share_caveats(experiment, [key for pair in pairs for key in pair]),
    ]


def _get_units(experiment: StoredExperiment, keys: list[PopulationKey], segment: Segment) -> Floats:
    counts = (experiment.get_unit_counts(key._replace(segment=segment)) for key in keys)
    return np.array([arm.units for arm in counts])


def _test_split(experiment: StoredExperiment, pair: list[PopulationKey]) -> Floats:
    units, arm_units = (
        _get_units(experiment, pair, s) for s in (pair[0].segment, WHOLE_EXPERIMENT)
    )
    return compute_sample_ratio_p_values(units, arm_units)


def _find_first_unequal_opening(experiment: StoredExperiment, pair: list[PopulationKey]) -> int:
    """The first day on which the segment holds a different kind of unit in the two arms."""
    segment = pair[0].segment
    segments = [segment]
    if segment.value == _OVERFLOW_VALUE:
        segments = [s for s in experiment.segments if s.name == segment.name and s != segment]
    history = experiment.history

    def find_start_day(key: PopulationKey) -> int:
        records = history.get_population(key).enrollment
        return find_first_index(history.get_column(records, "is_present") > 0)

    openings = [[find_start_day(key._replace(segment=s)) for key in pair] for s in segments]
    return min((min(days) for days in openings if days[0] != days[1]), default=len(experiment.days))


def _list_share_caveats(experiment: StoredExperiment, keys: list[PopulationKey]) -> list[Caveat]:
    """Units that arrived before their value opened are in `other`."""
    history = experiment.history
    units = _get_units(experiment, keys, keys[0].segment).sum(axis=0)
    columns = [
        history.get_column(history.get_population(k).enrollment, "value_units") for k in keys
    ]
    value_units = np.maximum.accumulate(columns, axis=1).sum(axis=0)
    is_partial = (units > 0) & (units < _MIN_SEGMENT_SHARE * value_units)
    if keys[0].segment.value == _OVERFLOW_VALUE or not is_partial.any():
        return []
    caveats = []
    for run in split_runs(np.array([units, value_units])):
        if is_partial[run.start]:
            count, value_count = units[run.start], value_units[run.start]
            detail = f"{count:,.0f} of {value_count:,.0f}, or {count / value_count:.0%}"
            applies = (experiment.days >= run.start) & (experiment.days < run.stop)
            caveats.append(Caveat(PARTIAL_SEGMENT, applies, detail))
    return caveats
