"""A database that a release wrote opens with the same effects, and goes on without its events."""

import pandas as pd
import pytest
from support import released
from support.released import DAY_COUNT, STORED_DAY_COUNT, get_date, read_results
from support.state import get_result_row

RELEASES = sorted(path.name.split(".")[0] for path in released.RELEASED_DIRECTORY.glob("*.xz"))
DAILY_RESULTS = """
    select experiment_id, metric, as_of_date, control_units, treatment_units, effect, std_error
    from experiment_results_daily where segment_name = 'all' and method = 'cluster' order by all
"""


@pytest.mark.parametrize("name", RELEASES)
def test_a_released_store_opens_with_the_same_effects_and_goes_on(project, name):
    project.privacy_rho = None
    released.restore_release(project, name)
    inputs, stored_through = released.generate_inputs(), get_date(STORED_DAY_COUNT)
    released_results, released_days = read_results(project), project.frame(DAILY_RESULTS)

    project.dbt("run", through=stored_through)
    results = read_results(project)
    is_whole_arm = results.index.get_level_values("segment_value") == "all"
    columns = ["control_units", "treatment_units", "control_mean", "treatment_mean", "effect"]
    pd.testing.assert_frame_equal(
        results.loc[is_whole_arm, columns], released_results.loc[is_whole_arm, columns]
    )
    # The events were purged before the upgrade, so no day stays pending, and each is history.
    assert project.sql("from unlinked_store_pending") == []
    days = project.frame(DAILY_RESULTS)
    pd.testing.assert_frame_equal(days.iloc[:, :5], released_days.iloc[:, :5])
    is_rare = days.metric.eq("refunds") | days.experiment_id.isin(["small", "ramp"])
    errors = (days.effect - released_days.effect).abs().fillna(0)
    assert (errors <= 1e-9 + is_rare * 0.2 * days.std_error.fillna(0)).all()

    released.load_later_events(project, inputs)
    outcome = project.dbt("build", through=get_date(DAY_COUNT), check=False)
    assert [n for n in range(1, 6) if f"rolled {get_date(n)}" in outcome.log] == [4, 5]
    assert project.sql("from experiment_health where status = 'fail'") == []
    assert outcome.success, outcome.log
    released.assert_equal_to_oracle(read_results(project), inputs)


def test_text_load_dates_west_of_utc_stop_the_migration_until_they_are_cast(project):
    released.restore_release(project, "format_1")
    stored = project.sql("from unlinked_store order by all")
    events = released.generate_inputs()["events"]
    events = events.assign(loaded_at=events.loaded_at.dt.strftime("%Y-%m-%d"))
    command = ["run", "--select", "+unlinked_store"]
    settings = {"timezone": "America/Chicago", "through": get_date(STORED_DAY_COUNT)}

    project.load(events=events)
    outcome = project.dbt(*command, check=False, **settings)
    assert "loaded_at of the events input (my_events) has text dates" in outcome.log
    assert project.sql("from unlinked_store order by all") == stored

    project.sql("alter table raw.events alter loaded_at type timestamp")
    assert "migrated unlinked_store" in project.dbt(*command, **settings).log


def test_a_ratio_that_began_after_its_denominator_keeps_its_own_days(project):
    released.restore_release(project, "format_2")
    project.sql(
        "delete from unlinked_store where metric = 'order_value' and batch_date <= ?", [get_date(1)]
    )
    query = """
        select sum(total) filter (metric = 'order_value')
            / sum(total) filter (metric = 'orders') as mean
        from unlinked_moments
        where experiment_id = 'default' and variant = 'a' and segment_name = 'all'
            and period = 'outcome' and batch_date > ?
    """
    (expected,) = project.sql(query, [get_date(1)])
    project.dbt("run", through=get_date(STORED_DAY_COUNT))
    result = get_result_row(project, "order_value", experiment="default")
    assert result["control_mean"] == pytest.approx(expected["mean"])
