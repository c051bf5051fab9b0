import pytest
from support.project import Project


@pytest.fixture(scope="session")
def metrics_project(tmp_path_factory):
    """One parsed project for all modules. Reset it first, and read all results before returning."""
    return Project(tmp_path_factory.mktemp("metrics"))
