"""Reads what the user declared, and what the latest run reported, for each experiment."""

from dataclasses import dataclass, field, fields
from datetime import date
from typing import Any

from duckdb import DuckDBPyRelation

from unlinked.experiments.domain.definitions import DesiredChange, MetricRole
from unlinked.experiments.readers.inputs import Inputs
from unlinked.relations import read_rows
from unlinked.version import require_version


@dataclass(frozen=True, slots=True)
class DeclaredVariant:
    """A row of `unlinked_variants`: one arm in one phase."""

    variant: str
    phase: int
    is_control: bool
    allocation: float
    validation_error: str | None


@dataclass(frozen=True, slots=True)
class DeclaredMetric:
    """A row of `unlinked_metrics`: one stored series."""

    metric: str
    metric_spec_id: str
    definition_id: str
    """The same for metrics that differ only in the caps that their percentiles gave."""
    is_hidden: bool
    denominator: str | None
    event_names: list[str]
    aggregation: str
    event_filter: str | None
    quantile_level: float | None
    cap_value: float | None
    entry_offset_micros: int | None
    window_start_micros: int | None
    window_end_micros: int | None
    metric_role: MetricRole
    desired_change: DesiredChange
    non_inferiority_margin: float | None
    display_unit: str | None
    design: str | None
    p_sensitive: str | None
    p_forced_yes: str | None
    p_innocuous: str | None
    innocuous_is_secret: str | None
    validation_error: str | None

    @property
    def parts(self) -> tuple[str, ...]:
        """The stored series that it is made of: itself, then any denominator."""
        return (self.metric,) if self.denominator is None else (self.metric, self.denominator)

    @property
    def has_window(self) -> bool:
        """Whether it has records of the period `window`."""
        return self.entry_offset_micros is not None or self.window_end_micros is not None


@dataclass(frozen=True, slots=True)
class ReportRow:
    """A row of `unlinked_run_report`: a blocking error, or a notice."""

    check_name: str
    metric: str | None
    is_hold: bool
    from_date: date | None
    value: float | None
    message: str


@dataclass(frozen=True, slots=True)
class Acknowledgement:
    """A row of `unlinked_acknowledgements`. A null `metric` stands for every metric."""

    check_name: str
    metric: str | None
    batch_date: date
    covered_from: date
    covered_through: date
    note: str | None


@dataclass(frozen=True, slots=True)
class DeclaredExperiment:
    """A row of `unlinked_experiments`, with its rows in the other small relations."""

    experiment_id: str
    starts_on: date | None
    ends_on: date | None
    enrollment_ends_on: date | None
    unit_id_column: str | None
    min_days: int | None
    baseline_experiment_id: str | None
    expected_daily_units: float | None
    alpha: float
    target_lift: float
    validation_error: str | None
    package_version: str
    variants: list[DeclaredVariant] = field(default_factory=list)
    metrics: list[DeclaredMetric] = field(default_factory=list)
    report: list[ReportRow] = field(default_factory=list)
    acknowledgements: list[Acknowledgement] = field(default_factory=list)

    @property
    def is_readable(self) -> bool:
        """Whether the arms and the control are unambiguous."""
        errors = [self.validation_error, *(row.validation_error for row in self.variants)]
        return bool(self.variants) and not any(errors)

    def list_validation_errors(self) -> list[str]:
        errors = [
            self.validation_error,
            *(row.validation_error for row in self.variants),
            *(row.validation_error for row in self.metrics),
        ]
        return list(dict.fromkeys(filter(None, errors)))


def read_declarations(inputs: Inputs) -> list[DeclaredExperiment]:
    """Every declared experiment. The order of all rows is fixed, so that they can be hashed."""
    # Another version's tables may lack the columns that are read below.
    for row in read_rows(inputs.experiments.select("package_version").distinct()):
        require_version(row["package_version"])
    experiments = {
        experiment_id: experiment
        for experiment_id, experiment in _read_records(inputs.experiments, DeclaredExperiment)
    }
    for attribute, relation, record_type in [
        ("variants", inputs.variants, DeclaredVariant),
        ("metrics", inputs.metrics, DeclaredMetric),
        ("report", inputs.run_report, ReportRow),
        ("acknowledgements", inputs.acknowledgements, Acknowledgement),
    ]:
        record: object
        for experiment_id, record in _read_records(relation, record_type):
            for owner_id in experiments if experiment_id is None else [experiment_id]:
                if owner_id in experiments:
                    getattr(experiments[owner_id], attribute).append(record)
    return list(experiments.values())


def _read_records[T](relation: DuckDBPyRelation, record_type: type[T]) -> list[tuple[Any, T]]:
    """Each row's experiment_id, and the columns that `record_type` has no default for."""
    names = [spec.name for spec in fields(record_type) if spec.default_factory is not list]  # type: ignore[arg-type]
    rows = relation.select(", ".join(["experiment_id as owner_id", *names])).order("all").fetchall()
    return [(row[0], record_type(*row[1:])) for row in rows]
