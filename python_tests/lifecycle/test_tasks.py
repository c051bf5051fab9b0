"""The blocks of docs/tasks.md, run in order. Day 1 is the starts_on of `checkout`."""

import io
import re
import shlex
from contextlib import chdir

import numpy as np
import pandas as pd
import pytest
import yaml
from retention.routine import Routine, get_date, get_day_numbers, get_time
from support import oracle
from support.project import CHECKOUT

from unlinked.dashboard.__main__ import main as write_dashboard

PAGE = (CHECKOUT / "docs/tasks.md").read_text(encoding="utf-8")
INTRODUCTION, *PARTS = re.split(r"^## (.*)\n", PAGE, flags=re.M)
SECTIONS = dict(zip(PARTS[::2], PARTS[1::2], strict=True))
KEY_COLUMNS = {
    "variants": ["experiment_id", "variant", "phase_starts_at"],
    "metrics": ["metric"],
    "experiments": ["experiment_id"],
}
FIRST_DAY, CHANGE_DAY, RAMP_DAY, END_DAY, CLOSED_DAY = -6, 10, 11, 14, 22
# The first day that the page's 7-day policy leaves in the source on CHANGE_DAY.
FIRST_KEPT_DAY = CHANGE_DAY - 6
DAILY_UNITS = 100


def read_blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.S)


def merge_definitions(dataset, heading):
    """Returns the definitions after an upsert of the csv rows under `heading`, by KEY_COLUMNS."""
    frames = {role: dataset.get(role, pd.DataFrame()) for role in KEY_COLUMNS}
    for block in read_blocks(SECTIONS[heading], "csv"):
        rows = pd.read_csv(io.StringIO(block), dtype=str)
        role = next(role for role in KEY_COLUMNS if {*KEY_COLUMNS[role][:2]} <= {*rows})
        rows = pd.concat([frames[role], rows])
        key = [name for name in KEY_COLUMNS[role] if name in rows]
        frames[role] = rows.groupby(key, dropna=False, as_index=False).last()
    return frames


def run_commands(routine, heading):
    (script,) = read_blocks(SECTIONS[heading], "sh")
    for line in script.splitlines():
        match shlex.split(line):
            case ["dbt", *arguments]:
                routine.dbt(*arguments)
            case ["python", "-m", "unlinked.dashboard", *arguments]:
                with chdir(routine.project.directory):
                    write_dashboard(arguments)
            case _:
                raise ValueError(f"unsupported command in section {heading!r}: {line}")


def run_query(routine, heading):
    (query,) = read_blocks(SECTIONS[heading], "sql")
    return routine.project.frame(query)


