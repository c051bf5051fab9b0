"""The stored cells against the linked rows and the rules of docs/storage.md."""

import numpy as np
import pandas as pd
import pytest
from support import hashing, oracle
from support.datasets import METRICS, generate_dataset, get_date, get_time
from support.state import run_rollup

MIN_GROUP_SIZE = 10
EPOCH = pd.Timestamp("1970-01-01")


def select_contributions(dataset, metric, through, zone="UTC"):
    """What each unit's total and events grew by on each day, by the oracle."""
    frames = []
    for number in range(1, through + 1):
        units = oracle.compute_unit_values(dataset, metric, get_date(number), zone=zone)
        events = oracle.select_counted_events(dataset, metric, get_date(number), zone=zone)
        counts = events.groupby("unit").size().reindex(units.index, fill_value=0)
        frames.append(
            units[["variant", "total"]].assign(events=counts, batch_date=get_time(number))
        )
    rows = pd.concat(frames).reset_index()
    sums = rows[["total", "events"]]
    return rows.assign(**(sums - sums.groupby(rows.unit_id).shift(fill_value=0)).round(9))


def round_down_to_power_of_two(limit):
    return 2 ** int(np.log2(limit)) if limit >= 1 else 0


def add_repeats_and_blanks(dataset, seed):
    """Adds repeated exposures, some to another arm, and events with no id or value."""
    rng = np.random.default_rng(seed)
    repeats = dataset["assignments"].sample(200, random_state=seed)
    later = pd.to_timedelta(rng.integers(0, 3, len(repeats)) * 7, unit="h")
    repeats = repeats.assign(
        variant=rng.choice(dataset["variants"].variant, len(repeats)),
        assigned_at=repeats.assigned_at + later,
        loaded_at=repeats.assigned_at + later,
    )
    events = dataset["events"].copy()
    events.loc[events.index[::17], "value"] = None
    events.loc[events.index[::29], "unit_id"] = None
    events.loc[events.index[::31], "value"] *= -1
    assignments = pd.concat([dataset["assignments"], repeats])
    return dataset | {"assignments": assignments, "events": events}


SCENARIOS = {
    "slow start": ("UTC", {"newcomers": (12, 40, 1400, 8, 90), "arms": ("a", "b", "c")}),
    # Clocks in Chicago go forward on day 7.
    "clock change": ("America/Chicago", {"newcomers": (700, 9, 70, 0, 0, 50, 50, 50)}),
    "before launch": (
        "Asia/Kolkata",
        {"newcomers": (900, 80, 5, 60, 0, 0), "starts_on": get_date(3), "ends_on": get_date(4)}
        | {"assigned_before_launch": True},
    ),
    "declared sizes": ("UTC", {"newcomers": (2400, 80, 60), "clusters": 128}),
}


@pytest.mark.parametrize("name", SCENARIOS)
def test_outcome_cells_are_the_linked_sums_merged_and_rounded(project, name):
    zone, shape = SCENARIOS[name]
    dataset = add_repeats_and_blanks(generate_dataset(seed=1, late=0.1, **shape), seed=2)
    last, declared = len(shape["newcomers"]), shape.get("clusters")
    project.load(**dataset)
    run_rollup(project, last, timezone=zone)
    records = project.frame("from unlinked_moments where period = 'outcome'")
    records = records.set_index(["metric", "variant", "batch_date"])

    checked_count = 0
    for metric in (row["metric"] for row in METRICS):
        contributions = select_contributions(dataset, metric, last, zone)
        for (variant, date), units in contributions.groupby(["variant", "batch_date"]):
            if not units.events.any():
                assert (metric, variant, date) not in records.index
                continue
            record, values = records.loc[metric, variant, date], units.total[units.total != 0]
            limit = min(declared, max(16, len(values) / MIN_GROUP_SIZE)) if declared else 16
            cluster_count = round_down_to_power_of_two(min(len(units) / MIN_GROUP_SIZE, limit))
            assert record.clusters == cluster_count
            if cluster_count == 0 or values.empty:
                assert cluster_count or pd.isna(record.total)
                continue
            assert (record.total, record.events) == pytest.approx(
                (values.sum(), units.events.sum())
            )
            base = 2 ** np.floor(np.log2((values**2).mean()) / 2 + 0.5 + 1e-9)
            assert record.rounding_base == base / (8 if declared else 1)

            clusters = [hashing.compute_cluster(unit, cluster_count) for unit in units.unit_id]
            stored = {cell["cluster"]: cell for cell in record.cluster_cells}
            for cluster, total in units.total.groupby(clusters).sum().items():
                index = cluster if cluster_count > 1 else -1
                parts = ["exp", (date - EPOCH).days, "outcome", variant, 0, "all", "all", index]
                offset = hashing.compute_rounding_offset(parts, 0)
                expected = record.rounding_base * np.floor(total / record.rounding_base + offset)
                assert stored.get(index, {"total": 0})["total"] == expected
                checked_count += 1
    assert checked_count > 200
    assert not project.sql(
        "from cluster_moments where coalesce(event_total, event_squares) is not null"
    )
    project.dbt("test", "--select", "unlinked.moments", "--indirect-selection", "empty")


