"""Phases, caveats and decisions through the real models: many experiments in one project."""

from itertools import count

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support.project import NOISELESS_RHO, Project

STARTS_ON = pd.Timestamp("2026-03-02")
DAY_COUNT = 10
HALVES = {"a": 0.5, "b": 0.5}


def get_date(day_index):
    return (STARTS_ON + pd.Timedelta(days=day_index)).date()


class Dataset:
    """Each experiment has its own units. A unit buys on about half of the days after it enrolls."""

    def __init__(self):
        self.rng, self.unit_ids = np.random.default_rng(0), count(step=100_000)
        self.rows = {role: [] for role in ("experiments", "variants", "assignments", "events")}

    def add_experiment(self, experiment_id, phases, daily_units=400, lifts=None, **columns):
        """`phases` maps each phase's first day to its allocations."""
        self.declare(experiment_id, phases, **columns)
        days = np.arange(DAY_COUNT).repeat(daily_units)
        variants = np.empty(len(days), object)
        for first_day, shares in phases.items():
            is_later = days >= first_day
            variants[is_later] = self.rng.choice(list(shares), is_later.sum(), p=[*shares.values()])
        units = self.assign(experiment_id, variants, days)
        self.add_purchases(units, lifts or {})
        return units

    def declare(self, experiment_id, phases, **columns):
        row = {"experiment_id": experiment_id, "starts_on": get_date(0), "pre_period_days": 0}
        self.rows["experiments"].append(pd.DataFrame([row | columns]))
        self.rows["variants"] += [
            pd.DataFrame(
                {
                    "experiment_id": experiment_id,
                    "variant": list(shares),
                    "is_control": [variant == "a" for variant in shares],
                    "allocation": list(shares.values()),
                    "phase_starts_at": str(get_date(first_day)) if first_day else None,
                }
            )
            for first_day, shares in phases.items()
        ]

    def assign(self, experiment_id, variants, days, country="us"):
        units = pd.DataFrame(
            {
                "experiment_id": experiment_id,
                "unit_id": next(self.unit_ids) + np.arange(len(variants)),
                "variant": variants,
                "assigned_at": STARTS_ON + pd.to_timedelta(days + np.zeros(len(variants)), "D"),
                "country": country,
            }
        )
        self.rows["assignments"].append(units)
        return units

    def add_purchases(self, units, lifts, days=range(DAY_COUNT), levels=1):
        for day_index in days:
            occurred_at = STARTS_ON + pd.Timedelta(days=day_index)
            values = levels * self.rng.gamma(4, 5, len(units))
            values *= 1 + units.variant.map(lifts).fillna(0).to_numpy(float)
            is_active = (units.assigned_at <= occurred_at) | (day_index < 0)
            is_active &= self.rng.random(len(units)) < 0.5
            self.add_events(units.unit_id[is_active], values[is_active], occurred_at)

    def add_events(self, unit_ids, values, day_start):
        seconds = pd.to_timedelta(self.rng.integers(0, 86_400, len(unit_ids)), "s")
        events = {
            "unit_id": np.asarray(unit_ids),
            "value": values,
            "occurred_at": day_start + seconds,
        }
        self.rows["events"].append(pd.DataFrame(events))

    def get_frames(self):
        frames = {role: pd.concat(rows, ignore_index=True) for role, rows in self.rows.items()}
        frames["assignments"]["loaded_at"] = frames["assignments"].assigned_at
        frames["events"] = frames["events"].assign(
            event_name="buy", loaded_at=lambda events: events.occurred_at
        )
        frames["metrics"] = pd.DataFrame(
            [
                {"metric": "revenue", "aggregation": "sum"},
                {"metric": "orders", "aggregation": "count", "non_inferiority_margin": "20%"},
                {"metric": "cost", "aggregation": "sum", "desired_change": "decrease"},
            ]
        ).assign(event_name="buy")
        return frames


