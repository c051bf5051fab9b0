"""A small audit finds the fault of format 1, and passes on format 2."""

from dataclasses import replace

import numpy as np
import pytest
from support.released import AUDIT_SCENARIO, RELEASED_DIRECTORY, get_date
from support.state import run_operation

from audit.cases import LIMITS
from audit.dataset import generate_dataset, write_inputs
from audit.measure import find_identified, measure_disclosure
from audit.store import Store
from audit.warehouse import KEY


@pytest.fixture(scope="module")
def dataset():
    return generate_dataset(AUDIT_SCENARIO)


def audit_store(project, dataset, key=KEY):
    with project.connect() as connection:
        return measure_disclosure(Store(connection, dataset.assignments, key), dataset, "common")


def test_format_1_fails_until_it_is_coarsened(project, dataset):
    with project.connect() as connection:
        write_inputs(connection, dataset)
        fixture = RELEASED_DIRECTORY / "format_1_audit.parquet"
        connection.execute(f"create table unlinked_store as from '{fixture}'")
    shares = audit_store(project, dataset)
    for name in ("cell_amounts", "matched_clusters", "likelihood", "large_amounts"):
        assert shares[name] > 0.8

    project.dbt("run", "--select", "+unlinked_store", "--exclude", "unlinked_store")
    run_operation(project, "coarsen_store", confirm=True)
    shares = audit_store(project, dataset)
    assert shares["cell_amounts"] < LIMITS["cell_amounts"]
    assert shares["matched_clusters"] < LIMITS["with_key"]


def test_format_2_passes(project, dataset):
    with project.connect() as connection:
        write_inputs(connection, dataset)
    project.dbt("run", "--select", "+unlinked_store", through=get_date(AUDIT_SCENARIO.day_count))
    shares = audit_store(project, dataset)
    for name, limit in LIMITS.items():
        assert shares[name] < limit
    with pytest.raises(ValueError, match="not within the bounds"):
        audit_store(project, dataset, key=KEY + "-wrong")


def test_measure_disclosure_risk_counts_anonymity_sets_and_stores_nothing(project):
    scenario = replace(AUDIT_SCENARIO, unit_count=9000, experiment_count=2, enrolls_daily=True)
    dataset = generate_dataset(scenario)
    with project.connect() as connection:
        write_inputs(connection, dataset)
    project.dbt("run", "--select", "+unlinked_store", through=get_date(scenario.day_count))
    with project.connect() as connection:
        store = Store(connection, dataset.assignments, KEY)
        cells = [
            partition.cell_index[-1] for partition in store.read_partitions("common", "outcome")
        ]
    signatures = np.column_stack([dataset.assignments.enrollment_day, *cells])
    set_sizes = np.unique(signatures, axis=0, return_counts=True)[1]
    at_risk_count, unique_count = set_sizes[set_sizes <= 10].sum(), np.sum(set_sizes == 1)
    assert 0 < unique_count < at_risk_count < 9000

    initial_bytes = project.database.read_bytes()
    for rows_at_a_time in (None, 20_000):
        log = project.dbt(
            "run-operation",
            "unlinked.measure_disclosure_risk",
            through=get_date(scenario.day_count),
            rows_at_a_time=rows_at_a_time,
        ).log
        assert f"of 9,000 units in 2 experiments, {at_risk_count:,} (" in log
        assert f"and {unique_count:,} ({unique_count / 9000:.1%}) with none" in log
    assert project.database.read_bytes() == initial_bytes


@pytest.mark.parametrize(
    ("scores", "is_buyer", "expected_count"),
    [
        ([3, 2, 1], [1, 1, 0], 2),
        ([3, 2, 2], [1, 1, 0], 1),
        ([0, 0, 0], [1, 1, 1], 0),
        (range(11, 0, -1), [0] + [1] * 10, 10),
    ],
)
def test_buyers_are_named_at_90_percent_precision_with_ties_together(
    scores, is_buyer, expected_count
):
    identified = find_identified(np.array(scores, float), np.array(is_buyer, bool))
    assert identified.sum() == expected_count
