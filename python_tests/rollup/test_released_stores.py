"""A database that a release wrote opens with the same effects, and goes on without its events."""

import pandas as pd
import pytest
from support import released
from support.released import DAY_COUNT, STORED_DAY_COUNT, get_date, read_results

RELEASES = sorted(path.name.split(".")[0] for path in released.RELEASED_DIRECTORY.glob("*.xz"))
STORED_CELLS = """
    select
        kind, write_id, moment_id, experiment_id, metric, batch_date, units, total, events,
        events_read, events_attributed, cluster_cells, subset_cells
    from unlinked_store
    where kind <> 'source' and batch_date <= ?
    order by all
"""


@pytest.mark.parametrize("name", RELEASES)
def test_a_released_store_opens_with_the_same_effects_and_goes_on(project, name):
    released.restore_release(project, name)
    inputs, stored_through = released.generate_inputs(), get_date(STORED_DAY_COUNT)
    released_results = read_results(project)
    released_cells = project.sql(STORED_CELLS, [stored_through])

    project.dbt("run", through=stored_through)
    columns = ["control_units", "treatment_units", "control_mean", "treatment_mean", "effect"]
    results = read_results(project)
    # A segment that holds only the reserve of `other` has no estimate.
    is_estimated = results.index.get_level_values("segment_value") != "other"
    pd.testing.assert_frame_equal(
        results.loc[is_estimated, columns], released_results.loc[is_estimated, columns]
    )

    released.load_later_events(project, inputs)
    outcome = project.dbt("build", through=get_date(DAY_COUNT))
    assert [n for n in range(1, 6) if f"rolled {get_date(n)}" in outcome.log] == [4, 5]
    assert project.sql(STORED_CELLS, [stored_through]) == released_cells
    released.assert_equal_to_oracle(read_results(project), inputs)
    expected_status = "warn" if name == "format_1" else "pass"
    assert outcome.statuses["store_has_no_format_1_cells"] == expected_status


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