def test_clusters_grow_with_the_arm_and_the_unit_counts_serve_every_size(project):
    dataset = generate_dataset(newcomers=(150,), pre_days=0)
    project.load(**dataset)
    project.sql(
        """insert into raw.assignments by name
        select 'exp' as experiment_id, 'extra-' || n as unit_id, 'a' as variant,
            $1 + to_days(least(n // 130000, 1)::int) as assigned_at, assigned_at as loaded_at
        from range(260000) as t(n)""",
        [get_time(2)],
    )
    project.sql(
        "insert into raw.events select 'unit-' || n, 'visit', 1, $1 + to_days(d::int) as t, t"
        " from range(150) as u(n), range(2) as v(d)",
        [get_time(2, 9)],
    )
    run_rollup(project, 3)
    sizes = project.frame(
        "select clusters from unlinked_moments where metric = 'visits' and variant = 'a'"
        " order by batch_date"
    )
    assert sizes.clusters.tolist() == [4, 32, 64]
    counts = project.frame(
        "select cluster, sum(units) as units from cluster_moments where period = 'enrolment'"
        " and variant = 'b' group by all order by all"
    )
    units = oracle.select_units(dataset, get_date(3)).query("variant == 'b'")
    expected = pd.Series([hashing.compute_cluster(unit, 64) for unit in units.index])
    assert dict(counts.to_numpy()) == expected.value_counts().to_dict()


def test_covariates_need_five_times_the_minimum_and_segments_have_none(project):
    dataset = generate_dataset(seed=3, newcomers=(900, 60, 130), segment_by="device")
    project.load(**dataset)
    run_rollup(project, 3)
    stored = project.frame("from unlinked_moments where period <> 'outcome' and metric = 'visits'")
    assert set(stored.segment_name) == {"all"}
    units = oracle.select_units(dataset, get_date(3))
    events = dataset["events"].query("event_name == 'visit'").merge(units, on="unit_id")
    before = events.assigned_at - events.occurred_at
    events = events[(before > pd.Timedelta(0)) & (before <= pd.Timedelta(days=3))]
    stored = stored.set_index(["variant", "batch_date"])
    for key, newcomer_count in units.groupby(["variant", "loaded_date"]).size().items():
        cluster_count = round_down_to_power_of_two(newcomer_count / (5 * MIN_GROUP_SIZE))
        assert (key in stored.index) == (cluster_count > 0)
        if cluster_count:
            record = stored.loc[key]
            expected = ((events.variant == key[0]) & (events.loaded_date == key[1])).sum()
            assert record.clusters == cluster_count
            assert record.total == sum(cell["total"] for cell in record.cluster_cells)
            assert abs(record.total - expected) < cluster_count * record.rounding_base
            assert pd.isna(record.event_total) and pd.isna(record.contributors)


def test_default_subsets_follow_from_the_cluster_cells(project):
    project.load(**generate_dataset(newcomers=(60, 900), weights="half_sample"))
    run_rollup(project, 2)
    where = "period = 'outcome' and metric = 'revenue' and variant = 'a' and batch_date = "
    (pooled,) = project.sql(f"from subset_moments where {where} '{get_date(1)}'")
    assert pooled["subset"] == -1
    cells = project.frame(f"from cluster_moments where {where} '{get_date(2)}'")
    expected = [
        sum(
            cell.total
            * hashing.compute_table_weight("cluster", cell.cluster, subset, "half_sample")
            for cell in cells.itertuples()
        )
        for subset in range(256)
    ]
    subsets = project.frame(f"from subset_moments where {where} '{get_date(2)}' order by subset")
    assert subsets.total.tolist() == expected


