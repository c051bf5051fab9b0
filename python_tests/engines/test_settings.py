"""Projects that are refused while dbt parses them."""

import sys
from dataclasses import dataclass
from types import ModuleType

import pytest
import yaml
from dbt.adapters.base import AdapterPlugin
from dbt.adapters.duckdb import DuckDBAdapter, DuckDBConnectionManager, DuckDBCredentials
from support.project import Project


def parse_with_error(project):
    project.manifest = False
    outcome = project.dbt("parse", check=False)
    assert not outcome.success
    return outcome.log


@pytest.mark.parametrize(
    ("file_name", "variables", "message"),
    [
        ("dbt_project.yml", {"unlinked_min_groupsize": 50}, "mean 'unlinked_min_group_size'"),
        ("vars.yml", {"unlinked": {"min_group_size": 50}}, "mean 'unlinked_min_group_size'"),
        ("vars.yml", {"host": {"unlinked_min_group_size": 50}}, "Move it directly under `vars:`"),
    ],
)
def test_a_setting_that_would_be_ignored_is_refused(tmp_path, file_name, variables, message):
    project = Project(tmp_path)
    config = yaml.safe_load((tmp_path / "dbt_project.yml").read_text())
    variables = config.pop("vars") | variables
    project.write("dbt_project.yml", yaml.safe_dump(config))
    content = config if file_name == "dbt_project.yml" else {}
    project.write(file_name, yaml.safe_dump(content | {"vars": variables}))
    assert message in parse_with_error(project)


@dataclass
class OtherCredentials(DuckDBCredentials):
    @property
    def type(self):
        return "other"


class OtherConnectionManager(DuckDBConnectionManager):
    TYPE = "other"


class OtherAdapter(DuckDBAdapter):
    ConnectionManager = OtherConnectionManager


def test_another_adapter_is_refused_by_name(tmp_path, monkeypatch):
    include_directory = tmp_path / "include"
    include_directory.mkdir()
    (include_directory / "dbt_project.yml").write_text("name: dbt_other")
    module, version = ModuleType("dbt.adapters.other"), ModuleType("dbt.adapters.other.__version__")
    module.Plugin = AdapterPlugin(OtherAdapter, OtherCredentials, str(include_directory))
    version.version = "1.12.0"
    for registered in (module, version):
        monkeypatch.setitem(sys.modules, registered.__name__, registered)
    project = Project(tmp_path / "project")
    profile = (tmp_path / "project/profiles.yml").read_text()
    project.write("profiles.yml", profile.replace("type: duckdb", "type: other"))
    message = "uses the adapter 'other', and this package runs only on duckdb and spark"
    assert message in parse_with_error(project)
