"""The stored cells against the linked rows and the rules of docs/storage.md."""

import numpy as np
import pandas as pd
import pytest
from support import hashing, oracle
from support.datasets import METRICS, generate_dataset, get_date, get_time
from support.state import run_rollup

MIN_GROUP_SIZE = 10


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
    "slow start": ("UTC", {"newcomers": (90, 40, 1400, 8, 90), "arms": ("a", "b", "c")}),
    # Clocks in Chicago go forward on day 7.
    "clock change": ("America/Chicago", {"newcomers": (700, 9, 70, 0, 0, 50, 50, 50)}),
    "before launch": (
        "Asia/Kolkata",
        {"newcomers": (900, 80, 5, 60, 0, 0), "starts_on": get_date(3), "ends_on": get_date(4)}
        | {"assigned_before_launch": True},
    ),
    "declared sizes": ("UTC", {"newcomers": (2400, 80, 60), "clusters": 128, "subsets": 16}),
}


@pytest.mark.parametrize("name", SCENARIOS)
def test_cells_before_noise_are_the_linked_sums(project, name):
    zone, shape = SCENARIOS[name]
    dataset = add_repeats_and_blanks(generate_dataset(seed=1, late=0.1, **shape), seed=2)
    through = get_date(len(shape["newcomers"]))
    project.load(**dataset)
    run_rollup(project, len(shape["newcomers"]), timezone=zone)
    records = project.frame("from unlinked_moments where period = 'outcome'")
    records = records.set_index(["metric", "variant"])
    assert len(records) == len(METRICS) * len(dataset["variants"])

    for (metric, variant), record in records.iterrows():
        units = oracle.compute_unit_values(dataset, metric, through, zone=zone)
        totals = units.total[units.variant == variant]
        assert record.clusters in ([shape["clusters"]] if "clusters" in shape else [16, 64])
        assert (record.units, record.total) == pytest.approx((len(totals), totals.sum()))
        clusters = [hashing.compute_cluster(unit, record.clusters) for unit in totals.index]
        expected = np.bincount(clusters, totals, record.clusters)
        assert record.cluster_totals == pytest.approx(expected, abs=1e-9)
        if "clusters" in shape and metric == "revenue":
            weights = [hashing.compute_unit_weights(unit, 16) for unit in totals.index]
            assert record.subset_totals == pytest.approx(totals @ np.array(weights))
    project.dbt("test", "--select", "unlinked.moments", "--indirect-selection", "empty")


def test_the_first_day_fixes_the_clusters_and_the_unit_counts_serve_every_size(project):
    dataset = generate_dataset(newcomers=(4000, 4000), pre_days=0)
    dataset["events"].loc[::40, "event_name"] = "refund"
    dataset["metrics"].loc[1, ["metric", "event_name"]] = "refunds", "refund"
    project.load(**dataset)
    for through in (1, 2):
        run_rollup(project, through, privacy_rho=2)
        sizes = project.sql("select distinct metric, clusters from unlinked_moments order by all")
        assert [tuple(row.values()) for row in sizes] == [
            ("days", 32),
            ("refunds", 16),
            ("revenue", 64),
            ("visits", 32),
        ]
    counts = project.frame(
        "select units from cluster_moments where period = 'enrolment' and variant = 'b'"
        " order by cluster"
    )
    units = oracle.select_units(dataset, get_date(2)).query("variant == 'b'")
    expected = np.bincount([hashing.compute_cluster(unit, 64) for unit in units.index])
    assert counts.units.tolist() == expected.tolist()


def test_every_population_has_the_pre_period_of_all_its_units(project):
    dataset = generate_dataset(seed=3, newcomers=(900, 3, 60), segment_by="device")
    project.load(**dataset)
    run_rollup(project, 3)
    stored = project.frame("from unlinked_moments where period = 'pre' and metric = 'visits'")
    units = oracle.select_units(dataset, get_date(3))
    events = dataset["events"].query("event_name == 'visit'").merge(units, on="unit_id")
    before = events.assigned_at - events.occurred_at
    events = events[(before > pd.Timedelta(0)) & (before <= pd.Timedelta(days=3))]
    events = pd.concat([events, events.assign(device="all")])
    assert stored.set_index(["variant", "segment_value"]).total.to_dict() == pytest.approx(
        events.groupby(["variant", "device"]).size().to_dict()
    )


