"""event_filter, from the typed text through its canonical form to the rows that it selects."""

from datetime import date

import pandas as pd
import pytest
from support.project import Project

EVENTS = pd.DataFrame(
    {
        "Row Index": range(5),
        "platform": ["ios", "android", "IOS", "a;b|c = 'd'", None],
        "surname": ["O'Brien", "O'Neil", "{{ 1 + 1 }}", "back\\slash", "null"],
        "amount_text": ["999", "1001", "NaN", "abc", None],
        "amount": [0.1, 10.0, float("inf"), -5.0, None],
        "score": pd.array([0.1, 0.2, 0.3, 0.4, None], "Float32"),
        "account": pd.array([2**60, 2**60 + 1, 7, -7, None], "Int64"),
        "is_new": pd.array([True, False, True, False, None], "boolean"),
        "signed_up_on": [date(2026, 3, day) for day in range(1, 5)] + [None],
        "shipped_at": pd.to_datetime([f"2026-03-0{day} 03:00" for day in range(1, 5)] + [None]),
    }
)
SELECTED_ROWS = {
    "platform = ios": [0],
    "Platform=ios | android": [0, 1],
    "platform != ios|android": [2, 3, 4],
    "platform <> ios; platform IS NOT NULL;": [1, 2, 3],
    "platform is null": [4],
    "platform = \"a;b|c = 'd'\"": [3],
    "platform = 'a;b|c = ''d''' | ios; row index >= 1": [3],
    "surname = O'Brien": [0],
    "surname != O'Brien; surname != O'Neil": [2, 3, 4],
    "surname = {{ 1 + 1 }}|back\\slash|'null'": [2, 3, 4],
    "surname = x') --": [],
    "surname starts with O'": [0, 1],
    "platform Starts With 'a;b|' | and": [1, 3],
    "platform does not start with i": [1, 2, 3, 4],
    "platform contains 'c = ' | os; amount contains 1": [0],
    "surname does not contain %|_|\\": [0, 1, 2, 4],
    "platform != 'i*'": [0, 1, 2, 3, 4],
    "amount_text > 1000": [1],
    "amount_text < 1000": [0],
    "amount = 10": [1],
    "amount >= -5; amount <= 1e-1": [0, 3],
    "amount != 0.1": [1, 2, 3, 4],
    "score = 0.1": [0],
    f"account = {2**60 + 1}": [1],
    "account < 7.5": [2, 3],
    "is_new = Yes": [0, 2],
    "is_new != true": [1, 3, 4],
    "signed_up_on >= 2026-03-03": [2, 3],
    # 03:00 UTC is the previous evening in New York.
    "shipped_at = 2026-03-01": [1],
}
ERRORS = {
    "amount_text >= 1.10.0": "Compare it with a number",
    "platform > ios": "Compare it with a number",
    "amount = ten": "Compare it with a number",
    "amount > 1|2": "Give > one value",
    "is_new = maybe": "true or false",
    "signed_up_on > 2026-02-30": "YYYY-MM-DD",
    "platfrom = ios": "names the column platfrom",
    "lower(platform) = ios": "which the events input lacks",
    "platform": "can't be read",
    "platform =": "can't be read",
    "amount => 1": "can't be read",
    "platform in (ios)": "can't be read",
    "platform = ios; drop table raw.events": "can't be read",
    "platform != i*": "`starts with`",
    "platform contains": "can't be read",
    "platform = null": "Write `is null`",
    "platform = ios, android": "more than one way",
    "platform = ios and amount > 1": "more than one way",
    "platform = 'ios' or 1": "more than one way",
    "platform = \u201cios\u201d": "straight quotes",
}
APPLY_FILTERS = """
-- depends_on: {{ ref('unlinked', 'unlinked_metrics') }} {{ ref('my_events') }}
{{ config(materialized="table") }}
{% if execute %}
    {% set columns = unlinked.get_input_columns("events", []) %}
    {% for row in run_query("select metric, event_filter from unlinked_metrics") %}
        {% set rendered = unlinked.render_event_filter(row[1], columns) %}
        select
            {{ unlinked.quote_literal(row[0]) }} as typed_text,
            {{ unlinked.quote_literal(rendered.error or "") }} as error,
            list({{ rendered.sql }} order by "Row Index") as passes
        from my_events
        {{ "union all" if not loop.last }}
    {% endfor %}
{% endif %}
"""


@pytest.fixture(scope="module")
def applied(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("filters"))
    project.write("models/applied.sql", APPLY_FILTERS)
    project.load(
        events=EVENTS,
        experiments=pd.DataFrame([{"experiment_id": "exp", "starts_on": "2026-03-02"}]),
        metrics=pd.DataFrame(
            {"metric": text, "event_name": "buy", "aggregation": "count", "event_filter": text}
            for text in SELECTED_ROWS | ERRORS
        ),
    )
    project.dbt("run", "--select", "+applied", timezone="America/New_York")
    return {row["typed_text"]: row for row in project.sql("from applied")}


@pytest.mark.parametrize(("text", "expected"), SELECTED_ROWS.items())
def test_selected_rows(applied, text, expected):
    assert applied[text]["error"] == ""
    assert applied[text]["passes"] == [index in expected for index in range(len(EVENTS))]


@pytest.mark.parametrize(("text", "expected"), ERRORS.items())
def test_refusals(applied, text, expected):
    assert expected in applied[text]["error"]
    assert not any(applied[text]["passes"])