def test_segments_leave_no_small_group_by_subtraction(project):
    dataset = generate_dataset(seed=5, newcomers=(1600, 90, 14, 200), segment_by="Country | device")
    project.load(**dataset)
    run_rollup(project, 4)
    enrolments = project.frame("from unlinked_enrolments")
    assert set(enrolments.segment_value) == {"all", "other", "us", "uk", "phone", "desk"}
    assert enrolments.units.min() >= MIN_GROUP_SIZE
    sums = enrolments.groupby(["variant", "batch_date", "segment_name"]).units.sum().unstack()
    assert sums.country.tolist() == sums.device.tolist() == sums["all"].tolist()

    # Exactly min_group_size units of each arm are reserved.
    units = oracle.select_units(dataset, get_date(4))
    last = enrolments[
        (enrolments.batch_date == get_time(4)) & (enrolments.segment_name == "device")
    ]
    named = last[last.segment_value != "other"].set_index(["variant", "segment_value"])
    reserved = units.groupby("variant").size() - named.groupby("variant").units.sum()
    assert reserved.tolist() == [MIN_GROUP_SIZE, MIN_GROUP_SIZE]
    assert named.value_units.to_dict() == units.groupby(["variant", "device"]).size().to_dict()

    for record in project.sql("from unlinked_moments where segment_name <> 'all'"):
        assert record["total"] == sum(cell["total"] for cell in record["cluster_cells"])
        assert record["total"] % record["rounding_base"] == 0


def test_a_real_value_named_other_is_kept_apart_from_the_overflow(project):
    dataset = generate_dataset(newcomers=(8000,), pre_days=0, rate=0.2, segment_by="country")
    assignments = dataset["assignments"]
    assignments["country"] = [f"country {n % 120}" for n in range(8000)]
    assignments.loc[:499, "country"] = "other"
    project.load(**dataset)
    run_rollup(project, 1)
    counts = project.frame(
        "select segment_value, sum(units) as units, sum(value_units) as value_units"
        " from unlinked_enrolments where segment_name = 'country' group by all"
    ).set_index("segment_value")
    assert len(counts) == 101
    assert counts.value_units["other (value)"] == 500
    assert 480 <= counts.units["other (value)"] <= 500
    assert counts.units["other"] > 1000


def test_a_histogram_has_no_bucket_with_too_few_contributors(project):
    dataset = generate_dataset(seed=7, newcomers=(700, 0), pre_days=0)
    dataset["events"].loc[::4, "value"] = 9.99
    dataset["events"].loc[::9, "value"] *= -1
    dataset["metrics"] = pd.DataFrame(
        [{"metric": "p50", "event_name": "visit", "aggregation": "event_quantile"}]
    ).assign(quantile_level=0.5)
    project.load(**dataset)
    run_rollup(project, 2)
    events = oracle.select_counted_events(dataset, "p50", get_date(2))
    records = project.sql("from unlinked_moments")
    assert len(records) == 4
    for record in records:
        is_own = events.loaded_at.dt.date == record["batch_date"]
        own = events[is_own & (events.variant == record["variant"])]
        for bucket in record["histogram"]:
            members = own[own.measured_value.between(bucket["lower"], bucket["upper"])]
            assert len(members) == bucket["events"]
            assert members.unit.nunique() >= MIN_GROUP_SIZE
        assert sum(bucket["events"] for bucket in record["histogram"]) == len(own)
        assert np.log2(record["histogram"][-1]["upper"]) % 1 == 0


def test_many_metrics_go_through_in_several_passes(project):
    dataset = generate_dataset(seed=6, newcomers=(500, 40))
    dataset["metrics"] = pd.DataFrame(
        {"metric": f"cap_{n}", "event_name": "buy", "aggregation": "sum", "cap": n + 0.5}
        for n in range(19)
    )
    project.load(**dataset)
    run_rollup(project, 2)
    totals = project.frame(
        "select metric, sum(total) from unlinked_moments where period = 'outcome' group by all"
    )
    assert len(totals) == 19
    for metric, total in totals.to_numpy()[::6]:
        assert total == pytest.approx(
            oracle.compute_unit_values(dataset, metric, get_date(2)).total.sum()
        )


def test_the_data_tests_catch_damage(project):
    project.load(**generate_dataset(newcomers=(3000, 50)))
    run_rollup(project, 2)
    project.sql(
        "insert into cluster_moments from cluster_moments where period = 'enrolment' limit 1"
    )
    project.sql("update subset_moments set total = total * 2 where metric = 'visits'")
    project.sql("alter table unlinked_variants add column unit_id varchar")
    outcome = project.dbt(
        "test", "--select", "unlinked.moments", "--indirect-selection", "empty", check=False
    )
    names = ["cluster_totals_reconcile", "subset_totals_reconcile", "moments_keep_their_grain"]
    for name in [*names, "no_stored_model_has_a_unit_id"]:
        assert outcome.statuses[name] == "fail"
