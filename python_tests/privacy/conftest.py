import pytest
from support.project import Project

from audit.warehouse import KEY


@pytest.fixture(scope="session")
def parsed_project(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("privacy"))


@pytest.fixture
def project(parsed_project):
    parsed_project.reset()
    parsed_project.keys = KEY
    return parsed_project
