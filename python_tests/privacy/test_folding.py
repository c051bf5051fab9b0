"""The daily routine with real purges: what is left of a day once its events are gone."""

import numpy as np
import pandas as pd
import pytest
from support import hashing, oracle
from support.datasets import generate_dataset, get_date, get_time
from support.project import Project
from support.state import run_operation

DAY_COUNT = 4
RESULTS = """
    select metric, method, as_of_date, control_mean, effect, std_error from {}
    where segment_name = 'all' order by as_of_date, metric, method
"""


@pytest.fixture(scope="module")
def dataset():
    dataset = generate_dataset(newcomers=(900, 60, 60, 60), pre_days=0, segment_by="device")
    dataset["events"].loc[::60, "event_name"] = "refund"
    dataset["metrics"].loc[1, ["metric", "event_name", "cap"]] = "refunds", "refund", None
    return dataset


@pytest.fixture(scope="module")
def routine(tmp_path_factory, dataset):
    """The project after the last purge, with a backup and an export, and each day's results."""
    project = Project(tmp_path_factory.mktemp("folding"))
    project.write(
        "dbt_project.yml",
        (project.directory / "dbt_project.yml")
        .read_text()
        .replace("vars:\n", "vars:\n  unlinked_export_path: export\n"),
    )
    events, reported = dataset["events"], []
    for number in range(1, DAY_COUNT + 1):
        is_loaded = events.loaded_at.between(get_time(number), get_time(number + 1), "left")
        project.load(**dataset | {"events": events[is_loaded]})
        project.dbt("run", through=get_date(number))
        reported.append(project.frame(RESULTS.format("experiment_results")))
        assert project.sql("from unlinked_store_pending where cluster_totals is not null")
        if number == DAY_COUNT:
            run_operation(project, "backup", path="backup")
        # The first day is deleted without the package, and the next run finds it gone.
        if number > 1:
            run_operation(project, "purge", through=number, table="raw.events", confirm=True)
            assert project.sql("from unlinked_store_pending") == []
    return project, pd.concat(reported, ignore_index=True)


def list_numbers(frame):
    values = [
        np.hstack([[], *filter(np.ndim, frame[name])]) for name in frame.select_dtypes(object)
    ]
    numbers = frame.select_dtypes("number").astype(float).to_numpy().ravel()
    return np.hstack([numbers, *(array for array in values if array.dtype == float)])


def test_no_table_backup_or_export_has_an_exact_cell_or_a_days_event_count(routine, dataset):
    project, _ = routine
    frames = [
        project.frame(f"from {row['table_name']}")
        for row in project.sql("from duckdb_tables() where schema_name = 'main'")
    ]
    paths = [
        p for name in ("backup", "export") for p in (project.directory / name).glob("*.parquet")
    ]
    assert {"unlinked_store.parquet", "experiment_results_daily.parquet"} <= {p.name for p in paths}
    frames += [project.frame(f"from '{path}'") for path in paths]
    stored = np.hstack([list_numbers(frame) for frame in frames])

    def is_stored(value):
        return np.isclose(stored, value, rtol=1e-10, atol=0).any()

    previous, checked_count = 0, 0
    for number in range(1, DAY_COUNT + 1):
        units = oracle.compute_unit_values(dataset, "revenue", get_date(number))
        units = units.assign(
            daily=units.total.sub(previous, fill_value=0),
            cluster=[hashing.compute_cluster(u, 16) for u in units.index],
        )
        previous = units.total
        for key in (["cluster"], ["device"], ["device", "cluster"]):
            sums = units.groupby(["variant", *key])[["total", "daily"]].sum().to_numpy().ravel()
            amounts = sums[np.abs(sums - sums.round()) > 1e-6]
            assert not any(map(is_stored, amounts))
            checked_count += len(amounts)
    assert checked_count > 500
    assert all(map(is_stored, units.groupby("variant").total.sum()))
    counted = project.sql(
        "select distinct batch_date from unlinked_batches where events_attributed is not null"
    )
    assert counted == [{"batch_date": get_date(DAY_COUNT)}]
    assert project.sql("from experiment_results_daily where segment_name <> 'all'") == []


def test_history_keeps_each_days_results_and_rounds_those_of_few_contributors(routine):
    project, reported = routine
    history = project.frame(RESULTS.format("experiment_results_daily"))
    pd.testing.assert_frame_equal(history.iloc[:, :3], reported.iloc[:, :3])
    is_last = history.as_of_date == get_time(DAY_COUNT)
    pd.testing.assert_frame_equal(history[is_last], reported[is_last])

    is_plain = ~is_last & (history.method == "cluster")
    earlier, then = history[is_plain], reported[is_plain]
    assert earlier.std_error.tolist() == pytest.approx(
        [float(f"{e:.2g}") for e in earlier.std_error]
    )
    is_rare = earlier.metric == "refunds"
    assert earlier.effect[~is_rare].tolist() == pytest.approx(then.effect[~is_rare].tolist())
    errors = ((earlier.effect - then.effect).abs() / earlier.std_error)[is_rare]
    assert errors.between(1e-6, 0.18).all()


def test_a_restored_backup_has_the_history(routine):
    project, _ = routine
    history = project.sql(RESULTS.format("experiment_results_daily"))
    for table in ("unlinked_store", "unlinked_store_pending", "unlinked_readout"):
        project.sql(f"drop table {table}")
    run_operation(project, "restore", path="backup", confirm=True)
    project.dbt("run", through=get_date(DAY_COUNT))
    assert project.sql(RESULTS.format("experiment_results_daily")) == history
