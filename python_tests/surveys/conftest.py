import pytest
from surveys.survey_project import TableProject


@pytest.fixture(scope="session")
def parsed_table_project(tmp_path_factory):
    return TableProject(tmp_path_factory.mktemp("tables"))


@pytest.fixture
def scratch_project(parsed_table_project):
    """A project with an empty warehouse."""
    parsed_table_project.reset()
    return parsed_table_project
