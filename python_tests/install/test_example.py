import gzip
import io
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path

import duckdb
import pytest
from install.example import EXAMPLE, Example

FILE = "data/events/2026-03-05.csv"
HEADER = "unit_id,event_name,value,occurred_at\n"
ROWS = "buyer-1,order,12.5,2026-03-05 10:00:00\nbuyer-2,visit,,2026-03-05 23:30:00\n"
PLAIN = HEADER + ROWS


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """The example after every command of its README. Copies of the events are kept in raw/."""
    shop = Example(tmp_path_factory.mktemp("example"))
    shop.printed = []
    readme = (EXAMPLE / "README.md").read_text(encoding="utf-8")
    for line in "".join(re.findall(r"```sh\n(.*?)```", readme, re.DOTALL)).splitlines():
        program, *arguments = shlex.split(line)
        if program == "export":
            path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
            script = f"{line}; echo $DBT_ENV_SECRET_UNLINKED_KEYS"
            key = subprocess.check_output(script, shell=True, env={"PATH": path}, text=True)
            shop.keys = key.strip()
        elif program == "dbt":
            shop.dbt(*arguments)
        else:
            assert program == "python"
            # One purge and the report run as real processes.
            if arguments[0] == "-m" or len(shop.printed) == 2:
                output = shop.python(*arguments)
            else:
                with redirect_stdout(io.StringIO()) as stdout:
                    shop.run_script(*arguments)
                output = stdout.getvalue()
            shop.printed.append((line, output, shop.list_event_files()))
            shutil.copytree(
                shop.directory / "data/events", shop.directory / "raw", dirs_exist_ok=True
            )
    return shop


@pytest.fixture
def restored_shop(shop, tmp_path):
    """The shop, with its data and database put back afterwards."""
    for name in ("data", "raw", "exports"):
        shutil.copytree(shop.directory / name, tmp_path / name)
    shutil.copy(shop.database, tmp_path)
    yield shop
    for name in ("data", "raw", "exports"):
        shutil.rmtree(shop.directory / name)
    shutil.copytree(tmp_path, shop.directory, dirs_exist_ok=True)


def read_events(shop, files, check=True):
    for name, content in files.items():
        (shop.directory / name).write_bytes(
            content if isinstance(content, bytes) else content.encode()
        )
    return shop.dbt("run", "-s", "events", check=check)


def test_each_day_is_purged_once_confirmed(shop):
    left = [files for line, _, files in shop.printed if "purge.py" in line]
    assert left == [["2026-03-02.csv"], [], [], []]
    assert "Would delete data/events/2026-03-02.csv" in shop.printed[1][1]
    assert shop.sql("from events") == []
    assert shop.sql("select sum(row_count) as n from unlinked_purge_log") == shop.sql(
        "select (select count(*) from 'raw/*.csv') + (select count(*) from 'raw/*.parquet') as n"
    )
    assert "order_value" in shop.printed[-1][1]


def compute_expected_result(shop):
    """The unit counts and the effect on revenue, from the copies of every delivered file."""

    def read_files(directory):
        path = shop.directory / directory
        return f"(from '{path}/*.csv' union all from '{path}/*.parquet')"

    (control_units, control), (treated_units, treated) = duckdb.sql(f"""
        select count(distinct unit_id), sum(value) / count(distinct unit_id)
        from {read_files("data/assignments")} left join {read_files("raw")} using (unit_id)
        group by variant order by variant
    """).fetchall()
    return [(control_units, treated_units, pytest.approx(treated - control, rel=1e-9), "ok")]


def read_exported_result(shop):
    return duckdb.sql(f"""
        select control_units, treatment_units, effect, status
        from '{shop.directory}/exports/experiment_results.parquet'
        where metric = 'revenue' and method = 'cluster'
    """).fetchall()


def test_the_exported_effect_is_that_of_the_deleted_rows(shop):
    assert read_exported_result(shop) == compute_expected_result(shop)


def test_no_id_and_no_key_is_left_outside_the_data(shop):
    assert shop.find_leaks("buyer-") == shop.find_leaks(shop.keys) == []


