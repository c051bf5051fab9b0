"""A user's project whose assignments and events are in a real PostgreSQL server."""

import io
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from importlib.resources import files

import duckdb
import psycopg2
import yaml
from retention.routine import RAW_ROLES, Routine
from support.project import EXPERIMENT_ROLES, Project

PASSWORD_VARIABLE = "DBT_ENV_SECRET_PGPASSWORD"
ROLE_PASSWORD = "canary-pass'word"
SERVER_SETTINGS = {
    "autovacuum": "off",  # Its transactions would look like writes.
    "fsync": "off",
    "log_statement": "all",
    "shared_preload_libraries": "pg_stat_statements",
    "timezone": "Asia/Tokyo",
}
COLUMN_TYPES = {"O": "text", "f": "double precision", "i": "bigint", "M": "timestamptz"}


def find_extension(name):
    (path,) = files(f"duckdb_extension_{name}").glob(f"extensions/*/{name}.duckdb_extension")
    return str(path)


class Database:
    """The database `shop`. Tests use it as the superuser, and dbt as the role `analyst`."""

    def __init__(self, server):
        self.server = server
        self.sql("create role analyst login password %s", [ROLE_PASSWORD], name="postgres")
        self.sql("create extension pg_stat_statements", name="postgres")

    def connect(self, name="shop"):
        return closing(
            psycopg2.connect(
                host=str(self.server.directory),
                port=5432,
                dbname=name,
                user="postgres",
                password=self.server.password,
                options="-c timezone=UTC -c log_statement=none",
            )
        )

    def sql(self, query, parameters=None, name="shop"):
        with self.connect(name) as connection:
            connection.autocommit = True
            cursor = connection.cursor()
            cursor.execute(query, parameters)
            return cursor.fetchall() if cursor.description else None

    def fetch_value(self, query, name="shop"):
        [(value,)] = self.sql(query, name=name)
        return value

    def reset(self):
        self.sql("drop database if exists shop with (force)", name="postgres")
        self.sql("create database shop", name="postgres")
        self.sql(
            "create schema raw; grant create on database shop to analyst;"
            " grant usage, create on schema raw to analyst;"
            " alter default privileges grant select, delete on tables to analyst"
        )

    def create_table(self, table, frame, clauses=""):
        columns = ", ".join(f'"{name}" {COLUMN_TYPES[frame[name].dtype.kind]}' for name in frame)
        self.sql(f"create table {table} ({columns}) {clauses}")

    def insert(self, table, frame):
        with self.connect() as connection, connection:
            rows = io.StringIO(frame.to_csv(index=False, header=False))
            connection.cursor().copy_expert(f"copy {table} from stdin (format csv)", rows)

    def count_transferred_rows(self, action):
        """The rows that the server returns to dbt during `action`, those of its catalog aside."""
        self.sql("select pg_stat_statements_reset()", name="postgres")
        action()
        return self.fetch_value(
            "select coalesce(sum(rows), 0)::bigint from pg_stat_statements"
            " where userid = 'analyst'::regrole and query ~* '^\\s*(copy \\(|select|with)'"
            " and query !~ 'pg_[a-z]+' and query <> 'SELECT $1'",
            name="postgres",
        )

    def wait_until_blocked(self, session_count, futures):
        query = "select count(*) from pg_stat_activity where wait_event_type = 'Lock'"
        deadline = time.monotonic() + 300
        while self.fetch_value(query) < session_count:
            finished = [future.result() for future in futures if future.done()]
            assert not finished and time.monotonic() < deadline, finished
            time.sleep(0.2)

    @contextmanager
    def block(self, lock_statement, *actions):
        """Yields the futures of `actions` once each waits for the lock, which it then releases."""
        with ThreadPoolExecutor() as pool, self.connect() as connection:
            connection.cursor().execute(lock_statement)
            futures = [pool.submit(action) for action in actions]
            self.wait_until_blocked(len(actions), futures)
            yield futures


class PostgresProject(Project):
    """The definitions are in DuckDB. The other inputs read the DuckDB views in `staging`."""

    def __init__(self, directory, server, **settings):
        variables = {f"unlinked_{name}": value for name, value in settings.items()}
        variables["unlinked_inputs"] = {role: f"my_{role}" for role in EXPERIMENT_ROLES}
        super().__init__(directory, config={"vars": variables})
        self.host = str(server.directory)
        self.config_options = {
            "extension_directory": str(server.directory / "extensions"),
            "autoinstall_known_extensions": False,
        }
        for role in RAW_ROLES:
            self.write(f"models/my_{role}.sql", f"select * from staging.{role}")
        self.set_profile()

    def set_profile(self, **overrides):
        """Write the profile of docs/postgres.md. The project needs no new parse."""
        password = f"{{{{ env_var('{PASSWORD_VARIABLE}') }}}}"
        login = {"host": self.host, "port": 5432, "user": "analyst", "password": password}
        output = {
            "type": "duckdb",
            "path": str(self.database),
            "config_options": self.config_options,
            "extensions": [find_extension("postgres_scanner")],
            "secrets": [{"type": "postgres", "name": "shop", "database": "shop", **login}],
            "attach": [{"path": "", "type": "postgres", "alias": "shop", "secret": "shop"}],
            "plugins": [{"module": "unlinked.key_plugin"}],
            "settings": {"temp_directory": "", "threads": 2},
        } | overrides
        warehouse = {"type": "postgres", "dbname": "shop", "schema": "analytics", **login}
        outputs = {"dev": output, "other": output, "warehouse": warehouse}
        profiles = {"host": {"target": "dev", "outputs": outputs}}
        (self.directory / "profiles.yml").write_text(yaml.safe_dump(profiles))

    def reset(self):
        super().reset()
        self.set_profile()

    @contextmanager
    def connect(self):
        with duckdb.connect(str(self.database), config=self.config_options) as connection:
            connection.load_extension(find_extension("postgres_scanner"))
            password = ROLE_PASSWORD.replace("'", "\\''")
            login = f"host={self.host} port=5432 dbname=shop user=analyst password={password}"
            connection.execute(f"attach '{login}' as shop (type postgres); set TimeZone = 'UTC'")
            yield connection


class PostgresRoutine(Routine):
    """With `is_partitioned`, each raw table has a partition for each of three ranges of days."""

    def __init__(self, project, database, dataset, is_partitioned=False, **settings):
        self.project, self.dataset, self.settings = project, dataset, settings
        self.database = database
        self.day = float("-inf")
        for role in RAW_ROLES:
            clauses = "partition by range (loaded_at)" if is_partitioned else ""
            database.create_table(f"raw.{role}", dataset[role].drop(columns="lands_on"), clauses)
            bounds = ["minvalue", "'2026-03-03'", "'2026-03-04'", "maxvalue"]
            for index in range(3 if is_partitioned else 0):
                database.sql(
                    f"create table raw.{role}_{index} partition of raw.{role}"
                    f" for values from ({bounds[index]}) to ({bounds[index + 1]})"
                )
        self.create_duckdb_inputs()

    def create_duckdb_inputs(self):
        self.project.sql("create schema staging")
        for role in RAW_ROLES:
            self.define_view(role, f"from shop.raw.{role}")
        self.declare()

    def replace_disk(self):
        self.project.reset()
        self.create_duckdb_inputs()

    def insert(self, table, rows):
        self.database.insert(table, rows.drop(columns="lands_on"))

    def purge(self, *flags, **arguments):
        return super().purge(*flags, **{"table": "shop.raw.events"} | arguments)

    def count_rows(self, relation="raw.events"):
        return self.database.fetch_value(f"select count(*) from {relation}")
