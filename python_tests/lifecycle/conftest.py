import pytest
from retention.routine import create_project
from support.project import EXPERIMENT_ROLES, NOISELESS_RHO


@pytest.fixture(scope="session")
def parsed_project(tmp_path_factory):
    directory = tmp_path_factory.mktemp("lifecycle")
    project = create_project(directory, views=(*EXPERIMENT_ROLES, "identities"))
    project.privacy_rho = NOISELESS_RHO
    return project


@pytest.fixture(scope="module")
def module_project(parsed_project):
    parsed_project.reset()
    parsed_project.sql(
        "create schema raw;"
        " create table raw.identities (alias_id text, unit_id text, loaded_at timestamp)"
    )
    return parsed_project
