"""Drawn definitions and histories, rolled and purged daily, against the oracle over linked rows.

Set UNLINKED_PROPERTY_EXAMPLES for a longer search.
"""

import os

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, Phase, assume, given, settings
from hypothesis import strategies as st
from metrics.daily_runs import assert_matches_oracle, fetch_first_loads, fetch_results, run_daily
from support import oracle
from support.datasets import get_date, get_time
from support.project import EXPERIMENT_ROLES, NOISELESS_RHO, Project

LAST_DAY = 8
MAX_DELAY_DAYS = 2
UNIT_COUNT = 1600
# Only `view` and `ping` are purged while the experiment runs.
POLICY = {"default": LAST_DAY + 2, "view": 5, "ping": 3}
FILTERS = [
    "platform = ios|android",
    "platform != web",
    "value > 0",
    "amount >= 3; platform is not null",
    "amount is null",
    "platform starts with i|w",
    "platform contains o",
]


def draw_optional(draw, *values):
    return draw(st.none() | st.sampled_from(values))


@st.composite
def generate_metric(draw, steps=None):
    """A metric whose history fits POLICY, late events included."""
    aggregation = draw(st.sampled_from(["sum", "count", "active_days", "conversion", "event_mean"]))
    names = draw(st.sampled_from(["view", "buy", "buy|cart", "view|buy"]))
    windows = [(None, "2d"), ("-90m", "30h"), ("1d", "3d"), ("36h", "2d"), ("-1d", "1d")]
    if "view" not in f"{names}{steps}":
        windows += [(None, None), ("12h", None), ("-1m", None), (None, "4d")]
    metric = dict(zip(("window_start", "window_end"), draw(st.sampled_from(windows)), strict=True))
    if aggregation in ("sum", "event_mean"):
        metric["value_column"] = draw_optional(draw, "amount")
    if aggregation in ("sum", "count", "active_days"):
        metric["cap"] = draw_optional(draw, "2", "7.5")
        metric["unit_total_cap"] = draw_optional(draw, "2", "12")
        metric["unit_total_min"] = draw_optional(draw, "0", "-3")
    return metric | {
        "aggregation": aggregation,
        "event_names": names,
        "prior_funnel_steps": steps,
        "event_filter": draw_optional(draw, *FILTERS),
        "include_open_windows": draw_optional(draw, "true"),
    }


@st.composite
def generate_metrics(draw):
    metrics = draw(st.lists(generate_metric(), min_size=7, max_size=7, unique_by=str))
    for funnels in (["cart", "view|cart"], ["buy", "view|view", "cart|buy|cart"]):
        metrics.append(draw(generate_metric(draw(st.sampled_from(funnels)))))
    metrics = [metric | {"metric": f"m{index}"} for index, metric in enumerate(metrics)]
    totals = [metric for metric in metrics if metric["aggregation"] != "event_mean"]
    assume(len({metric["aggregation"] for metric in totals}) >= 3)
    parts = st.sampled_from(totals)
    for index in range(2):
        metrics.append(draw(parts) | {"metric": f"r{index}", "denominator": draw(parts)["metric"]})
    quantile = {
        "metric": "quantile",
        "aggregation": "event_quantile",
        "event_names": "ping",
        "value_column": "latency",
        "quantile_level": draw(st.sampled_from(["p50", "90%", "0.95"])),
        "event_filter": draw_optional(draw, *FILTERS[:2]),
        "window_start": draw_optional(draw, "-1m", "6h"),
    }
    capped = {"aggregation": "sum", "event_names": "buy", "value_column": "amount"}
    percentiles = [
        capped | {"metric": "daily_percentile", "cap": draw(st.sampled_from(["p90", "80%"]))},
        capped | {"metric": "total_percentile", "unit_total_cap": "p80", "window_end": "2d"},
    ]
    return pd.DataFrame([*metrics, quantile, *percentiles])


def generate_history(rng):
    """Assignments and events. Times are on a coarse grid, so they tie and fall on window edges."""

    def generate_times(first_day, last_day, size):
        steps = rng.integers(0, (last_day - first_day + 1) * 8, size)
        return pd.Series(get_time(first_day, 6) + pd.to_timedelta(steps * 3, unit="h")).dt.as_unit(
            "us"
        )

    def generate_delays(size, share):
        days = (rng.random(size) < share) * rng.integers(1, MAX_DELAY_DAYS + 1, size)
        return pd.to_timedelta(days, unit="D")

    assignments = []
    for experiment in ("open", "closed"):
        assigned_at = generate_times(0, 4, UNIT_COUNT)
        first = pd.DataFrame(
            {
                "experiment_id": experiment,
                "unit_id": [f"u{index}" for index in range(UNIT_COUNT)],
                "variant": rng.choice(["a", "b"], UNIT_COUNT),
                "assigned_at": assigned_at,
                "loaded_at": assigned_at + generate_delays(UNIT_COUNT, 0.05),
                "device": rng.choice(["phone", "desk"], UNIT_COUNT),
            }
        )
        repeats = first.sample(frac=0.2, random_state=rng)
        repeats[["assigned_at", "loaded_at"]] += oracle.DAY
        assignments += [first, repeats]

    size = UNIT_COUNT * 100
    units = pd.Series(rng.integers(0, UNIT_COUNT, size))
    occurred_at = generate_times(-1, LAST_DAY, size)
    events = pd.DataFrame(
        {
            "unit_id": "u" + units.astype(str),
            "account_id": "u" + (UNIT_COUNT - 1 - units).astype(str),
            "event_name": rng.choice(["view", "cart", "buy", "ping"], size, p=[0.2, 0.1, 0.1, 0.6]),
            "value": np.where(rng.random(size) < 0.1, np.nan, rng.normal(3, 5, size).round(2)),
            "amount": np.where(rng.random(size) < 0.3, np.nan, rng.exponential(4, size)),
            "latency": rng.lognormal(5, 0.3, size),
            "platform": rng.choice(["ios", "android", "web", None], size),
            "occurred_at": occurred_at,
            "loaded_at": occurred_at + generate_delays(size, 0.1),
        }
    )
    return pd.concat(assignments, ignore_index=True), events


