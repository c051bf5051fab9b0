"""The daily routine of a user: load a day, roll it, and purge the source."""

import math

import pandas as pd
import pytest
from support import oracle
from support.datasets import get_date


def run_daily(project, dataset, day_numbers, first_definitions=None, **settings):
    """Roll and purge through each of `day_numbers`. The last run also builds the results.

    `first_definitions` replace those of `dataset` in the first two runs.
    """
    zone = settings.get("timezone", "UTC")
    events, assignments = dataset["events"], dataset["assignments"]
    project.load(**dataset | {"events": events.head(1)} | (first_definitions or {}))
    project.sql("delete from raw.events")
    loaded_dates = oracle.get_local_dates(events.loaded_at, zone)
    previous_date = pd.Timestamp.min
    for number in day_numbers:
        date = pd.Timestamp(get_date(number))
        project.load(
            assignments=assignments[oracle.get_local_dates(assignments.loaded_at, zone) <= date]
        )
        with project.connect() as connection:
            connection.register(
                "loaded", events[loaded_dates.between(previous_date, date, "right")]
            )
            connection.execute("insert into raw.events from loaded")
        previous_date = date

        is_revised = first_definitions and number == day_numbers[2]
        if is_revised:
            project.load(**{role: dataset[role] for role in first_definitions})
        selection = "+" * bool(is_revised or number == day_numbers[0]) + "unlinked_store"
        if number == day_numbers[-1]:
            project.dbt("run", through=get_date(number), **settings)
        else:
            project.dbt("run", "--select", selection, through=get_date(number), **settings)
            arguments = "{table: raw.events, confirm: true}"
            project.dbt(
                "run-operation",
                "unlinked.purge",
                "--args",
                arguments,
                through=get_date(number),
                **settings,
            )


def fetch_results(project, as_of_date=None):
    """The unadjusted results of whole arms, by experiment and metric. By default, the latest."""
    rows = "experiment_results"
    if as_of_date:
        rows = f"(from experiment_results_daily where as_of_date = '{as_of_date}')"
    results = project.frame(f"from {rows} where method = 'cluster' and segment_name = 'all'")
    return results.set_index(["experiment_id", "metric"]).sort_index()


def fetch_first_loads(project):
    """The earliest loaded_at that the source still holds, by event name."""
    query = "select event_name, min(loaded_at) as loaded_at from raw.events group by all"
    return project.frame(query).set_index("event_name").loaded_at


def assert_matches_oracle(result, dataset, through, zone="UTC", is_history=False):
    """`result` is a row of fetch_results. Quantiles may be 1% off, and everything else 1e-9."""
    experiment, metric = result.name
    spec = oracle.get_metric(dataset, metric, experiment)
    expected = oracle.compute_estimates(dataset, metric, through, experiment, zone)
    tolerance = 0.01 if spec["aggregation"] == "event_quantile" else 1e-9
    context = f"{experiment}, {spec}, {through}: {result.status}"
    expected = expected.loc[[result.control_variant, result.variant]]
    assert [result.control_units, result.treatment_units] == expected.units.tolist(), context
    if expected.estimate.isna().any():
        assert pd.isna(result.effect), context
    else:
        candidates = [expected.estimate.tolist()]
        if is_history and result.std_error > 0:
            candidates += list_rounded_means(*candidates[0], result.std_error)
        actual = [result.control_mean, result.treatment_mean]
        assert actual in [pytest.approx(means, rel=tolerance, abs=1e-12) for means in candidates], (
            f"{context}: {actual} is not in {candidates}"
        )


def list_rounded_means(control_mean, treatment_mean, std_error):
    """Around a day with few contributors, history rounds the control mean and the effect.

    The step is the power of two nearest `std_error` / 4, and `std_error` has only two digits.
    """
    exponents = {round(math.log2(std_error * factor / 4)) for factor in (0.95, 1.05)}
    candidates = []
    for step in (2.0**exponent for exponent in exponents):
        base = round(control_mean / step) * step
        candidates.append([base, base + round((treatment_mean - control_mean) / step) * step])
    return candidates
