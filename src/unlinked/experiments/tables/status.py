"""The estimators' status codes, and the three status columns."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from unlinked.experiments.arrays import Bools, Ints
from unlinked.experiments.domain.rows import Varchar
from unlinked.experiments.domain.status import Caveat, Severity, StatusCode

MIN_RATIO_CONTRIBUTORS = 30
MIN_CONTRIBUTORS = 10

NO_MEASURED_UNITS = StatusCode(
    "no_measured_units", Severity.WARNING, "no phase has measured units in both arms yet"
)
SMALL_SEGMENT = StatusCode(
    "small_segment",
    Severity.WARNING,
    "too few units in this segment: an arm has under twice the minimum group size",
)
NO_DENOMINATOR = StatusCode("no_denominator", Severity.WARNING, "the denominator is 0")
TOO_FEW_UNITS = StatusCode("too_few_units", Severity.WARNING, "too few units for a standard error")
TOO_FEW_QUANTILE_EVENTS = StatusCode(
    "too_few_quantile_events", Severity.WARNING, "too few events for this quantile's interval"
)
COARSE_QUANTILE = StatusCode(
    "coarse_quantile",
    Severity.INFO,
    "few events lie near the quantile, so it may be off by over 1%, which its interval allows for",
)
FEW_RATIO_CONTRIBUTORS = StatusCode(
    "few_ratio_contributors",
    Severity.WARNING,
    f"few contributors: an arm has under {MIN_RATIO_CONTRIBUTORS} in the denominator, so the "
    "interval may be too narrow",
)
FEW_CONTRIBUTORS = StatusCode(
    "few_contributors",
    Severity.WARNING,
    f"few contributors: an arm has under {MIN_CONTRIBUTORS}, so the test holds but the interval "
    "may miss a large effect",
)
TOO_FEW_EVENTS = StatusCode("too_few_events", Severity.INFO, "too few events for their variance")
NO_VARIATION = StatusCode("no_variation", Severity.INFO, "no variation between units, so no test")
CONTROL_IS_ZERO = StatusCode("control_is_zero", Severity.INFO, "the control mean is 0, so no lift")
CONTROL_NEAR_ZERO = StatusCode(
    "control_near_zero",
    Severity.INFO,
    "the control mean can't be told from 0, so lift has no interval",
)
NO_CELLS = StatusCode(
    "no_clusters",
    Severity.INFO,
    "an arm has no clusters or subsets yet: same as the cluster method",
)
NO_COVARIATE = StatusCode("no_covariate", Severity.INFO, "no covariate varies enough: not adjusted")
OUTCOME_WEIGHTS = StatusCode(
    "outcome_weights", Severity.INFO, "no pre-period: weights from the outcome shrink the estimate"
)


class StatusColumns(NamedTuple):
    status: Varchar
    status_codes: Varchar
    status_severity: Varchar


class _Entry(NamedTuple):
    code: StatusCode
    detail: str = ""
    is_acknowledged: bool = False

    @property
    def severity(self) -> Severity:
        return min(self.code.severity, Severity.WARNING if self.is_acknowledged else Severity.ERROR)

    @property
    def message(self) -> str:
        notes = [self.detail] * bool(self.detail) + ["acknowledged"] * self.is_acknowledged
        return self.code.message + (f" ({', '.join(notes)})" if notes else "")


class CaveatSets:
    """Numbers the distinct sets of caveats, so that each status is formatted once."""

    def __init__(self) -> None:
        self._ids: dict[tuple[_Entry, ...], int] = {(): 0}

    def assign_ids(self, caveats: Sequence[Caveat], day_count: int) -> Ints:
        """(day_count,): the id of the set of `caveats` that apply on each day."""
        if not caveats:
            return np.zeros(day_count, np.int64)
        entries: list[tuple[_Entry, ...]] = [()] * day_count
        for caveat in caveats:
            entry = _Entry(caveat.code, caveat.detail, caveat.is_acknowledged)
            if isinstance(caveat.applies, np.ndarray) and caveat.applies.ndim:
                days: Sequence[int] = caveat.applies.nonzero()[0].tolist()
            else:
                days = range(day_count if caveat.applies else 0)
            for day in days:
                entries[day] += (entry,)
        return np.array([self._ids.setdefault(key, len(self._ids)) for key in entries])

    def is_blocked(self, ids: Ints) -> Bools:
        """Where a caveat nulls the statistics."""
        flags = [any(entry.code.blocks_estimate for entry in entries) for entries in self._ids]
        return np.asarray(np.array(flags)[ids])

    def build_columns(self, ids: Ints, conditions: dict[StatusCode, Bools]) -> StatusColumns:
        """Add to each row's caveats the codes whose condition holds. The arrays are broadcast."""
        keys = ids << len(conditions)
        for bit, condition in enumerate(conditions.values()):
            keys = keys | (condition.astype(np.int64) << bit)
        distinct, indices = np.unique(keys.ravel(), return_inverse=True)
        caveat_sets = list(self._ids)
        table = np.empty((len(StatusColumns._fields), len(distinct)), object)
        for index, key in enumerate(distinct.tolist()):
            entries = [
                *caveat_sets[key >> len(conditions)],
                *(_Entry(code) for bit, code in enumerate(conditions) if key >> bit & 1),
            ]
            entries.sort(key=lambda entry: (not entry.code.blocks_estimate, -entry.severity))
            table[:, index] = (
                "; ".join(dict.fromkeys(entry.message for entry in entries)) or "ok",
                "|".join(dict.fromkeys(entry.code.name for entry in entries)) or None,
                max((entry.severity for entry in entries), default=Severity.OK).name.lower(),
            )
        return StatusColumns(*table[:, indices])
