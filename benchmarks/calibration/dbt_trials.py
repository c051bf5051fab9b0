"""Simulated populations, and many random experiments on them, run through `dbt run`.

A population has several independent streams of events. One experiment measures them all, so it
gives as many independent tests for the price of one set of assignments.
"""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from benchmarks.calibration.linked import analyze_linked_rows
from python_tests.support.project import Project

STARTS_ON = np.datetime64("2026-03-02")
_MAX_UNITS_PER_RUN = 3_000_000
_RETENTION_DAYS = 90

type Draws = dict[int, tuple[np.ndarray, np.ndarray]]
"""Each experiment's units, and their arms."""


@dataclass
class Stream:
    """Each unit's value on each day, NaN if it had no event. The first days are the pre-period."""

    values: np.ndarray
    pre_period_days: int
    treat: Callable[[np.ndarray], np.ndarray] | None = None
    """Turns the measured days' values into what they would be under treatment."""

    def get_measured_values(self, is_treated: bool) -> np.ndarray:
        values = self.values[:, self.pre_period_days :]
        return self.treat(values) if is_treated and self.treat else values

    @cached_property
    def totals(self) -> np.ndarray:
        """(arms, units)"""
        return np.array([np.nansum(self.get_measured_values(arm), axis=1) for arm in (False, True)])

    @cached_property
    def covariate(self) -> np.ndarray:
        return np.nansum(self.values[:, : self.pre_period_days], axis=1)


def generate_spending(
    rng: np.random.Generator,
    unit_count: int,
    day_count: int,
    pre_period_days: int = 0,
    is_always_active: bool = False,
) -> Stream:
    """Units keep their own chance of buying on a day, and their own level of spending."""
    shape = (unit_count, pre_period_days + day_count)
    is_active = is_always_active | (rng.random(shape) < rng.beta(0.5, 0.9, (unit_count, 1)))
    values = np.exp(rng.normal(1, 0.7, (unit_count, 1)) + rng.normal(0, 0.5, shape))
    return Stream(np.where(is_active, values, np.nan), pre_period_days)


def generate_volatile(
    rng: np.random.Generator, unit_count: int, day_count: int, pre_period_days: int, log_sd: float
) -> Stream:
    """Units share one mean, and keep their own lognormal day-to-day standard deviation."""
    deviations = rng.lognormal(0, log_sd, (unit_count, 1))
    noise = rng.normal(size=(unit_count, pre_period_days + day_count))
    return Stream(10 + deviations * noise, pre_period_days)


@dataclass
class Trials:
    """`experiment_count` experiments, each on a random `unit_count` of the population."""

    streams: dict[str, Stream]
    experiment_count: int
    unit_count: int
    treated_share: float = 0.5
    experiment_columns: dict[str, object] = field(default_factory=dict)
    """Experiments alternate between the two kinds of weights."""
    metrics: list[dict[str, object]] | None = None
    """Rows of the metrics input. By default, each stream's sum, under the stream's name."""

    def run(self, rng: np.random.Generator) -> pd.DataFrame:
        """`experiment_results`, with each experiment's weights and the answers from linked rows."""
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
                self._load_definitions(project, list(draws), first.pre_period_days)
                self._load_rows(project, draws, events, population_size)
                through = STARTS_ON + np.timedelta64(day_count - 1, "D")
                project.dbt("run", through=through, event_retention_days=_RETENTION_DAYS)
                frame = project.frame("from experiment_results").astype({"experiment_id": int})
                linked = pd.DataFrame(self._analyze_linked(draws))
                frames.append(frame.merge(linked, "left", ["experiment_id", "metric"]))
        results = pd.concat(frames, ignore_index=True)
        return results.assign(weights=_get_weights(results.experiment_id))

    @property
    def _has_effect(self) -> bool:
        return any(stream.treat for stream in self.streams.values())

    def _generate_events(self, rng: np.random.Generator) -> Iterator[pd.DataFrame]:
        """With an effect, each unit has a treated copy, and an experiment enrolls one of them."""
        for code, stream in enumerate(self.streams.values()):
            for is_copy in {False, self._has_effect}:
                before = stream.values[:, : stream.pre_period_days]
                values = np.hstack([before, stream.get_measured_values(is_copy)])
                units, days = np.nonzero(np.isfinite(values))
                seconds = (days - before.shape[1]) * 86400 + rng.integers(0, 86400, len(days))
                names = pd.Categorical.from_codes(np.full(len(days), code), list(self.streams))
                yield pd.DataFrame(
                    {
                        "unit_id": units + is_copy * len(values),
                        "event_name": names,
                        "value": values[units, days],
                        "occurred_at": STARTS_ON + seconds.astype("timedelta64[s]"),
                    }
                )

    def _load_definitions(self, project: Project, numbers: list[int], pre_period_days: int) -> None:
        sums = [{"metric": name, "event_name": name, "aggregation": "sum"} for name in self.streams]
        project.load(
            experiments=pd.DataFrame(
                {
                    "experiment_id": numbers,
                    "starts_on": str(STARTS_ON),
                    "weights": _get_weights(np.array(numbers)),
                    "pre_period_days": pre_period_days,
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
            metrics=pd.DataFrame(self.metrics or sums),
        )

    def _load_rows(
        self, project: Project, draws: Draws, events: pd.DataFrame, population_size: int
    ) -> None:
        units, arms = (np.concatenate(column) for column in zip(*draws.values(), strict=True))
        assignments = {
            "experiment_id": np.array(list(draws)).repeat(self.unit_count),
            "unit_id": units + arms.astype(int) * population_size * self._has_effect,
            "variant": arms,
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

    def _analyze_linked(self, draws: Draws) -> Iterator[dict[str, object]]:
        for number, (units, arms) in draws.items():
            members = [units[arms == arm] for arm in (0, 1)]
            for name, stream in self.streams.items():
                outcomes = [stream.totals[arm, members[arm]] for arm in (0, 1)]
                covariates = [stream.covariate[arm] for arm in members]
                answers = analyze_linked_rows(outcomes, covariates)
                yield {"experiment_id": number, "metric": name, **answers}


def _get_weights(numbers: np.ndarray) -> np.ndarray:
    return np.where(numbers % 2, "half_sample", "poisson")
