"""What a health check returns, and the formatting that the checks' messages share."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from typing import Literal

import numpy as np

from unlinked.experiments.arrays import Bools, Floats
from unlinked.experiments.readers.experiment import StoredExperiment

type CheckStatus = Literal["pass", "warn", "fail"]

FALSE_ALARM_RATE = 0.001
"""The probability that a statistical check fails a sound experiment on a given day."""
MATERIAL_SHARE = 0.01
"""A loss of less than this share of the units or events is a warning instead of an error."""

_MAX_LISTED_ITEMS = 5


@dataclass(frozen=True, slots=True, eq=False)
class Impact:
    """The result rows that a finding adds its check's caveat to. None stands for all."""

    applies: Bools | bool = True
    """(days,), or one value for every day."""
    metric: str | None = None
    treatment: str | None = None
    """If set, the caveat belongs to that variant's comparisons, and to no arm's summary."""
    detail: str = ""
    incident_date: date | None = None
    """If set, an acknowledgement must cover this date."""
    is_material: bool = True
    """False lowers an error to a warning."""
    blocks_estimate: bool = False
    is_acknowledged: bool = False


@dataclass(frozen=True, slots=True)
class Finding:
    """One check's row of `experiment_health`."""

    status: CheckStatus
    value: float | None
    message: str
    impacts: tuple[Impact, ...] = ()
    is_acknowledged: bool = False


def build_impact(
    experiment: StoredExperiment, counts: Floats, metric: str | None = None, limit: float = 0
) -> Impact:
    """An incident from the first day with `counts`. It is material if they reach `limit`."""
    incident_date = experiment.history.get_date(int(np.flatnonzero(counts)[-1]))
    is_material = bool(counts.sum() >= limit)
    return Impact(counts.cumsum() > 0, metric, incident_date=incident_date, is_material=is_material)


def read_counter(experiment: StoredExperiment, column: str) -> dict[str, Floats]:
    """A column of the ledger by day, for the metrics in which it is not 0."""
    columns = {m: experiment.history.get_batch_column(m, column) for m in experiment.series}
    return {metric: counts for metric, counts in columns.items() if counts.any()}


def format_count(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def format_list(items: Iterable[str]) -> str:
    names = list(items)
    omitted_count = len(names) - _MAX_LISTED_ITEMS
    suffix = f" and {omitted_count:,} more" if omitted_count > 0 else ""
    return ", ".join(names[:_MAX_LISTED_ITEMS]) + suffix
