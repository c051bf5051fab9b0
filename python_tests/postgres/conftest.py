import os

import pytest
from postgres.harness import (
    PASSWORD_VARIABLE,
    ROLE_PASSWORD,
    SERVER_SETTINGS,
    Database,
    PostgresProject,
)

from examples.postgres.server import run_server


@pytest.fixture(scope="session")
def shared_database():
    os.environ[PASSWORD_VARIABLE] = ROLE_PASSWORD
    with run_server(SERVER_SETTINGS) as server:
        yield Database(server)


@pytest.fixture
def database(shared_database):
    shared_database.reset()
    return shared_database


@pytest.fixture(scope="session")
def parsed_project(tmp_path_factory, shared_database):
    return PostgresProject(tmp_path_factory.mktemp("postgres"), shared_database.server)


@pytest.fixture
def project(parsed_project, database):
    parsed_project.reset()
    return parsed_project