def generate_frames():
    data, thirds = Dataset(), dict.fromkeys("abc", 1 / 3)
    goal = {"goal_metrics": "revenue"}
    data.add_experiment("ramp", {0: {"a": 0.9, "b": 0.1}, 5: HALVES})
    data.add_experiment("added_arm", {0: HALVES, 5: thirds})
    data.add_experiment("dark_start", {0: {"a": 1}, 3: thirds, 7: HALVES})
    data.add_experiment("ship", {0: HALVES}, lifts={"b": 0.3}, guardrail_metrics="orders", **goal)
    data.add_experiment("rollback", {0: HALVES}, lifts={"b": 0.3}, guardrail_metrics="cost", **goal)
    data.add_experiment("futile", {0: HALVES}, target_lift="50%", **goal)
    data.add_experiment("planned", {0: HALVES}, ends_on=get_date(9), **goal)
    data.add_experiment("extended", {0: HALVES}, ends_on=get_date(4), **goal)

    data.declare("empty_arm", {0: thirds}, **goal)
    data.add_purchases(data.assign("empty_arm", data.rng.choice(["a", "b"], 1_000), 0), {})

    data.declare("rare", {0: {"a": 0.95, "b": 0.05}})
    units = data.assign("rare", np.repeat(["a", "b"], [19_000, 1_000]), 0)
    data.add_events(units.unit_id[:19], 1.0, STARTS_ON)

    data.declare("unbalanced", {0: HALVES}, pre_period_days=3)
    units = data.assign("unbalanced", np.tile(["a", "b"], 2_000), 0)
    levels = data.rng.gamma(2, 1, 4_000) * np.tile([1, 1.25], 2_000)
    data.add_purchases(units, {}, range(-3, DAY_COUNT), levels)

    # New Zealand has too few units to open before the last day. No unit's country is null.
    data.declare("segments", {0: HALVES}, segment_by="country")
    data.add_purchases(data.assign("segments", np.tile(["a", "b"], 500), 0), {})
    days = np.repeat(np.arange(DAY_COUNT), [2] * 9 + [48])
    data.add_purchases(data.assign("segments", np.tile(["a", "b"], 33), days, "nz"), {})
    data.declare("two_values", {0: HALVES}, segment_by="country")
    countries = np.repeat(["us", "uk"], 1_000)
    units = data.assign("two_values", np.tile(["a", "b"], 1_000), 0, countries)
    data.add_purchases(units[:1_000], {})
    data.add_purchases(units[1_000:], {"b": 0.5})
    return data.get_frames()


@pytest.fixture(scope="module")
def frames():
    return generate_frames()


@pytest.fixture(scope="module")
def project(tmp_path_factory, frames):
    project = Project(tmp_path_factory.mktemp("inference"))
    project.privacy_rho = NOISELESS_RHO
    project.load(**frames)
    project.dbt("run", through=get_date(4))
    experiments = frames["experiments"].copy()
    experiments.loc[experiments.experiment_id == "extended", "ends_on"] = get_date(9)
    project.load(experiments=experiments)
    project.dbt("run", through=get_date(9))
    return project


@pytest.fixture(scope="module")
def get_rows(project):
    """A comparison's rows by method, and under `primary` the one to report."""
    results = project.frame("from experiment_results")

    def get_rows(experiment_id, variant="b", metric="revenue", segment_value="all"):
        keys = results[["experiment_id", "variant", "metric", "segment_value"]]
        rows = results[(keys == [experiment_id, variant, metric, segment_value]).all(axis=1)]
        labelled = [rows, rows[rows.is_primary].assign(label="primary")]
        return pd.concat(labelled).pipe(
            lambda all_rows: all_rows.set_index(all_rows.label.fillna(all_rows.method))
        )

    return get_rows


