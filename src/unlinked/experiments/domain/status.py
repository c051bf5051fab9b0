"""The codes behind a row's `status`, `status_codes` and `status_severity`."""

from dataclasses import dataclass
from enum import IntEnum

from unlinked.experiments.arrays import Bools


class Severity(IntEnum):
    OK = 0
    INFO = 1
    """The figures hold. The message explains a null or a wide interval."""
    WARNING = 2
    """There is no estimate yet, it covers part of the data, or its interval may not hold."""
    ERROR = 3
    """The data is suspect, stale or incomplete. On a goal or guardrail: `unhealthy`."""


@dataclass(frozen=True, slots=True)
class StatusCode:
    """One kind of caveat. Each is declared beside the code that detects it."""

    name: str
    severity: Severity
    message: str
    """It must not contain a semicolon, which separates the messages in `status`."""
    blocks_estimate: bool = False
    """True if the row's statistics are null while the code applies."""


@dataclass(frozen=True, slots=True, eq=False)
class Caveat:
    """A status code, with the rows to which it applies."""

    code: StatusCode
    applies: Bools | bool = True
    """(days,), or one value for every day."""
    detail: str = ""
    """Follows the message in parentheses: a share, a date or a likely cause. For a detail that
    changes from day to day, give several caveats with disjoint `applies`."""
    is_acknowledged: bool = False
    """True lowers an ERROR to a WARNING. The message stays."""
