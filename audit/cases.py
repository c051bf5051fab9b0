"""The shops that the audit generates, and the limits that their figures must meet."""

from dataclasses import dataclass, replace

from audit.dataset import Scenario, Stream

AUDITED_DAYS = (3, 7, 28)
SEED_COUNT = 5
# Shares of buyers re-identified with the key.
MEDIAN_LIMIT = 0.03
WORST_SEED_LIMIT = 0.05
POOLED_LIMIT = 0.10
CONTROL_MINIMUM = 0.5


@dataclass(frozen=True)
class Case:
    scenario: Scenario
    has_seed_limits: bool = True
    """Whether the last day's limits are on the median and the worst seed, or on the pool."""

    def list_streams(self) -> list[list[Stream]]:
        """By table row and seed."""
        streams = [Stream(0.02), Stream(0.001)]
        if self.scenario.enrolls_daily:
            streams.append(Stream(0.02, is_same_day=True))
        return [[replace(stream, seed=seed) for seed in range(SEED_COUNT)] for stream in streams]

    def describe(self) -> str:
        scenario = self.scenario
        return (
            f"{scenario.unit_count:,} | {scenario.experiment_count} | {scenario.segment_count}"
            f" | {'daily' if scenario.enrolls_daily else 'at once'}"
            f"{f', sizes {scenario.declared_size:,}' if scenario.declared_size else ''}"
        )


def list_cases(*shapes: tuple[int, int, int], has_seed_limits: bool = True) -> list[Case]:
    """Each shape is units, experiments and segment columns."""
    return [
        Case(Scenario(*shape, enrolls_daily), has_seed_limits)
        for shape in shapes
        for enrolls_daily in (False, True)
    ]


CONTROL = Case(Scenario(10_000, 10, 2))
QUICK_CASES = [Case(Scenario(10_000, 10, 2, pre_period_days=14), has_seed_limits=False)]
CASES = [
    *list_cases((10_000, 3, 2), (10_000, 10, 0), (10_000, 30, 0)),
    *list_cases((50_000, 3, 2), (50_000, 10, 0), (50_000, 10, 2), (50_000, 30, 0)),
    Case(Scenario(50_000, 4, 4)),
    *list_cases((10_000, 30, 2), (50_000, 30, 2), has_seed_limits=False),
    Case(Scenario(10_000, 3, 2, declared_size=256), has_seed_limits=False),
    *QUICK_CASES,
]
