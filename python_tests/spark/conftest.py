import pytest
from support.spark_project import EnginePair


@pytest.fixture(scope="session")
def shared_engines(tmp_path_factory):
    """Spark's session and metastore last as long as the process, so the tests share one project."""
    return EnginePair(tmp_path_factory.mktemp("spark"))


@pytest.fixture
def engines(shared_engines):
    shared_engines.reset()
    return shared_engines
