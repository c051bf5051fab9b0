import pytest
from retention.routine import create_project
from support.project import NOISELESS_RHO


@pytest.fixture(scope="session")
def parsed_project(tmp_path_factory):
    return create_project(tmp_path_factory.mktemp("retention"))


@pytest.fixture
def project(parsed_project):
    parsed_project.reset()
    parsed_project.privacy_rho = NOISELESS_RHO
    return parsed_project