def test_files_as_people_save_them_give_the_same_rows(restored_shop):
    orders = [(f"buyer-{n}", "order", f"{n}.5", "10:00:00") for n in range(200)]
    plain = HEADER + "".join(f"{u},{name},{value},DAY {time}\n" for u, name, value, time in orders)
    lines = [line.split(",") for line in plain.splitlines()]
    forms = [
        plain,
        plain.replace(",", ";"),
        plain.replace(",", "\t"),
        "\ufeff" + plain,
        plain.replace("\n", "\r\n"),
        plain.replace("\n", "\r\n", 7),
        plain.replace(HEADER, "Unit ID, EVENT_NAME ,Value,Occurred_At\n"),
        plain.replace("\nbuyer-7,", "\n\n,,,\n  \nbuyer-7,") + "\n\n",
        plain.replace(",", " , "),
        "".join('"a,b","' + '","'.join(reversed(cells)) + '"\n' for cells in lines),
    ]
    days = [f"2026-03-{5 + n:02}" for n in range(len(forms) + 1)]
    files = {
        f"data/events/{day}.csv": form.replace("DAY", day)
        for day, form in zip(days, forms, strict=False)
    }
    files[f"data/events/{days[-1]}.csv.gz"] = gzip.compress(plain.replace("DAY", days[-1]).encode())
    read_events(restored_shop, files)
    rows = restored_shop.sql(
        "select * exclude (loaded_at, filename) from events order by occurred_at, value::double"
    )
    assert [tuple(row.values()) for row in rows] == [
        (unit_id, name, value, f"{day} {time}")
        for day in days
        for unit_id, name, value, time in orders
    ]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({FILE: ""}, "is empty"),
        ({FILE: "Shop export\n\n" + PLAIN}, "no title above it"),
        ({FILE: ROWS}, "has no column unit_id"),
        ({FILE: PLAIN.encode("utf-16")}, "must be UTF-8"),
        ({FILE: (PLAIN + "buyer-é,visit,,\n").encode("cp1252")}, "line 4 (invalid encoding)"),
        ({FILE: PLAIN + "buyer-3,order,1,5,2026-03-05\n"}, "more cells than the header"),
        ({FILE: PLAIN + "buyer-3,order"}, "line 4 (missing columns)"),
        ({FILE: PLAIN + '"buyer-3,order,1,2026-03-05\n' + ROWS}, "line 4"),
        ({FILE: PLAIN + '"buyer-3,order\nbuyer-4",order,1,2026-03-05\n'}, "stray quote"),
        ({"data/events/2026-03-05 copy.csv": PLAIN}, "not named for a day"),
        ({FILE: PLAIN, FILE + ".gz": b""}, "count rows twice"),
    ],
)
def test_a_broken_file_is_named_with_its_cause_and_never_quoted(restored_shop, files, cause):
    outcome = read_events(restored_shop, files, check=False)
    assert not outcome.success
    assert "data/events/2026-03-05" in outcome.log
    assert cause in outcome.log
    assert "buyer-" not in outcome.log
    assert restored_shop.find_leaks("buyer-") == []


def deliver_files(shop, day, events_path):
    """Delivers a day, with its events at `events_path` and a copy for the oracle."""
    shop.run_script("deliver.py", day)
    delivered = shop.directory / f"data/events/{day}.csv"
    shutil.copy(delivered, shop.directory / "raw")
    (shop.directory / events_path).parent.mkdir(exist_ok=True)
    delivered.rename(shop.directory / events_path)


def roll_up(shop):
    return shop.dbt("run", "-s", "+unlinked_store")


def test_a_late_file_is_counted_once_and_then_deleted(restored_shop):
    shop = restored_shop
    deliver_files(shop, "2026-03-05", "late.csv")
    deliver_files(shop, "2026-03-06", "data/events/march [1]/2026-03-06.csv")
    roll_up(shop)
    (shop.directory / "late.csv").rename(shop.directory / FILE)

    # This is purge.py killed before it has deleted the file that it logged.
    shop.dbt("run-operation", "purge_files", "--args", "{confirm: true}")
    assert shop.list_event_files() == ["2026-03-05.csv", "2026-03-06.csv"]
    shop.dbt("run")
    assert read_exported_result(shop) == compute_expected_result(shop)
    shop.run_script("purge.py", "--confirm")
    assert shop.list_event_files() == []


def test_purge_keeps_files_that_the_store_has_not_counted(restored_shop):
    shop = restored_shop
    deliver_files(shop, "2026-03-05", FILE)
    roll_up(shop)
    shop.sql("create or replace table unlinked_store as from 'backups/unlinked_store.parquet'")
    assert shop.sql("from rolled_through") == [{"rolled_through": None}]
    shop.run_script("purge.py", "--confirm")
    assert shop.list_event_files() == ["2026-03-05.csv"]

    unreadable = HEADER + "buyer-1,order,canary-value,2026-03-06 10:00:00\n"
    (shop.directory / "data/events/2026-03-06.csv").write_text(unreadable)
    roll_up(shop)
    assert shop.find_leaks("canary-value") == []
    with (shop.directory / FILE).open("a") as file:
        file.write(ROWS)
    shop.run_script("purge.py", "--confirm")
    assert shop.list_event_files() == ["2026-03-05.csv", "2026-03-06.csv"]
