"""One experiment's declarations and history together."""

from collections.abc import Sequence
from functools import cached_property, reduce
from operator import and_

import numpy as np

from unlinked.experiments.arrays import Bools, Floats
from unlinked.experiments.domain.definitions import (
    WHOLE_EXPERIMENT,
    ExperimentDefinition,
    PopulationKey,
    Segment,
)
from unlinked.experiments.readers.declarations import DeclaredExperiment, DeclaredMetric
from unlinked.experiments.readers.history import History, Population, UnitCounts
from unlinked.experiments.readers.source import SourceCounts


class StoredExperiment:
    """An experiment that has readable definitions and at least one stored batch."""

    def __init__(
        self, declared: DeclaredExperiment, history: History, source: SourceCounts
    ) -> None:
        self.declared, self.history, self.source = declared, history, source
        self.settings = history.settings
        self.days = np.arange(len(history.day_numbers))
        self.dates = (self.days + history.day_numbers.start).astype("datetime64[D]")
        self.start_day = history.get_day(self.settings.starts_on)

        ordered = sorted(declared.variants, key=lambda row: not row.is_control)
        self.variants = list(dict.fromkeys(row.variant for row in ordered))
        self.control, *self.treatments = self.variants
        self.allocations: dict[int, dict[str, float]] = {}
        """By phase: the arms that enroll in it, with their shares."""
        for row in sorted(ordered, key=lambda row: row.phase):
            shares = self.allocations.setdefault(row.phase, {})
            if row.allocation > 0:
                shares[row.variant] = row.allocation

        valid = {row.metric: row for row in declared.metrics if not row.validation_error}
        self.series = {name: row for name, row in valid.items() if {*row.parts} <= valid.keys()}
        """The valid metrics, hidden ones included."""
        self.metrics = [row for row in self.series.values() if not row.is_hidden]

        end_dates = history.list_end_dates()
        self.definition = ExperimentDefinition(
            experiment_id=declared.experiment_id,
            control_variant=self.control,
            starts_on=self.settings.starts_on,
            ends_on=end_dates[-1] if self.is_blocked() else declared.ends_on,
            earlier_ends_on=end_dates,
            treatment_count=len(self.treatments),
            goal_count=sum(row.metric_role == "goal" for row in self.metrics),
            alpha=declared.alpha,
            target_lift=declared.target_lift,
            min_group_size=self.settings.min_group_size,
            pre_period_days=self.settings.pre_period_days,
        )
        ends_on = self.definition.ends_on
        self.end_day = None if ends_on is None else history.get_day(ends_on)
        self._unit_counts: dict[tuple[PopulationKey, str | None], UnitCounts] = {}

    @cached_property
    def segments(self) -> list[Segment]:
        stored = {key.segment for key in self.history.populations}
        return [WHOLE_EXPERIMENT, *sorted(stored - {WHOLE_EXPERIMENT})]

    @cached_property
    def arms(self) -> list[Population]:
        """The stored whole arms, in every phase."""
        populations = self.history.populations.values()
        return [arm for arm in populations if arm.key.segment == WHOLE_EXPERIMENT]

    @cached_property
    def units(self) -> Floats:
        """(days,): all enrolled units."""
        return self.sum_enrollments("newcomers").cumsum()

    @cached_property
    def is_measured(self) -> Bools:
        """(days,): whether any unit was being measured."""
        is_measured = (self.days >= self.start_day) & (self.units > 0)
        return is_measured if self.end_day is None else is_measured & (self.days <= self.end_day)

    def is_blocked(self, metrics: Sequence[str] = ()) -> bool:
        """Whether the latest run refused to roll the experiment, or one of `metrics`."""
        return any(row.is_hold and row.metric in (None, *metrics) for row in self.declared.report)

    def sum_enrollments(self, column: str) -> Floats:
        """(days,): a column's sum over the whole arms."""
        columns = (self.history.get_column(arm.enrollment, column) for arm in self.arms)
        return sum(columns, np.zeros(len(self.days)))

    def list_shared_phases(self, variant: str) -> list[int]:
        """The phases in which both `variant` and the control enroll."""
        pair = {self.control, variant}
        return [phase for phase, shares in self.allocations.items() if pair <= shares.keys()]

    def find_rolled_days(self, parts: Sequence[str]) -> Bools:
        """(days,): whether every one of these series has the batch."""
        return self._find_days(parts, "is_present")

    def find_days_with_sums(self, parts: Sequence[str]) -> Bools:
        """(days,): whether the running sums of all these series are known as of the day."""
        return self._find_days(parts, "has_sums")

    def get_unit_counts(
        self, key: PopulationKey, metric: DeclaredMetric | None = None
    ) -> UnitCounts:
        """The units that `metric` counts. Without `metric`, the enrolled units."""
        window = metric.metric if metric is not None and metric.entry_offset_micros else None
        if (key, window) not in self._unit_counts:
            self._unit_counts[key, window] = self._read_unit_counts(key, window)
        return self._unit_counts[key, window]

    def _find_days(self, parts: Sequence[str], column: str) -> Bools:
        return reduce(and_, (self.history.get_batch_column(part, column) > 0 for part in parts))

    def _read_unit_counts(self, key: PopulationKey, window: str | None) -> UnitCounts:
        history = self.history
        population = history.get_population(key)
        records = population.windows.get(window) if window else population.enrollment
        return UnitCounts(records, history.get_column(records, "newcomers").cumsum())
