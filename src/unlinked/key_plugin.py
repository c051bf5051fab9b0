"""A dbt-duckdb plugin that passes the key ring from the environment to DuckDB.

`dbt debug` prints a profile's settings, and masks a secret only where it appears verbatim. A key
with a line break or a backslash is printed escaped, so it is not masked. With this plugin the
ring is in no profile and no statement.
"""

import os

from dbt.adapters.duckdb.plugins import BasePlugin
from duckdb import DuckDBPyConnection

KEYS_VARIABLE = "DBT_ENV_SECRET_UNLINKED_KEYS"


class Plugin(BasePlugin):
    def configure_cursor(self, cursor: DuckDBPyConnection) -> None:
        """Set the variable `unlinked_keys`, unless the profiler would print its value.

        The roll-up refuses a profile that enables the profiler, and reports an empty ring.
        """
        [(profiler,)] = cursor.execute("select current_setting('enable_profiling')").fetchall()
        if profiler is None:
            cursor.execute("set variable unlinked_keys = ?", [os.environ.get(KEYS_VARIABLE, "")])
