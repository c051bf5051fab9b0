"""Reads the registry of checks, which macros/validation/quality/registry.sql defines."""

from dataclasses import dataclass

from unlinked.experiments.domain.status import Severity
from unlinked.experiments.readers.inputs import Inputs
from unlinked.relations import read_rows


@dataclass(frozen=True, slots=True)
class Check:
    """A row of `unlinked_checks`."""

    check_name: str
    is_blocking: bool
    scope: str
    severity: Severity
    acknowledgement: str | None
    detector: str
    summary: str | None


def read_checks(inputs: Inputs) -> dict[str, Check]:
    checks = {}
    for row in read_rows(inputs.checks):
        severity = Severity[(row.pop("severity") or "ok").upper()]
        checks[row["check_name"]] = Check(**row, severity=severity)
    return checks