@pytest.mark.parametrize(
    ("experiment_id", "variant", "phase_bounds"),
    [
        ("ramp", "b", [0, 5, 10]),
        ("added_arm", "b", [0, 5, 10]),
        ("added_arm", "c", [5, 10]),
        ("dark_start", "b", [3, 7, 10]),
        ("dark_start", "c", [3, 7]),
    ],
)
def test_arms_are_compared_within_their_shared_phases(
    frames, get_rows, experiment_id, variant, phase_bounds
):
    units = frames["assignments"].query("experiment_id == @experiment_id")
    units = units.assign(
        total=units.unit_id.map(frames["events"].groupby("unit_id").value.sum()).fillna(0),
        phase=pd.cut((units.assigned_at - STARTS_ON).dt.days, phase_bounds, right=False),
    )
    arms = units.groupby(["variant", "phase"], observed=True).total.agg(["mean", "size"])
    control, treatment = arms.loc["a"], arms.loc[variant]
    weights = 1 / (1 / control["size"] + 1 / treatment["size"])
    rows = get_rows(experiment_id, variant)
    expected = np.average(treatment["mean"] - control["mean"], weights=weights)
    assert rows.effect["cluster"] == pytest.approx(expected)
    assert rows.control_units["cluster"] == control["size"].sum()
    assert rows.status["primary"] == "ok" and rows.p_value["primary"] > 0.01


def test_experiment_phases_lists_the_declared_splits(project):
    rows = project.sql(
        "from experiment_phases where experiment_id = 'added_arm' and variant = 'c' order by phase"
    )
    assert [(row["phase_starts_at"], row["allocation"]) for row in rows] == [
        (None, 0),
        (pd.Timestamp(get_date(5)), pytest.approx(1 / 3)),
    ]


def test_19_orders_in_19_000_against_0_in_1_000_are_no_finding(get_rows):
    rows = get_rows("rare", metric="orders")
    assert (rows.p_value > 0.2).all() and (rows.lift_ci_upper > 0).all()


def test_an_empty_arm_flags_the_other_pair(get_rows):
    row = get_rows("empty_arm").loc["primary"]
    assert "sample_ratio" in row.status_codes and row.status_severity == "error"


def test_a_failed_balance_check_keeps_adjustment_primary(get_rows):
    rows = get_rows("unbalanced")
    row = rows.loc["primary"]
    assert row.method == "regression_adjusted" and "covariate_balance" in row.status_codes
    assert abs(row.effect) < abs(rows.effect["cluster"])


def test_a_segment_value_that_opened_late_gives_its_share(get_rows):
    row = get_rows("segments", segment_value="nz").loc["primary"]
    assert row.control_units + row.treatment_units == 48
    assert "partial_segment" in row.status_codes and "73%" in row.status


def test_other_has_no_estimate_while_it_has_no_units(get_rows):
    rows = get_rows("two_values", segment_value="other")
    assert (rows.control_units == 0).all() and rows.effect.isna().all()


def test_the_segment_test_finds_the_metric_whose_effect_differs(project, get_rows):
    rows = project.frame("from experiment_segment_tests where experiment_id = 'two_values'")
    assert set(rows[rows.is_significant & (rows.p_value < 0.001)].metric) == {"revenue", "cost"}
    assert (rows.segment_count == 2).all() and (rows.status == "ok").all()
    assert get_rows("two_values", segment_value="uk").status["primary"] == "ok"


def test_only_the_first_plans_last_day_gets_most_of_alpha(get_rows):
    multipliers = {}
    for experiment_id in ("planned", "extended"):
        row = get_rows(experiment_id).loc["primary"]
        score = (row.sequential_ci_upper - row.effect) / row.std_error
        multipliers[experiment_id] = stats.norm.isf(stats.t.sf(score, row.degrees_of_freedom))
    assert multipliers["planned"] <= 2.2 and multipliers["extended"] > 3


def test_each_experiment_gets_its_decision(project):
    rows = project.frame("from experiment_decisions where variant = 'b'").set_index("experiment_id")
    expected = {
        "ramp": "no_goal_metric",
        "empty_arm": "unhealthy",
        "rollback": "rollback",
        "ship": "ship",
        "futile": "futile",
        "planned": "inconclusive",
    }
    assert rows.decision[list(expected)].to_dict() == expected
    assert rows.decision_reason["rollback"].startswith("Roll it back: cost is worse (+")
    assert "the planned split" in rows.decision_reason["empty_arm"]
    assert rows.decision_reason.notna().all()