def generate_raw_inputs():
    """DAILY_UNITS units enroll each day, in the page's allocations. Variant `new` spends more."""
    rng = np.random.default_rng(0)
    first_days = np.repeat(np.arange(FIRST_DAY, END_DAY + 1), DAILY_UNITS)
    indexes = np.arange(len(first_days))
    is_treated = (first_days >= 1) & (indexes % np.where(first_days < RAMP_DAY, 5, 2) == 0)
    units = pd.DataFrame(
        {
            "unit_id": [f"unit-{index}" for index in indexes],
            "assigned_at": [get_time(day) for day in first_days],
            "device": rng.choice(["phone", "desk"], len(indexes)),
            "lands_on": first_days,
        }
    )
    variants = {
        "baseline": ("everyone", first_days < 1),
        "checkout": (np.where(is_treated, "new", "old"), first_days >= 1),
        "holdout": (np.where(indexes % 20 < 2, "held_out", "launched"), first_days >= RAMP_DAY),
    }
    assignments = pd.concat(
        units.assign(experiment_id=name, variant=variant, loaded_at=units.assigned_at)[is_enrolled]
        for name, (variant, is_enrolled) in variants.items()
    )
    # A row for each unit, day and event name, with probability 0.6.
    all_days = np.tile(np.arange(FIRST_DAY, CLOSED_DAY + 1), 2)
    is_active = rng.random((len(indexes), len(all_days))) < 0.6
    owners, columns = np.nonzero(is_active & (all_days >= first_days[:, None]))
    days = all_days[columns]
    times = get_time(0) + pd.to_timedelta(days * 86400 + rng.integers(0, 86400, len(days)), "s")
    events = pd.DataFrame(
        {
            "unit_id": units.unit_id.to_numpy()[owners],
            "event_name": np.where(columns < len(all_days) // 2, "purchase", "add_to_cart"),
            "value": rng.integers(5, 15, len(days)) + 5.0 * is_treated[owners],
            "platform": rng.choice(["web", "test"], len(days), p=[0.9, 0.1]),
            "occurred_at": times,
            "loaded_at": times,
            "lands_on": days,
        }
    )
    return {"assignments": assignments.reset_index(drop=True), "events": events}


def compute_unit_values(routine, metric, experiment="checkout", first_day=FIRST_DAY):
    """The oracle's units through `routine.day`, over the events loaded from `first_day`."""
    events = routine.dataset["events"]
    dataset = routine.dataset | {"events": events[get_day_numbers(events.loaded_at) >= first_day]}
    return oracle.compute_unit_values(dataset, metric, get_date(routine.day), experiment)


def compute_effect(units, control="old", treatment="new"):
    arms = units.groupby(["phase", "variant"]).total.agg(["mean", "size"]).unstack()
    weights = 1 / (1 / arms["size"]).sum(axis=1)
    effect = np.average(arms["mean"][treatment] - arms["mean"][control], weights=weights)
    return pytest.approx(effect, rel=1e-9)


def check_plan(routine):
    routine.finish(0, "experiment_plans")
    plan = run_query(routine, "Plan a test")
    assert plan.duration_days.tolist() == list(range(7, 57, 7))
    assert plan.units.tolist() == (DAILY_UNITS * plan.duration_days).tolist()
    baseline_mean = compute_unit_values(routine, "revenue", "baseline").total.mean()
    assert (plan.baseline_mean[0], plan.status[0]) == (pytest.approx(baseline_mean), "ok")
    assert plan.power.is_monotonic_increasing and 0 < plan.power[0] < plan.power[7] <= 1


def check_added_metric_and_segment(routine):
    units = compute_unit_values(routine, "carts", first_day=FIRST_KEPT_DAY)
    result = routine.get_result("checkout", "carts")
    assert (result["effect"], result["status_codes"]) == (compute_effect(units), "days_left_out")
    assert result["measured_from"] == get_date(FIRST_KEPT_DAY)
    totals = routine.project.frame(
        "from metric_moments where metric = 'carts' and segment_name = 'device' and units > 0"
    ).set_index(["variant", "segment_value"])
    expected = units.groupby(["variant", "device"]).total.sum()
    assert totals.total.to_dict() == pytest.approx(expected.to_dict())


def check_fixed_definition(routine, stored_metrics):
    dataset = routine.dataset | {"metrics": stored_metrics}
    stored_units = oracle.compute_unit_values(dataset, "revenue", get_date(routine.day), "checkout")
    result = routine.get_result("checkout")
    assert result["effect"] == compute_effect(stored_units)
    assert result["status_codes"] == "stored_definition"

    run_commands(routine, "Fix a definition")
    result = routine.get_result("checkout")
    assert (result["measured_from"], result["status_codes"]) == (
        get_date(FIRST_KEPT_DAY),
        "days_left_out",
    )
    units = compute_unit_values(routine, "revenue", first_day=FIRST_KEPT_DAY)
    assert result["effect"] == compute_effect(units)


def check_ramp_and_holdout(routine):
    for heading in ("Ramp up", "Run a long holdout"):
        routine.declare(**merge_definitions(routine.dataset, heading))
    routine.finish(CLOSED_DAY, "package:unlinked")
    routine.purge()
    assert routine.list_source_days("purchase") == list(range(CLOSED_DAY - 5, CLOSED_DAY + 1))
    units = compute_unit_values(routine, "revenue", first_day=FIRST_KEPT_DAY)
    result = routine.get_result("checkout")
    assert set(units.phase) == {0, 1}
    assert (result["effect"], result["status_codes"]) == (compute_effect(units), "days_left_out")
    units, result = (
        compute_unit_values(routine, "revenue", "holdout"),
        routine.get_result("holdout"),
    )
    assert result["effect"] == compute_effect(units, "held_out", "launched")
    assert result["status"] == "ok"


def check_write_up(routine):
    (decision,) = run_query(routine, "End and write up").itertuples()
    assert (decision.variant, decision.decision) == ("new", "ship")
    run_commands(routine, "End and write up")
    assert "checkout" in (routine.project.directory / "checkout.html").read_text(encoding="utf-8")
    assert routine.project.sql(
        "select experiment_id, count(*) as n from raw.assignments group by 1"
    ) == [{"experiment_id": "holdout", "n": DAILY_UNITS * (END_DAY - RAMP_DAY + 1)}]


def test_the_recipes_take_an_experiment_from_its_plan_to_its_report(module_project):
    (setting,) = map(yaml.safe_load, read_blocks(INTRODUCTION, "yaml"))
    dataset = generate_raw_inputs() | merge_definitions({}, "Plan a test")
    policy = setting["unlinked_event_retention_days"]
    routine = Routine(module_project, dataset, event_retention_days=policy)
    routine.day = FIRST_DAY - 1
    check_plan(routine)

    routine.run_days(CHANGE_DAY - 1)
    routine.operate("backup", path="backups")
    assert routine.list_source_days("purchase") == list(range(FIRST_KEPT_DAY, CHANGE_DAY))
    stored_metrics = routine.dataset["metrics"]
    for heading in ("Add a metric or a breakdown", "Fix a definition"):
        routine.declare(**merge_definitions(routine.dataset, heading))
    routine.finish(CHANGE_DAY, "metric_moments")
    check_added_metric_and_segment(routine)
    check_fixed_definition(routine, stored_metrics)

    check_ramp_and_holdout(routine)
    check_write_up(routine)
