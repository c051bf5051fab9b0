"""The schedule doesn't matter: any sequence of runs stores what one backfill does."""

import pandas as pd
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from support import oracle
from support.datasets import METRICS, generate_dataset, get_date
from support.state import assert_same_moments, read_moments, run_rollup

DAY_COUNT = 6
CUMULATIVE_METRICS = [
    {"metric": "bought", "event_name": "buy", "aggregation": "conversion", "window_end": "2d"},
    {"metric": "returned", "event_name": "visit", "aggregation": "count", "window_start": "30h"},
]


def make_dataset(seed, newcomers, second_start, is_assigned_before_launch):
    dataset = generate_dataset(seed, newcomers, experiments=("exp", "second"), late=0.15, rate=0.8)
    dataset["metrics"] = pd.DataFrame(METRICS + CUMULATIVE_METRICS)
    dataset["experiments"] = dataset["experiments"].assign(
        weights=["poisson", "half_sample"],
        subsets=[None, 32],
        segment_by=["country|device", None],
        starts_on=[get_date(1), get_date(second_start)],
        ends_on=[None, get_date(5)],
        assigned_before_launch=[False, is_assigned_before_launch],
    )
    return dataset


def select_loaded(rows, through, zone):
    return rows[oracle.get_local_dates(rows.loaded_at, zone) <= pd.Timestamp(get_date(through))]


@settings(
    max_examples=4,
    deadline=None,
    derandomize=True,
    phases=[Phase.generate],
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    dataset=st.builds(
        make_dataset,
        st.integers(0, 2**32),
        st.tuples(
            st.sampled_from([900, 200, 15]), *[st.sampled_from([70, 0, 6, 500])] * (DAY_COUNT - 1)
        ),
        st.integers(1, 3),
        st.booleans(),
    ),
    zone=st.sampled_from(["America/Chicago", "UTC", "Australia/Lord_Howe"]),
    run_days=st.lists(st.integers(1, DAY_COUNT - 1), min_size=2, max_size=2, unique=True),
    is_next_day_loading=st.booleans(),
)
def test_any_schedule_and_partitioning_matches_the_backfill(
    project, dataset, zone, run_days, is_next_day_loading
):
    options = {"timezone": zone, "event_retention_days": 30}
    project.reset()
    project.load(**dataset)
    run_rollup(project, DAY_COUNT, **options)
    backfill = read_moments(project)

    project.reset()
    for index, through in enumerate([*sorted(run_days), DAY_COUNT]):
        loaded = {
            role: select_loaded(dataset[role], through + is_next_day_loading, zone)
            for role in ("assignments", "events")
        }
        project.load(**dataset | loaded)
        # About three hash partitions, in the second run.
        size = 4 * len(loaded["assignments"]) // 5 + 1 if index == 1 else None
        run_rollup(project, through, rows_at_a_time=size, **options)
    assert_same_moments(read_moments(project), backfill)
