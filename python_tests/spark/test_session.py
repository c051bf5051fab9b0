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
