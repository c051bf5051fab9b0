"""What the package requires of Spark's session, and leaves in it."""

import pytest
from support.datasets import generate_dataset, get_date

pytestmark = pytest.mark.spark


def test_a_failed_run_releases_its_ids_key_and_options(engines, monkeypatch):
    from dbt.adapters.spark.session import Cursor

    execute = Cursor.execute

    def execute_or_fail(cursor, sql, *parameters):
        is_failing = "create table moments.unlinked__stored_partitions" in sql
        execute(cursor, "select missing_column" if is_failing else sql, *parameters)

    engines.load(**generate_dataset(newcomers=(40,)))
    monkeypatch.setattr(Cursor, "execute", execute_or_fail)
    outcome = engines.spark.on_spark(
        "run", "-s", "+unlinked_store", through=get_date(1), check=False
    )
    assert "missing_column" in outcome.log
    assert engines.query_spark("show views like 'unlinked__*'") == []
    assert not list(engines.spark.tables.glob("unlinked__*"))
    for option in ("storeAnalyzedPlanForView", "inlineCTEInCommands"):
        assert engines.query_spark(f"set spark.sql.legacy.{option}")[0].value == "false"


def test_a_running_session_without_encryption_is_refused(engines):
    engines.start_spark().stop()
    session = engines.start_spark({"spark.io.encryption.enabled": "false"})
    try:
        outcome = engines.spark.on_spark("run-operation", "unlinked.validate_profile", check=False)
    finally:
        session.stop()
    assert "If Spark is already running" in outcome.log


def test_a_shared_server_is_refused_unless_accepted(engines, monkeypatch):
    """The profile says `method: thrift`, and its connections go to the local session."""
    from dbt.adapters.spark import connections, session

    def open_session(_, connection):
        connection.handle = session.SessionConnectionWrapper(session.Connection())
        connection.state = "open"
        return connection

    def use_thrift(credentials):
        credentials.method, credentials.database = connections.SparkConnectionMethod.THRIFT, None

    monkeypatch.setattr(connections.SparkCredentials, "__post_init__", use_thrift)
    monkeypatch.setattr(connections.SparkConnectionManager, "open", classmethod(open_session))
    command = ("run-operation", "unlinked.validate_profile")
    assert "any SQL user can read the key" in engines.spark.on_spark(*command, check=False).log
    engines.spark.on_spark(*command, allow_shared_server=True)


def test_a_table_keeps_any_catalog_but_the_current_one(engines):
    engines.query_spark("create schema moments")
    engines.query_spark("create table moments.raw_events (n int) using parquet")
    engines.query_spark("create view moments.events as select * from moments.raw_events")
    engines.spark.write(
        "macros/resolve_tables.sql",
        """
        {% macro resolve_tables(names) %}
            {% for name in names %}
                {% set tables = unlinked.list_scanned_tables("moments.events") %}
                {% do log("found " ~ unlinked.get_raw_table(name, "events", tables), true) %}
            {% endfor %}
        {% endmacro %}
        """,
    )
    names = "{names: [raw_events, spark_catalog.moments.raw_events, lake.moments.raw_events]}"
    log = engines.spark.on_spark(
        "run-operation", "resolve_tables", "--args", names, check=False
    ).log
    assert log.count("found moments.raw_events") == 2
    assert "lake.moments.raw_events is not a table that the events input reads" in log
