import pytest
from support.project import NOISELESS_RHO, Project


@pytest.fixture(scope="session")
def parsed_project(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("rollup"))


@pytest.fixture
def project(parsed_project):
    parsed_project.reset()
    parsed_project.privacy_rho = NOISELESS_RHO
    return parsed_project