def add_aliases(assignments, events, rng):
    """A fifth of the units have events under an alias, whose link is up to two days late.

    Some aliases have a second link, and some links would move a unit that is enrolled.
    """
    unit_ids = rng.choice(events.unit_id.unique(), UNIT_COUNT // 5, replace=False)
    link_times = get_time(0, 6) + pd.to_timedelta(rng.integers(0, 24 * 7, len(unit_ids)), unit="h")
    links = pd.DataFrame({"alias_id": "alias-" + unit_ids, "unit_id": unit_ids})
    links["loaded_at"] = link_times.as_unit("us")
    delays = events.unit_id.map(links.set_index("unit_id").loaded_at) - events.loaded_at
    is_aliased = (delays < 2 * oracle.DAY) & (rng.random(len(events)) < 0.5)
    is_aliased &= events.loaded_at == events.occurred_at
    second = links.head(20).assign(unit_id="u0", loaded_at=links.loaded_at + oracle.DAY)
    last_loads = assignments.groupby("unit_id").loaded_at.max()
    enrolled = pd.DataFrame({"alias_id": last_loads.index[last_loads < get_time(3)][-20:]})
    enrolled = enrolled.assign(unit_id="u1", loaded_at=get_time(5))
    aliased = events.assign(unit_id=events.unit_id.mask(is_aliased, "alias-" + events.unit_id))
    return aliased, pd.concat([links, second, enrolled], ignore_index=True)


def add_retries(events, rng):
    """Gives most events an id, and loads some of those twice."""
    has_id = (rng.random(len(events)) < 0.8) & (events.event_name != "ping")
    events = events.assign(event_id=events.index.astype(str).where(has_id))
    retries = events[has_id & (events.loaded_at == events.occurred_at)]
    retries = retries.sample(frac=0.05, random_state=rng)
    delays = pd.to_timedelta(rng.integers(0, MAX_DELAY_DAYS + 1, len(retries)), unit="D")
    return pd.concat(
        [events, retries.assign(loaded_at=retries.loaded_at + delays)], ignore_index=True
    )


@pytest.fixture(scope="module")
def linked_project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("linked"), views=(*EXPERIMENT_ROLES, "identities"))
    project.privacy_rho = NOISELESS_RHO
    return project


@settings(
    max_examples=int(os.environ.get("UNLINKED_PROPERTY_EXAMPLES", "2")),
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(
    metrics=generate_metrics(),
    seed=st.integers(0, 2**32),
    zone=st.sampled_from(["UTC", "America/New_York"]),
    unit_id_column=st.sampled_from(["unit_id", "account_id"]),
    has_retries=st.booleans(),
    skipped_days=st.sets(st.integers(1, LAST_DAY - 2), min_size=2, max_size=4),
)
def test_point_estimates_equal_the_oracle(
    linked_project, metrics, seed, zone, unit_id_column, has_retries, skipped_days
):
    rng = np.random.default_rng(seed)
    assignments, events = generate_history(rng)
    events, identities = add_aliases(assignments, events, rng)
    common = {"starts_on": get_date(1), "pre_period_days": 2, "unit_id_column": unit_id_column}
    dataset = {
        "experiments": pd.DataFrame(
            [
                common | {"experiment_id": "open", "segment_by": "device"},
                common
                | {
                    "experiment_id": "closed",
                    "enrollment_ends_on": get_date(3),
                    "ends_on": get_date(6),
                },
            ]
        ),
        "variants": assignments[["experiment_id", "variant"]]
        .drop_duplicates()
        .assign(is_control=lambda rows: rows.variant == "a"),
        "metrics": metrics,
        "assignments": assignments,
        "identities": identities,
        "events": add_retries(events, rng) if has_retries else events,
    }
    project = linked_project
    project.reset()
    day_numbers = sorted(set(range(1, LAST_DAY + 1)) - skipped_days)
    # The third run finds a segment column and a metric added, and a definition corrected.
    first_metrics = metrics[metrics.metric != "total_percentile"].copy()
    first_metrics.loc[first_metrics.metric == "daily_percentile", "value_column"] = "value"
    first_definitions = {
        "metrics": first_metrics,
        "experiments": dataset["experiments"].drop(columns="segment_by"),
    }
    run_daily(
        project, dataset, day_numbers, first_definitions, timezone=zone, event_retention_days=POLICY
    )

    assert (fetch_first_loads(project)[["view", "ping"]] > get_time(2)).all()
    results = fetch_results(project)
    assert len(results) == 2 * len(metrics)
    for (experiment, metric), result in results.iterrows():
        assert_matches_oracle(result, dataset, get_date(LAST_DAY), zone)
        caps = oracle.compute_caps(dataset, metric, experiment, zone)
        assert [result.cap_value] == list(caps.values()) or (not caps and pd.isna(result.cap_value))
    for _, result in fetch_results(project, get_date(5)).iterrows():
        assert_matches_oracle(result, dataset, get_date(5), zone, is_history=True)
