"""A throwaway PostgreSQL server, which listens only on a socket in its temporary directory."""

import os
import secrets
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def find_binary_directory() -> Path:
    """The directory of `initdb`: the one on PATH, or else that of Debian's newest server."""
    if initdb := shutil.which("initdb"):
        return Path(initdb).resolve().parent
    installed = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    if newest := max(installed, key=lambda path: float(path.parts[-3]), default=None):
        return newest.parent
    raise SystemExit(
        "PostgreSQL's initdb was not found. Install Debian's package postgresql, "
        "or conda-forge's and put its bin directory on PATH."
    )


class Server:
    """`directory` holds the data, the socket and server.log. The superuser is `postgres`."""

    def __init__(self, directory: Path, settings: dict[str, str]) -> None:
        self.directory = directory
        self.log_file = directory / "server.log"
        self.password = secrets.token_hex(16)
        self.binary_directory = find_binary_directory()
        # PostgreSQL refuses to run as root.
        self.system_user = "nobody" if os.geteuid() == 0 else None
        if self.system_user:
            shutil.chown(directory, self.system_user)

        (directory / "password").write_text(self.password)
        (directory / "password").chmod(0o644)
        self.run_program(
            "initdb",
            *("--username=postgres", "--auth=scram-sha-256", "--pwfile=password"),
            *("--encoding=UTF8", "--no-locale", "--no-sync"),
        )
        local = {"listen_addresses": "", "unix_socket_directories": str(directory), "port": "5432"}
        with (directory / "data/postgresql.conf").open("a") as file:
            file.writelines(f"{name} = '{value}'\n" for name, value in (local | settings).items())

    def run_program(self, name: str, *arguments: str) -> None:
        subprocess.run(
            [self.binary_directory / name, "--pgdata=data", *arguments],
            cwd=self.directory,
            user=self.system_user,
            stdout=subprocess.DEVNULL,
            check=True,
        )

    def start(self) -> None:
        self.run_program("pg_ctl", "start", "--log", str(self.log_file))

    def kill(self) -> None:
        """Stop without a checkpoint or a goodbye to clients, as in a crash."""
        if (self.directory / "data/postmaster.pid").exists():
            self.run_program("pg_ctl", "stop", "--mode=immediate")

    def run_psql(self, database: str, *arguments: str) -> None:
        connection = ["--host", str(self.directory), "--port=5432", "--username=postgres"]
        options = ["--no-psqlrc", "--quiet", "--pset=pager=off", "--set=ON_ERROR_STOP=1"]
        subprocess.run(
            [self.binary_directory / "psql", *connection, *options, *arguments, database],
            env={**os.environ, "PGPASSWORD": self.password},
            check=True,
        )


@contextmanager
def run_server(settings: dict[str, str] | None = None) -> Iterator[Server]:
    with tempfile.TemporaryDirectory(prefix="unlinked-") as directory:
        server = Server(Path(directory), settings or {})
        server.start()
        try:
            yield server
        finally:
            server.kill()
