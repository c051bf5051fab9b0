"""The stores that the audit builds, and the limits that their figures must meet."""

from dataclasses import dataclass, replace
from enum import StrEnum

from audit.dataset import METRICS, Scenario

COMMON_AND_RARE = METRICS[:2]
# The limits on the default format, in the scenarios marked `has_limits`.
LIMITS = {"cell_amounts": 0.005, "with_key": 0.03}


class Writer(StrEnum):
    CURRENT = "format 2"
    FORMAT_1 = "format 1"
    COARSENED = "coarsened"
    """Written in format 1, then migrated and passed through `coarsen_store`."""


@dataclass(frozen=True)
class Case:
    scenario: Scenario
    writer: Writer = Writer.CURRENT
    seed_count: int = 1
    is_detailed: bool = False
    """Also runs the readout, and audits the results, the subset sums and the covariates."""
    has_limits: bool = False

    def describe(self) -> str:
        scenario = self.scenario
        return (
            f"{self.writer}{', declared sizes' if scenario.declared_clusters else ''}"
            f" | {scenario.unit_count:,} | {scenario.experiment_count} | {scenario.segment_count}"
            f" | {'daily' if scenario.enrolls_daily else 'at once'}"
        )


AT_ONCE = Scenario(metrics=COMMON_AND_RARE)
DAILY = Scenario(enrolls_daily=True)
FOUR_COLUMNS = replace(AT_ONCE, experiment_count=4, segment_count=4)

QUICK_CASES = (
    Case(replace(AT_ONCE, day_count=7), Writer.FORMAT_1),
    Case(AT_ONCE, has_limits=True),
    Case(DAILY, seed_count=5, has_limits=True),
)
CASES = (
    Case(AT_ONCE, Writer.FORMAT_1, is_detailed=True),
    Case(AT_ONCE, Writer.COARSENED),
    Case(replace(AT_ONCE, declared_clusters=1024, declared_subsets=1024), is_detailed=True),
    Case(AT_ONCE, is_detailed=True, has_limits=True),
    Case(DAILY, seed_count=5, is_detailed=True, has_limits=True),
    Case(FOUR_COLUMNS, is_detailed=True),
    *(
        Case(replace(scenario, unit_count=units, experiment_count=count, segment_count=columns))
        for units, count, columns in [
            (50_000, 10, 0),
            (50_000, 10, 2),
            (50_000, 30, 0),
            (10_000, 3, 2),
            (10_000, 10, 0),
            (10_000, 30, 0),
        ]
        for scenario in (AT_ONCE, DAILY)
    ),
)
