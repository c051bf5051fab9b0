"""What the user declared, as far as the estimates depend on it."""

from dataclasses import dataclass
from datetime import date
from typing import Literal, NamedTuple

type MetricRole = Literal["goal", "guardrail", "secondary"]
type DesiredChange = Literal["increase", "decrease"]


class Segment(NamedTuple):
    name: str
    value: str


WHOLE_EXPERIMENT = Segment("all", "all")


class PopulationKey(NamedTuple):
    """An arm in one phase, or a segment value within it."""

    variant: str
    phase: int
    segment: Segment = WHOLE_EXPERIMENT


@dataclass(frozen=True, slots=True)
class ExperimentDefinition:
    experiment_id: str
    control_variant: str
    starts_on: date
    ends_on: date | None = None
    earlier_ends_on: tuple[date | None, ...] = ()
    """The values of `ends_on` under which batches were stored, oldest first, without consecutive
    repeats. The first is the plan by which alpha is spent. Empty means the current `ends_on`."""
    treatment_count: int = 1
    """The declared variants other than the control."""
    goal_count: int = 0
    alpha: float = 0.05
    target_lift: float = 0.02
    min_group_size: int = 10
    pre_period_days: int = 14


@dataclass(frozen=True, slots=True)
class RandomizedDesign:
    """P(answer is yes) = `offset` + `slope` * P(truth is yes)."""

    offset: float
    slope: float
    epsilon: float


@dataclass(frozen=True, slots=True)
class MetricDefinition:
    name: str
    aggregation: str = "sum"
    denominator: str | None = None
    quantile_level: float | None = None
    cap_value: float | None = None
    role: MetricRole = "secondary"
    desired_change: DesiredChange = "increase"
    non_inferiority_margin: float | None = None
    display_unit: str | None = None
    design: RandomizedDesign | None = None

    @property
    def is_per_unit(self) -> bool:
        """Whether an arm's value is a mean over its units."""
        return self.denominator is None and not self.aggregation.startswith("event_")

    @property
    def is_binary(self) -> bool:
        """Whether each unit's value is 0 or 1, so that the total determines the variance."""
        return self.aggregation == "conversion" and self.denominator is None