def test_default_subsets_follow_from_the_cluster_cells(project):
    project.load(**generate_dataset(newcomers=(60, 900), weights="half_sample"))
    run_rollup(project, 2, privacy_rho=2)
    where = "period = 'outcome' and metric = 'revenue' and variant = 'a'"
    cells = project.frame(f"from cluster_moments where {where} order by cluster")
    weights = np.array(
        [
            [hashing.compute_table_weight("cluster", c, s, "half_sample") for c in range(16)]
            for s in range(256)
        ]
    )
    subsets = project.frame(f"from subset_moments where {where} order by subset")
    assert subsets.total.tolist() == pytest.approx(weights @ cells.total)
    assert subsets.noise_variance.tolist() == pytest.approx(weights**2 @ cells.noise_variance)


def test_a_segment_value_opens_once_enough_units_have_had_it(project):
    dataset = generate_dataset(seed=5, newcomers=(600, *[300] * 7), segment_by="Country | device")
    project.load(**dataset)
    run_rollup(project, 8)
    counts = project.frame("from unlinked_enrolments")
    sums = counts.groupby(["variant", "batch_date", "segment_name"]).units.sum().unstack()
    assert sums.country.tolist() == sums.device.tolist() == sums["all"].tolist()

    units = oracle.select_units(dataset, get_date(8)).query("country == 'nz'")
    so_far = units.groupby(["loaded_date", "variant"]).size().unstack(fill_value=0).cumsum()
    start = so_far.index[so_far.min(axis=1) >= MIN_GROUP_SIZE][0]
    rare = counts[counts.segment_value == "nz"]
    assert rare.batch_date.min() == start > get_time(2)
    last = rare[rare.batch_date == get_time(8)].set_index("variant")
    later = units[units.loaded_date >= start].variant
    assert last.units.to_dict() == {variant: later.eq(variant).sum() for variant in "ab"}
    assert last.value_units.to_dict() == so_far.iloc[-1].to_dict()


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
    assert counts.units["other (value)"] == 500
    assert counts.units["other"] > 1000


def test_a_histogram_has_no_bounded_bucket_with_too_few_contributors(project):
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
    assert len(records) == 2
    for record in records:
        own = events[events.variant == record["variant"]]
        buckets = pd.DataFrame({k: v for k, v in record.items() if k.startswith("bucket_")})
        is_bounded = (buckets.bucket_lowers * buckets.bucket_uppers).between(0, 1e50, "neither")
        assert is_bounded.sum() > 10
        for bucket in buckets[is_bounded].itertuples():
            members = own[own.measured_value.between(bucket.bucket_lowers, bucket.bucket_uppers)]
            assert len(members) >= bucket.bucket_events >= MIN_GROUP_SIZE
            assert members.unit.nunique() >= MIN_GROUP_SIZE
        assert buckets.bucket_events.sum() == len(own)
        assert np.log2(buckets.bucket_uppers[is_bounded].max()) % 1 == 0
        means = buckets.bucket_totals / buckets.bucket_events
        assert means.max() == pytest.approx(9.99, rel=1e-3)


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
    project.sql("update cluster_moments set total = total * 2 where metric = 'visits'")
    project.sql("alter table unlinked_variants add column unit_id varchar")
    outcome = project.dbt(
        "test", "--select", "unlinked.moments", "--indirect-selection", "empty", check=False
    )
    names = ["cluster_totals_reconcile", "moments_keep_their_grain"]
    for name in [*names, "no_stored_model_has_a_unit_id"]:
        assert outcome.statuses[name] == "fail"
