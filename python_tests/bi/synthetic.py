"""Result tables with chosen figures, written as an export without running dbt."""

from collections import defaultdict
from datetime import date, datetime, timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import yaml
from support.project import CHECKOUT

from unlinked.dashboard.source import RELATION_NAMES

START = date(2026, 3, 2)
METHODS = ("regression_adjusted", "cluster", "bootstrap", "ivw")
ARROW_TYPES = {
    "varchar": pa.string(),
    "string": pa.string(),
    "int": pa.int32(),
    "double": pa.float64(),
    "bigint": pa.int64(),
    "integer": pa.int32(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
}
OK = {"status": "ok", "status_severity": "ok"}


def load_schemas():
    """The exported relations' columns, from the dbt contracts."""
    names = {name for names in RELATION_NAMES.values() for name in names}
    return {
        model["name"]: pa.schema(
            (column["name"], ARROW_TYPES[column["data_type"]]) for column in model["columns"]
        )
        for path in (CHECKOUT / "models").rglob("*.yml")
        for model in yaml.safe_load(path.read_text()).get("models", [])
        if model["name"] in names
    }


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

    def add_experiment(self, experiment_id, decisions=None, checks=(), day_count=14, **columns):
        """`decisions` maps a variant to its decision. `checks` are (name, status, message)."""
        self.day_count = day_count
        self.keys = {
            "experiment_id": experiment_id,
            "control_variant": "control",
            "starts_on": START,
            "measured_from": START,
            "as_of_date": START + timedelta(day_count - 1),
            **columns,
        }
        for variant, decision in (decisions or {}).items():
            self.add(
                "experiment_decisions",
                **self.keys,
                variant=variant,
                decision=decision,
                decision_reason=f"The reason to {decision} {variant}.",
                estimated_days_remaining=9 if decision == "continue" else None,
            )
        for name, status, message in [("key", "pass", "The key is in the ring."), *checks]:
            self.add(
                "experiment_health", **self.keys, check_name=name, status=status, message=message
            )

    def add_metric(self, metric, lift, half_width, control_mean=80.0, days=None, **columns):
        """Adds to the latest experiment. `days` maps a day's index to columns that it overrides."""
        row = self.latest_result = {
            **self.keys,
            **OK,
            "metric": metric,
            "variant": "b",
            "segment_name": "all",
            "segment_value": "all",
            "method": METHODS[0],
            "is_primary": True,
            "metric_role": "secondary",
            "desired_change": "increase",
            "aggregation": "sum",
            "control_units": 15022,
            "treatment_units": 14978,
            "alpha": 0.05,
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

    def write(self, directory):
        directory.mkdir(parents=True, exist_ok=True)
        for name, schema in load_schemas().items():
            table = pa.Table.from_pylist(self.tables[name], schema)
            pq.write_table(table, directory / f"{name}.parquet")
        return directory
