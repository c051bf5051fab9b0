"""Runs the roll-up, and reads and compares what it stored."""

import json

import pandas as pd
from support.datasets import get_date

# Everything but the estimates, which most roll-up tests don't read.
ROLL_UP = [
    *["--select", "+unlinked_store+1", "unlinked_cluster_weights", "unlinked_holds"],
    *["--exclude", "unlinked_readout", "experiment_decisions"],
]
KEY_COLUMNS = "experiment_id, metric, period, variant, segment_name, segment_value, moment_id"


def run_rollup(project, through, *flags, **options):
    return project.dbt("run", *ROLL_UP, *flags, through=get_date(through), **options)


def read_moments(project, where="true"):
    """The cells, which are comparable between builds only under NOISELESS_RHO."""
    return {
        cell: project.frame(
            f"select * exclude (noise_variance) from {cell}_moments"
            f" where {where} order by {KEY_COLUMNS}, {cell}"
        )
        for cell in ("cluster", "subset")
    }


def assert_same_moments(actual, expected):
    for cell, frame in expected.items():
        assert len(frame) > 0
        pd.testing.assert_frame_equal(actual[cell], frame, rtol=1e-9, atol=1e-9)


def get_last_days(project):
    """The last stored day's number, by (experiment, metric)."""
    rows = project.sql(
        "select experiment_id, metric, max(batch_date) - ? + 1 as n from unlinked_ledger"
        " where kind = 'ledger' group by all",
        [get_date(1)],
    )
    return {(row["experiment_id"], row["metric"]): row["n"] for row in rows}


def get_rolled_through(project):
    (row,) = project.sql("from rolled_through")
    return row["rolled_through"]


def get_health_row(project, check, experiment="exp"):
    rows = project.sql(
        "from experiment_health where check_name = ? and experiment_id = ?", [check, experiment]
    )
    (row,) = rows
    return row


def get_result_row(project, metric="revenue", method="cluster", experiment="exp", variant="b"):
    (row,) = project.sql(
        "from experiment_results where metric = ? and method = ? and experiment_id = ?"
        " and variant = ? and segment_name = 'all'",
        [metric, method, experiment, variant],
    )
    return row


def run_operation(project, command, check=True, through=30, **arguments):
    return project.dbt(
        "run-operation",
        f"unlinked.{command}",
        "--args",
        json.dumps(arguments, default=str),
        check=check,
        through=get_date(through),
    )
