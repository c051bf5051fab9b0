"""Estimates with chosen figures, loaded beneath the real views of a warehouse that dbt built."""

import shutil
from collections import defaultdict
from datetime import date, datetime, timedelta

import duckdb
import pyarrow as pa

from unlinked.dashboard.source import RELATION_NAMES

START = date(2026, 3, 2)
METHODS = ("regression_adjusted", "cluster", "bootstrap", "ivw")
OK = {"status": "ok", "status_severity": "ok"}
WHOLE_ARM = {"segment_name": "all", "segment_value": "all"}
EXPORTED_NAMES = [name for names in RELATION_NAMES.values() for name in names]
DERIVED_NAMES = ["experiment_verdicts", "experiment_decisions", "experiment_summaries"]
INPUT_NAMES = [
    *(name for name in EXPORTED_NAMES if name not in DERIVED_NAMES),
    "unlinked_experiments",
    "unlinked_variants",
    "unlinked_metrics",
    "unlinked_run_report",
    "unlinked_acknowledgements",
    "unlinked_enrolments",
    "unlinked_batches",
    "unlinked_source_counts",
]


def generate_estimate(control_mean, lift, half_width):
    """The decision interval for lift is `lift` ± `half_width`. The others are narrower."""
    row = {
        "control_mean": control_mean,
        "treatment_mean": control_mean * (1 + lift),
        "effect": control_mean * lift,
        "lift": lift,
        "std_error": control_mean * half_width / 3.2,
        "p_value": 0.04,
        "chance_to_win": 0.7,
        "expected_loss": control_mean * half_width / 30,
        "minimum_detectable_lift": half_width,
        "privacy_cost": 0.04,
    }
    for prefix, scale in (("decision_", 1), ("sequential_", 0.9), ("", 0.6)):
        for limit, sign in (("lower", -1), ("upper", 1)):
            row[f"{prefix}lift_ci_{limit}"] = lift + sign * scale * half_width
            row[f"{prefix}ci_{limit}"] = control_mean * (lift + sign * scale * half_width)
    return row


class Export:
    def __init__(self):
        self.tables = defaultdict(list)

    def add(self, table, **row):
        self.tables[table].append(row)

    def add_experiment(
        self, experiment_id, variants=("b",), checks=(), day_count=14, daily_units=1000, **columns
    ):
        """`checks` are (name, status, message). 30,000 units enroll in all."""
        self.day_count, self.metrics = day_count, set()
        self.keys = {
            "experiment_id": experiment_id,
            "control_variant": "control",
            "starts_on": START,
            "measured_from": START,
            "as_of_date": START + timedelta(day_count - 1),
            "min_days": 7,
            "target_lift": 0.02,
            **columns,
        }
        self.add("unlinked_experiments", **self.keys)
        for variant in ("control", *variants):
            arm = {"experiment_id": experiment_id, "variant": variant, "phase": 0}
            self.add("unlinked_variants", **arm, is_control=variant == "control", allocation=0.5)
            for day in range(day_count):
                count = daily_units if day else 30_000 - daily_units * (day_count - 1)
                batch = {**arm, "batch_date": self.keys["starts_on"] + timedelta(day)}
                self.add("unlinked_enrolments", **batch, **WHOLE_ARM, newcomers=count // 2)
                self.add("unlinked_batches", **batch)
                self.add("unlinked_source_counts", loaded_date=batch["batch_date"])
        for name, status, message in [("key", "pass", "The key is in the ring."), *checks]:
            self.add(
                "experiment_health", **self.keys, check_name=name, status=status, message=message
            )

    def add_to_experiment(self, table, **row):
        self.add(table, experiment_id=self.keys["experiment_id"], **row)

    def declare_metric(self, metric, **columns):
        if metric not in self.metrics:
            self.metrics.add(metric)
            defaults = {"metric_role": "secondary", "aggregation": "sum", "is_hidden": False}
            self.add("unlinked_metrics", **self.keys | defaults | columns, metric=metric)

    def add_metric(self, metric, lift, half_width, /, control_mean=80.0, days=None, **columns):
        """Adds to the latest experiment. `days` maps a day's index to columns that it overrides."""
        self.declare_metric(metric, **columns)
        row = self.latest_result = {
            **self.keys,
            **OK,
            "metric": metric,
            "variant": "b",
            **WHOLE_ARM,
            "method": METHODS[0],
            "is_primary": True,
            "metric_role": "secondary",
            "desired_change": "increase",
            "aggregation": "sum",
            "control_units": 15022,
            "treatment_units": 14978,
            "alpha": 0.05,
            "units_needed": 39_000,
            **generate_estimate(control_mean, lift, half_width),
            **columns,
        }
        self.add("experiment_results", **row)
        for i, method in enumerate(METHODS[1:], 1):
            estimate = generate_estimate(control_mean, lift - i * half_width / 4, half_width)
            self.add(
                "experiment_results", **row | estimate | {"method": method, "is_primary": False}
            )
        for day in range(self.day_count - 1):
            width = half_width * (self.day_count / (day + 1)) ** 0.5
            estimate = generate_estimate(control_mean, lift + width * (day * 7 % 5 - 2) / 17, width)
            overrides = {"as_of_date": START + timedelta(day), **(days or {}).get(day, {})}
            self.add("experiment_results_daily", **row | estimate | overrides)
        self.add("experiment_results_daily", **row)
        self.add("metric_moments", **row, units=14978, unit_mean=control_mean, unit_variance=9.0)

    def add_segments(self, lifts, is_significant=False, **columns):
        """Splits the latest metric by platform. `lifts` maps a value to its lift and arm size."""
        row = self.latest_result | {"segment_name": "platform"} | columns
        for value, (lift, unit_count) in lifts.items():
            sizes = {"control_units": unit_count, "treatment_units": unit_count + 1}
            estimate = generate_estimate(row["control_mean"], lift, 3 / unit_count**0.5)
            self.add("experiment_results", **row | estimate | sizes | {"segment_value": value})
        test = {
            "is_significant": is_significant,
            "p_value_adjusted": 0.002 if is_significant else 1,
        }
        self.add("experiment_segment_tests", **row | test)

    def add_phases(self, second_start: datetime):
        for phase, starts_at, allocation in ((0, None, 0.1), (1, second_start, 0.5)):
            for variant, share in (("control", 1 - allocation), ("b", allocation)):
                self.add(
                    "experiment_phases",
                    **self.keys,
                    phase=phase,
                    phase_starts_at=starts_at,
                    variant=variant,
                    allocation=share,
                )

    def load(self, database):
        """Replaces the relations that the verdicts, decisions and summaries are computed from."""
        with duckdb.connect(database) as connection:
            tables = connection.sql("select table_name, table_type from information_schema.tables")
            types = dict(tables.fetchall())
            schemas = {
                name: connection.sql(f"from {name} limit 0").to_arrow_table().schema
                for name in INPUT_NAMES
                if name in types
            }
            for name, schema in schemas.items():
                connection.register("rows", pa.Table.from_pylist(self.tables[name], schema))
                connection.execute(f"drop {types[name].removeprefix('BASE ')} {name}")
                connection.execute(f"create table {name} as from rows")
        return database

    def write(self, template_database, directory):
        """Writes the Parquet export of a copy of `template_database`."""
        directory.mkdir(parents=True, exist_ok=True)
        database = self.load(shutil.copy(template_database, directory.parent))
        with duckdb.connect(database) as connection:
            for name in EXPORTED_NAMES:
                connection.table(name).write_parquet(str(directory / f"{name}.parquet"))
        return directory
