"""The stored noise against the exact cells, and the budget that it accounts for."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import hashing, oracle
from support.datasets import generate_dataset, get_date
from support.project import Project
from support.state import run_rollup

# These tests draw real noise. Each assertion fails a sound build with this probability.
FALSE_ALARM_RATE = 1e-7
DAY_COUNT = 3


@pytest.fixture(scope="module")
def random_project(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("noise"), has_random_noise=True)


@pytest.fixture
def project(random_project):
    random_project.reset()
    return random_project


def standardize_noise(project, dataset):
    """By kind of cell: the stored values less the linked ones, in stated standard deviations."""
    scores = {"cluster": [], "subset": [], "segment total": []}
    for record in project.sql("from unlinked_moments where period = 'outcome'"):
        experiment = record["experiment_id"]
        units = oracle.compute_unit_values(
            dataset, record["metric"], get_date(DAY_COUNT), experiment
        )
        is_member = units.variant == record["variant"]
        is_segment = record["segment_name"] != "all"
        if is_segment:
            is_member &= units.device == record["segment_value"]
        totals, deviation = units.total[is_member], np.sqrt(record["noise_variance"])
        clusters = [hashing.compute_cluster(unit, record["clusters"]) for unit in totals.index]
        exact = np.bincount(clusters, totals, record["clusters"])
        scores["cluster"].extend((record["cluster_totals"] - exact) / deviation)
        if is_segment:
            scores["segment total"].append((record["total"] - totals.sum()) / deviation)
        else:
            assert record["total"] == pytest.approx(totals.sum(), rel=1e-12)
        if record["subsets"] and not is_segment:
            weights = [
                hashing.compute_unit_weights(unit, record["subsets"]) for unit in totals.index
            ]
            errors = record["subset_totals"] - totals @ np.array(weights)
            scores["subset"].extend(errors / np.sqrt(record["subset_noise_variance"]))
    return {kind: np.array(values) for kind, values in scores.items()}


def assert_standard_normal(scores):
    bounds = stats.chi2.ppf([FALSE_ALARM_RATE, 1 - FALSE_ALARM_RATE], len(scores))
    assert bounds[0] < (scores**2).sum() < bounds[1]
    assert stats.kstest(scores, "norm").pvalue > FALSE_ALARM_RATE


def get_spent_budgets(project):
    return project.frame("from privacy_accounting").set_index("event_name").rho.to_dict()


def test_the_noise_has_its_accounted_variance_and_is_new_in_every_build(project):
    dataset = generate_dataset(newcomers=(500, 60, 60), experiments=("exp", "sized"))
    dataset["experiments"] = dataset["experiments"].assign(
        segment_by="device", clusters=[None, 256], subsets=[None, 64]
    )
    project.load(**dataset)
    # A seeded engine must not repeat the noise.
    project.write(
        "dbt_project.yml",
        (project.directory / "dbt_project.yml").read_text()
        + "models: {unlinked: {moments: {unlinked_store: {+pre-hook: 'select setseed(0.5)'}}}}",
    )
    run_rollup(project, DAY_COUNT)
    backfill = standardize_noise(project, dataset)

    project.reset()
    project.load(**dataset)
    for through in range(1, DAY_COUNT + 1):
        run_rollup(project, through, privacy_rho=8)
    assert get_spent_budgets(project) == pytest.approx({"buy": 8, "visit": 8}, rel=0.1)
    run_rollup(project, DAY_COUNT)
    daily = standardize_noise(project, dataset)
    for kind in backfill:
        assert_standard_normal(np.concatenate([backfill[kind], daily[kind]]))

    project.reset()
    project.load(**dataset)
    run_rollup(project, DAY_COUNT)
    sums = (np.sort(backfill["cluster"]), np.sort(standardize_noise(project, dataset)["cluster"]))
    assert (sums[0] != sums[1]).all()

    stored = project.sql("from unlinked_store order by all")
    run_rollup(project, DAY_COUNT)
    run_rollup(project, DAY_COUNT, privacy_rho=8)
    assert project.sql("from unlinked_store order by all") == stored


def test_one_event_costs_the_budget_by_the_documented_formula(project):
    dataset = generate_dataset(newcomers=(900, 60), experiments=("exp", "second", "third"))
    dataset["experiments"] = dataset["experiments"].assign(
        segment_by=["country|device", "device", None]
    )
    project.load(**dataset)
    run_rollup(project, 2)

    costs = {}
    for record in project.sql(
        "from unlinked_moments where period = 'outcome' and metric in ('revenue', 'capped')"
    ):
        experiment, metric = record["experiment_id"], record["metric"]
        totals = [
            oracle.compute_unit_values(dataset, metric, get_date(n), experiment).total
            for n in (1, 2)
        ]
        amounts = pd.concat([totals[0], totals[1].sub(totals[0], fill_value=0)]).round(9)
        amounts = amounts[amounts != 0]
        scale = min(np.sqrt((amounts**2).mean()), 1.7 * amounts.abs().mean())
        scale *= 1 + len(amounts) / len(totals[1])
        cell_count = 1 if record["segment_name"] == "all" else 2
        costs[experiment, metric, record["segment_name"]] = (
            cell_count * scale**2 / (2 * record["noise_variance"])
        )
    # The experiment without segments leaves their half of its third unspent.
    assert sum(costs.values()) == pytest.approx(2 * 5 / 6)
    (row,) = project.sql("from privacy_accounting where event_name = 'buy'")
    assert row["rho"] == pytest.approx(sum(costs.values()))
    assert row["epsilon"] == pytest.approx(row["rho"] + 2 * np.sqrt(row["rho"] * np.log(1e6)))
    assert row["record_count"] == len(
        project.sql("from unlinked_moments where metric in ('revenue', 'capped')")
    )


def test_only_experiments_that_share_units_share_the_budget(project):
    dataset = generate_dataset(
        newcomers=(900, 60), experiments=("even", "odd", "both"), segment_by="device"
    )
    assignments = dataset["assignments"]
    parities = np.where(assignments.unit_id.str[5:].astype(int) % 2, "odd", "even")
    dataset["assignments"] = assignments[
        assignments.experiment_id.eq(parities) | assignments.experiment_id.eq("both")
    ]
    query = "select distinct max_unit_experiments, metric_rho from unlinked_moments"
    project.load(
        **dataset | {"experiments": dataset["experiments"][:2], "variants": dataset["variants"][:4]}
    )
    run_rollup(project, 2)
    assert project.sql(query) == [{"max_unit_experiments": 1, "metric_rho": 1}]

    # The experiments that are already stored get more noise, with no new day of their own.
    project.load(**dataset)
    run_rollup(project, 2)
    assert project.sql(query) == [{"max_unit_experiments": 2, "metric_rho": 0.5}]
    assert get_spent_budgets(project) == pytest.approx({"buy": 2, "visit": 2})


def test_a_backfill_over_a_closed_experiment_fails_the_budget_test(project):
    dataset = generate_dataset(
        newcomers=(300, *[0] * 9),
        experiments=("closed", "later"),
        pre_days=0,
        segment_by="device",
        ends_on=get_date(2),
    )
    project.load(
        **dataset | {"experiments": dataset["experiments"][:1], "variants": dataset["variants"][:2]}
    )
    run_rollup(project, 10, event_retention_days=30)
    query = "from unlinked_moments where experiment_id = 'closed' order by moment_id"
    closed = project.sql(query)

    project.load(**dataset)
    run_rollup(project, 10, event_retention_days=30)
    assert project.sql(query) == closed
    assert get_spent_budgets(project) == pytest.approx({"buy": 3, "visit": 3})
    outcome = project.dbt("test", "--select", "privacy_budget_is_kept", check=False)
    assert outcome.statuses == {"privacy_budget_is_kept": "fail"}


@pytest.mark.parametrize("value", [0, "inf", "two"])
def test_the_budget_must_be_positive_and_finite(project, value):
    project.load(**generate_dataset(newcomers=(30,)))
    outcome = run_rollup(project, 1, privacy_rho=value, check=False)
    assert f"unlinked_privacy_rho is '{value}'. Set it to a positive number" in outcome.log


@pytest.mark.parametrize("subset_count", [2, 16, 256, 1024])
def test_under_one_unit_in_a_million_exceeds_the_bound_on_its_weights(subset_count):
    squares = np.zeros(50)
    squares[np.arange(8) ** 2] = np.diff(stats.poisson.cdf(np.arange(7), 1), prepend=0, append=1)
    spectrum = np.fft.rfft(squares, 50 * subset_count) ** subset_count
    bound = 2 * subset_count + 6 * np.sqrt(11 * subset_count) + 49
    assert np.fft.irfft(spectrum)[int(bound) + 1 :].sum() < 1e-6
