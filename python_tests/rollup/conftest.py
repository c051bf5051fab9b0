import pytest
from support.project import Project


@pytest.fixture(scope="session")
def parsed_project(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("rollup"))


@pytest.fixture
def project(parsed_project):
    parsed_project.reset()
    return parsed_project
