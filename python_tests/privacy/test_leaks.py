from support import hashing
from support.datasets import generate_dataset, get_date, get_time
from support.project import Project
from support.state import run_operation


def test_no_id_hash_or_key_reaches_a_table_or_a_file(tmp_path):
    """The raw rows live in Parquet files outside the project, so any copy of them is a leak."""
    raw = tmp_path / "raw"
    raw.mkdir()
    project = Project(tmp_path / "project", has_random_noise=True)
    project.writes_artifacts = True
    project.keys = key = "CANARYKEY-0123456789abcdef0123456789abcdef"
    dataset = generate_dataset(newcomers=(900, 60, 60, 60), segment_by="device", late=0.1)
    for role in ("assignments", "events"):
        dataset[role]["unit_id"] = "CANARYID-" + dataset[role].unit_id
        project.write(f"models/my_{role}.sql", f"from '{raw / role}.parquet'")
        dataset[role].to_parquet(raw / f"{role}.parquet")
    project.load(**{role: dataset[role] for role in ("experiments", "variants", "metrics")})
    digests = [
        hashing.compute_unit_digest(unit, key) for unit in dataset["assignments"].unit_id[:20]
    ]
    secrets = [b"CANARY", *(digest[:15].encode() for digest in digests)]
    secrets += [int(digest[49:], 16).to_bytes(8, "little") for digest in digests]

    def assert_clean():
        files = [path for path in project.directory.rglob("*") if path.is_file()]
        files = [path for path in files if "dbt_packages" not in path.parts]
        assert {"dbt.log", "run_results.json", "warehouse.duckdb"} <= {path.name for path in files}
        for path in files:
            content = path.read_bytes()
            assert not [secret for secret in secrets if secret in content], path
        for table in project.sql("select schema_name, table_name from duckdb_tables()"):
            query = "from {schema_name}.{table_name} as t where t::varchar like '%CANARY%'"
            assert project.sql(query.format(**table)) == []

    logging = ("--log-level-file", "debug")
    project.dbt("run", *logging, through=get_date(2))
    assert b"unlinked__units" in (project.directory / "logs" / "dbt.log").read_bytes()
    assert_clean()

    events = dataset["events"].astype({"value": str, "occurred_at": str})
    is_third = events.loaded_at >= get_time(3)
    for column in ("value", "occurred_at"):
        damaged = events.assign(**{column: events[column].mask(is_third, "CANARYVALUE")})
        damaged.to_parquet(raw / "events.parquet")
        assert not project.dbt("build", *logging, through=get_date(4), check=False).success
    # Columns that have traded places put ids where names belong.
    events.assign(event_name=events.unit_id).to_parquet(raw / "events.parquet")
    swapped = dataset["assignments"].assign(variant=dataset["assignments"].unit_id)
    swapped.to_parquet(raw / "assignments.parquet")
    assert not project.dbt("run", *logging, through=get_date(4), check=False).success
    for project.keys in ("CANARYKEY", key + "x"):
        assert not project.dbt("run", *logging, through=get_date(4), check=False).success
    run_operation(project, "list_keys")
    assert_clean()
