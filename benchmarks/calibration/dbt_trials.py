"""Simulated populations, and many random experiments on them, run through `dbt run`.

A population has several independent streams of events. One experiment measures them all, so it
gives as many independent tests for the price of one set of assignments.
"""

import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from benchmarks.calibration.simulated_store import DEFAULT_RHO
from benchmarks.calibration.simulation import METRICS_PER_EVENT
from python_tests.support.project import Project

STARTS_ON = np.datetime64("2026-03-02")
_MAX_UNITS_PER_RUN = 3_000_000
_RETENTION_DAYS = 90
_COMMAND = ("run", "--select", "+experiment_results")

type Draws = dict[int, tuple[np.ndarray, np.ndarray]]
"""Each experiment's units, and their arms."""


@dataclass
class Stream:
    """Each unit's value on each day, NaN if it had no event."""

    values: np.ndarray
    treat: Callable[[np.ndarray], np.ndarray] | None = None
    """Turns the values into what they would be under treatment."""

    def get_measured_values(self, is_treated: bool) -> np.ndarray:
        return self.treat(self.values) if is_treated and self.treat else self.values


def generate_spending(
    rng: np.random.Generator,
    unit_count: int,
    day_count: int,
    is_always_active: bool = False,
) -> Stream:
    """Units keep their own chance of buying on a day, and their own level of spending."""
    shape = (unit_count, day_count)
    is_active = is_always_active | (rng.random(shape) < rng.beta(0.5, 0.9, (unit_count, 1)))
    values = np.exp(rng.normal(1, 0.7, (unit_count, 1)) + rng.normal(0, 0.5, shape))
    return Stream(np.where(is_active, values, np.nan))


@dataclass
class Trials:
    """`experiment_count` experiments, each on a random `unit_count` of the population."""

    streams: dict[str, Stream]
    experiment_count: int
    unit_count: int
    treated_share: float = 0.5
    experiment_columns: dict[str, object] = field(default_factory=dict)
    metrics: list[dict[str, object]] = field(default_factory=list)
    """Rows of the metrics input."""
    metric_rho: float = DEFAULT_RHO / METRICS_PER_EVENT
    """Each metric's budget. The project's is set to give it, however the draws overlap."""
    segment_size: int = 0
    """The population's first units, whose `is_member` is true."""

    def run(self, rng: np.random.Generator) -> pd.DataFrame:
        """The rows of `experiment_results`."""
        first = next(iter(self.streams.values()))
        population_size, day_count = first.get_measured_values(False).shape
        events = pd.concat(self._generate_events(rng), ignore_index=True)
        step = max(_MAX_UNITS_PER_RUN // self.unit_count, 1)
        frames = []
        with tempfile.TemporaryDirectory() as directory:
            project = Project(directory)
            for start in range(0, self.experiment_count, step):
                draws = {
                    number: (
                        rng.choice(population_size, self.unit_count, replace=False),
                        (rng.random(self.unit_count) < self.treated_share).astype(np.int8),
                    )
                    for number in range(start, min(start + step, self.experiment_count))
                }
                project.reset()
                self._load_definitions(project, list(draws))
                self._load_rows(project, draws, events, population_size)
                through = STARTS_ON + np.timedelta64(day_count - 1, "D")
                project.privacy_rho = self.metric_rho * self._count_sharing_metrics(draws)
                project.dbt(*_COMMAND, through=through, event_retention_days=_RETENTION_DAYS)
                frames.append(project.frame("from experiment_results"))
        return pd.concat(frames, ignore_index=True)

    @property
    def _has_effect(self) -> bool:
        return any(stream.treat for stream in self.streams.values())

    def _count_sharing_metrics(self, draws: Draws) -> int:
        """The most metrics that one event can move."""
        ids = [2 * units + arms * self._has_effect for units, arms in draws.values()]
        names = Counter(metric["event_name"] for metric in self.metrics)
        return int(np.bincount(np.concatenate(ids)).max()) * max(names.values())

    def _generate_events(self, rng: np.random.Generator) -> Iterator[pd.DataFrame]:
        """With an effect, each unit has a treated copy, and an experiment enrolls one of them."""
        for code, stream in enumerate(self.streams.values()):
            for is_copy in {False, self._has_effect}:
                values = stream.get_measured_values(is_copy)
                units, days = np.nonzero(np.isfinite(values))
                seconds = days * 86400 + rng.integers(0, 86400, len(days))
                names = pd.Categorical.from_codes(np.full(len(days), code), list(self.streams))
                yield pd.DataFrame(
                    {
                        "unit_id": units + is_copy * len(values),
                        "event_name": names,
                        "value": values[units, days],
                        "occurred_at": STARTS_ON + seconds.astype("timedelta64[s]"),
                    }
                )

    def _load_definitions(self, project: Project, numbers: list[int]) -> None:
        project.load(
            experiments=pd.DataFrame(
                {
                    "experiment_id": numbers,
                    "starts_on": str(STARTS_ON),
                    "pre_period_days": 0,
                    **self.experiment_columns,
                }
            ),
            variants=pd.DataFrame(
                [
                    (number, arm, arm == 0, abs(1 - arm - self.treated_share))
                    for number in numbers
                    for arm in (0, 1)
                ],
                columns=["experiment_id", "variant", "is_control", "allocation"],
            ),
            metrics=pd.DataFrame(self.metrics),
        )

    def _load_rows(
        self, project: Project, draws: Draws, events: pd.DataFrame, population_size: int
    ) -> None:
        units, arms = (np.concatenate(column) for column in zip(*draws.values(), strict=True))
        assignments = {
            "experiment_id": np.array(list(draws)).repeat(self.unit_count),
            "unit_id": units + arms.astype(int) * population_size * self._has_effect,
            "variant": arms,
            "is_member": units < self.segment_size,
        }
        with project.connect() as connection:
            connection.register("events", events)
            connection.register("drawn", assignments)
            connection.execute(f"""
                create table raw.events as
                select *, occurred_at as loaded_at from events order by occurred_at::date;
                create table raw.assignments as
                select *, timestamp '{STARTS_ON}' as assigned_at, assigned_at as loaded_at
                from drawn
            """)
