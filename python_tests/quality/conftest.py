import pytest
from retention.routine import create_project


@pytest.fixture(scope="session")
def parsed_project(tmp_path_factory):
    return create_project(tmp_path_factory.mktemp("accidents"))
