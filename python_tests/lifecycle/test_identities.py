"""Logins and percentile caps under daily purges. Each experiment has its own ids and events."""

import numpy as np
import pandas as pd
import pytest
from retention.routine import Routine, concat_datasets, generate_dataset, get_date, get_time
from support import oracle

DAY_COUNT = 5
# The days that each experiment's events are kept, and those by which its links are late.
LOGINS = {"kept": (3, 1), "purged": (1, 1), "backdated": (9, 2), "enrolled": (3, 0)}
CAPS = {
    "first_day": {"cap": "95%"},
    "too_high": {"cap": "p99.9"},
    "total": {"unit_total_cap": "p90"},
}


def generate_experiment(name):
    dataset = generate_dataset(name, DAY_COUNT)
    for role in ("assignments", "events"):
        dataset[role]["unit_id"] = name + dataset[role].unit_id
    return dataset


def generate_logins(name, delay_days):
    """Sixty control devices order under their account's id on day 2."""
    dataset = generate_experiment(name)
    events, assignments = dataset["events"], dataset["assignments"].query("lands_on == 1")
    devices = assignments.query("variant == 'a'").unit_id.head(60)
    links = pd.DataFrame({"alias_id": "account-" + devices, "unit_id": devices})
    if name == "enrolled":
        links["alias_id"] = assignments.query("variant == 'b'").unit_id.head(60).to_numpy()
    else:
        is_moved = events.unit_id.isin(devices) & (events.lands_on == 2)
        events.loc[is_moved, "unit_id"] = "account-" + events.unit_id
    loaded_day = 2 if name == "backdated" else 2 + delay_days
    links = links.assign(loaded_at=get_time(loaded_day, 5), lands_on=2 + delay_days)
    return dataset | {"identities": links}


@pytest.fixture(scope="module")
def routine(module_project):
    datasets = [generate_logins(name, delay) for name, (_, delay) in LOGINS.items()]
    for name, columns in CAPS.items():
        datasets.append(generate_experiment(name) | {"identities": None})
        datasets[-1]["metrics"] = datasets[-1]["metrics"].assign(**columns)
        datasets[-1]["events"]["value"] *= np.linspace(1, 5, len(datasets[-1]["events"])) % 1
    dataset = concat_datasets(*datasets)
    policy = {name: days for name, (days, _) in LOGINS.items()} | {"total": 30}
    routine = Routine(module_project, dataset, event_retention_days=policy)
    for day in range(1, DAY_COUNT + 1):
        routine.insert("raw.identities", dataset["identities"].query("lands_on == @day"))
        routine.finish(day) if day == DAY_COUNT else routine.run_days(day)
    return routine


def get_health(routine, experiment, check_name):
    query = "from experiment_health where experiment_id = ? and check_name = ?"
    return routine.project.sql(query, [experiment, check_name])[0]


@pytest.mark.parametrize("name", ["kept", "backdated"])
def test_an_order_before_its_login_is_counted_while_it_is_kept(routine, name):
    routine.assert_exact(name)
    assert routine.get_result(name)["effect"] != routine.compute_effect(name, identities=None)


def test_an_order_that_was_purged_before_its_login_is_reported(routine):
    assert routine.get_result("purged")["status_codes"] == "late_links"
    # Nothing says whose the 60 backdated links were, so they count too.
    assert get_health(routine, "purged", "late_links")["value"] == 120


def test_a_link_that_would_move_an_enrolled_id_is_ignored_and_counted(routine):
    routine.assert_exact("enrolled")
    assert get_health(routine, "enrolled", "ignored_links")["value"] == 60


def test_a_percentile_cap_comes_from_the_first_day_without_a_pre_period(routine):
    routine.assert_exact("first_day")
    events = routine.dataset["events"].query("event_name == 'first_day' and lands_on == 1")
    cap = routine.get_result("first_day")["cap_value"]
    assert cap == float(f"{events.value.quantile(0.95):.2g}") < events.value.max()
    assert oracle.compute_caps(routine.dataset, "revenue", "first_day") == {"cap": cap}


@pytest.mark.parametrize("name", ["too_high", "total"])
def test_a_percentile_with_too_few_units_above_it_holds_only_its_metric(routine, name):
    assert "needs 10 units above it" in get_health(routine, name, "cap")["message"]
    assert routine.list_source_days(name) == list(range(1, DAY_COUNT + 1))
    assert routine.get_result("kept")["as_of_date"] == get_date(DAY_COUNT)


def test_a_purge_that_would_delete_links_is_refused(routine):
    routine.project.sql(
        "alter table raw.identities rename to links; create view raw.identities as from raw.links"
        " union all select null, unit_id, loaded_at from raw.events where event_name = 'first_day'"
    )
    assert "holds assignments or identities" in routine.purge(check=False).log


def test_an_unreadable_link_time_is_refused(routine):
    routine.project.sql("insert into raw.links values ('canary', 'device', null)")
    log = routine.roll(check=False).log
    assert "identities input (my_identities), loaded_at is unreadable" in log
    assert "canary" not in log
