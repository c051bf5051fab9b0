"""What a health check returns, and the formatting that the checks' messages share."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from typing import Literal

from unlinked.experiments.arrays import Bools, find_first_index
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
    """A row of `experiment_health`."""

    check_name: str
    status: CheckStatus
    value: float | None
    message: str
    impacts: tuple[Impact, ...] = ()
    is_acknowledged: bool = False


def build_impact(
    experiment: StoredExperiment,
    is_affected: Bools,
    metric: str | None = None,
    *,
    is_material: bool = True,
) -> Impact:
    """An incident on the days `is_affected`. Sums are cumulative, so it marks every later day."""
    last_day = len(is_affected) - 1 - find_first_index(is_affected[::-1])
    incident_date = experiment.history.get_date(last_day)
    applies = is_affected.cumsum() > 0
    return Impact(applies, metric, incident_date=incident_date, is_material=is_material)


def format_count(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def format_list(items: Iterable[str]) -> str:
    names = list(items)
    omitted_count = len(names) - _MAX_LISTED_ITEMS
    suffix = f" and {omitted_count:,} more" if omitted_count > 0 else ""
    return ", ".join(names[:_MAX_LISTED_ITEMS]) + suffix
