"""The commands and SQL of docs/operations.md and docs/tracker.md, read from those pages."""

import ast
import json
import os
import re
import shlex
import subprocess

import pandas as pd
import pytest
import yaml
from retention.routine import (
    DAY,
    Routine,
    concat_datasets,
    create_project,
    generate_dataset,
    get_date,
)
from support.project import CHECKOUT, EXPERIMENT_ROLES, KEY, NOISELESS_RHO


def read_blocks(page, language):
    text = (CHECKOUT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def find_block(page, language, words):
    (block,) = (block for block in read_blocks(page, language) if words in block)
    return block


def trace_script(script, directory, failing_word="nothing"):
    """Runs a shell script with a `dbt` that prints its arguments, and fails on `failing_word`."""
    stub = directory / "dbt"
    stub.write_text(
        f'#!/bin/sh\n{{ printf "%s\\0" "$@"; printf "\\1"; }} >> "{directory}/trace"\n'
        f'for word; do [ "$word" = "{failing_word}" ] && echo failed && exit 1; done; exit 0\n'
    )
    stub.chmod(0o755)
    (directory / "trace").write_text("")
    environment = {"PATH": f"{directory}{os.pathsep}{os.environ['PATH']}"}
    process = subprocess.run(
        ["sh", "-c", script], cwd=directory, env=environment, capture_output=True, text=True
    )
    commands = (directory / "trace").read_text().split("\1")[:-1]
    return process, [command.split("\0")[:-1] for command in commands]


DAILY_SCRIPT = find_block("operations.md", "sh", "daily.sh")


@pytest.mark.parametrize(
    ("failing_word", "is_purged"),
    [("run", True), ("unlinked.backup", False), ("unlinked.purge", True), ("test", True)],
)
def test_the_script_fails_if_any_step_does(tmp_path, failing_word, is_purged):
    process, commands = trace_script(DAILY_SCRIPT, tmp_path, failing_word)
    assert process.returncode == 1
    assert any("unlinked.purge" in command for command in commands) == is_purged
    assert commands[-1][0] == "test"


def test_cron_and_airflow_run_the_scripts_commands(tmp_path):
    _, expected = trace_script(DAILY_SCRIPT, tmp_path)
    (tmp_path / "daily.sh").write_text(DAILY_SCRIPT)
    (tmp_path / "secrets.env").write_text(f"export DBT_ENV_SECRET_UNLINKED_KEYS={KEY}")
    (crontab,) = read_blocks("operations.md", "cron")
    job = crontab.split(maxsplit=5)[5].replace("/srv/analytics", str(tmp_path))
    process, commands = trace_script(job, tmp_path)
    assert (commands, process.stdout) == (expected, "")
    assert trace_script(job, tmp_path, "test")[0].stdout == "failed\n"

    (dag,) = read_blocks("operations.md", "python")
    texts = [node.value for node in ast.walk(ast.parse(dag)) if isinstance(node, ast.Constant)]
    assert [shlex.split(text)[1:] for text in texts if str(text).startswith("dbt ")] == expected


def test_the_routine_purges_around_a_held_experiment_and_alerts(project, tmp_path):
    dataset = concat_datasets(*(generate_dataset(name, 3) for name in ("exp", "broken")))
    routine = Routine(project, dataset)
    routine.land(3)
    _, (ci_command,) = trace_script(find_block("operations.md", "sh", "dbt build"), tmp_path)
    assert ci_command[:2] == ["build", "--vars"]
    routine.dbt("build", through=ci_command[2].strip("{}").split(": ")[1])

    project.sql(
        "insert into raw.events select * replace ('nan'::double as value,"
        " loaded_at + interval 1 day as loaded_at, occurred_at + interval 1 day as occurred_at)"
        " from raw.events where event_name = 'broken' and loaded_at::date = ?",
        [get_date(3)],
    )
    project.sql("update raw.experiments set ends_on = ? where experiment_id = 'exp'", [get_date(3)])
    _, commands = trace_script(DAILY_SCRIPT, tmp_path)
    outcomes = [routine.dbt(*command, check=False, through=get_date(4)) for command in commands]
    assert [outcome.success for outcome in outcomes[:3]] == [False, True, True]
    assert (routine.list_source_days(), routine.list_source_days("broken")) == ([], [4])
    alerts = project.sql(find_block("operations.md", "sql", "is_hold"))
    assert {alert["subject"] for alert in alerts} == {"broken"}

    _, (restore, _) = trace_script(find_block("operations.md", "sh", "unlinked.restore"), tmp_path)
    assert "restoring 6 batches" in routine.dbt(*restore).log


ORDER_EVENT = "Order Completed"


def convert_to_tracks(dataset):
    """The dataset as a tracker logs it. A third of the orders have no device id.

    Half of the first day's units log in on day 2, a day after their first orders.
    """
    assignments, events = dataset["assignments"], dataset["events"]
    exposures = pd.DataFrame(
        {
            "type": "track",
            "event": "Experiment Viewed",
            "anonymous_id": assignments.unit_id,
            "properties": [
                json.dumps({"experiment_id": "exp", "variant": name})
                for name in assignments.variant
            ],
            "sent_at": assignments.assigned_at,
            "lands_on": assignments.lands_on,
        }
    )
    repeats = exposures.assign(sent_at=exposures.sent_at + pd.Timedelta(hours=1))
    logins = exposures.assign(
        type="identify", event=None, properties="{}", user_id="user-" + assignments.unit_id
    )
    is_late = (logins.lands_on == 1) & (logins.index % 2 == 0)
    logins.loc[is_late, "sent_at"] += DAY
    logins.loc[is_late, "lands_on"] += 1
    is_from_server = events.index % 3 == 0
    orders = pd.DataFrame(
        {
            "type": "track",
            "event": ORDER_EVENT,
            "anonymous_id": events.unit_id.mask(is_from_server),
            "user_id": ("user-" + events.unit_id).where(is_from_server),
            "properties": [json.dumps({"revenue": value}) for value in events.value],
            "sent_at": events.occurred_at,
            "lands_on": events.lands_on,
        }
    )
    scrolls = orders.assign(event="scroll", properties="{malformed")
    tracks = pd.concat([exposures, repeats, logins, orders, scrolls]).assign(is_bot=False)
    tracks = pd.concat([tracks, orders.assign(is_bot=True)], ignore_index=True)
    return tracks.assign(inserted_at=tracks.sent_at)


def test_the_tracker_recipe_keeps_only_first_exposures_and_logins(tmp_path):
    project = create_project(tmp_path / "project", views=(*EXPERIMENT_ROLES, "identities"))
    project.write("models/my_identities.sql", "select * from staging.identities")
    project.privacy_rho = NOISELESS_RHO
    dataset = generate_dataset(day_count=2)
    for role in ("metrics", "events"):
        dataset[role]["event_name"] = ORDER_EVENT
    tracks = convert_to_tracks(dataset)
    late_logins = tracks.query("type == 'identify' and lands_on == 2")
    first_orders = tracks.query("event == @ORDER_EVENT and lands_on == 1 and not is_bot")
    assert first_orders.user_id.isin(late_logins.user_id).sum() > 30

    (setting,) = map(yaml.safe_load, read_blocks("tracker.md", "yaml"))
    routine = Routine(
        project, dataset, event_retention_days=setting["unlinked_event_retention_days"]
    )
    project.load(tracks=tracks.query("lands_on == 1").drop(columns="lands_on"))
    for role in ("assignments", "events", "identities"):
        routine.define_view(role, find_block("tracker.md", "sql", f"stg_{role}.sql"))
    _, commands = trace_script("".join(read_blocks("tracker.md", "sh")), tmp_path)

    for day in (1, 2):
        routine.finish(day) if day == 2 else routine.roll(through=get_date(1))
        for command in commands:
            routine.dbt(*command, through=get_date(day))
        assert project.sql(
            "select distinct event, inserted_at::date as loaded_date from raw.tracks"
            " where event <> 'Experiment Viewed'"
        ) == [{"event": ORDER_EVENT, "loaded_date": get_date(day)}]
        routine.insert("raw.tracks", tracks[tracks.lands_on == day + 1])
    routine.assert_exact()

    # A policy of 1 day releases the last day's orders.
    routine.dbt(*commands[0], event_retention_days=1)
    unit_count = len(dataset["assignments"])
    assert project.sql("select event, count(*) as n from raw.tracks group by 1 order by 1") == [
        {"event": "Experiment Viewed", "n": unit_count},
        {"event": None, "n": unit_count},
    ]
