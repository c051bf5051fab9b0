"""The commands of `make demo`, against the effects that models/demo generates."""

import os
import subprocess
import sys
from pathlib import Path

import duckdb
from support.project import CHECKOUT


def test_the_demo_builds_and_reaches_the_decisions_that_its_true_effects_call_for(tmp_path):
    database = tmp_path / "demo.duckdb"
    dbt = Path(sys.executable).with_name("dbt")
    paths = {"DBT_TARGET_PATH": tmp_path / "target", "DBT_LOG_PATH": tmp_path / "logs"}
    for command in (
        [dbt, "build"],
        [dbt, "run-operation", "acknowledge_demo_incident"],
        [dbt, "run", "--select", "unlinked_readout"],
        [sys.executable, "-m", "unlinked.report", database],
    ):
        process = subprocess.run(
            command,
            cwd=CHECKOUT,
            env={**os.environ, **paths, "UNLINKED_DEMO_DATABASE": str(database)},
            capture_output=True,
            text=True,
        )
        assert process.returncode == 0, process.stdout + process.stderr

    with duckdb.connect(database) as connection:
        decisions = connection.sql("select experiment_id, decision from experiment_decisions")
        assert dict(decisions.fetchall()) == {
            "checkout_redesign": "ship",
            "product_videos": "rollback",
            "free_shipping": "continue",
            "cart_reminder": "unhealthy",
            "search_aa": "inconclusive",
            "footer_links": "continue",
            "delivery_dates": "futile",
            "loyalty_points": "not_started",
        }
        unreachable = connection.sql(
            "select experiment_id from experiment_decisions "
            "where decision = 'continue' and not is_decision_reachable"
        )
        assert unreachable.fetchall() == [("footer_links",)]
        accepted = (
            "select experiment_id from experiment_summaries where trust_state = 'known_issue'"
        )
        assert connection.sql(accepted).fetchall() == [("delivery_dates",)]
        failures = "select experiment_id, check_name from experiment_health where status = 'fail'"
        assert connection.sql(failures).fetchall() == [("cart_reminder", "sample_ratio")]
        plans = connection.sql(
            "select experiment_id, metric, count(power) from experiment_plans "
            "group by all order by all"
        )
        assert plans.fetchall() == [
            # No unit completes its 7-day window in the first week.
            ("loyalty_points", "net_revenue", 7),
            ("loyalty_points", "order_value", 8),
        ]
