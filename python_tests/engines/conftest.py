import pytest
import yaml
from support.project import NOISELESS_RHO, Project

RENDER_MACRO = """
{% macro render_time_sql(first_day, last_day) %}
    {% set offsets = unlinked.get_utc_offsets() %}
    {% set text = {"sql": "text", "type": "varchar"} %}
    {% do log("SQL " ~ tojson({
        "day": unlinked.convert_micros_to_day(offsets, "instant"),
        "day_start": unlinked.convert_day_to_micros(offsets, "day"),
        "instant": unlinked.parse_instant(offsets, text),
        "is_within": unlinked.is_within_days(offsets, text, first_day, last_day),
    }), info=true) %}
{% endmacro %}
"""


class ProfileProject(Project):
    """A project whose profile can change without another parse."""

    privacy_rho = NOISELESS_RHO

    def set_profile(self, settings=None, **options):
        """Write the profile of docs/setup.md, with further `settings` and `options`."""
        output = {
            "type": "duckdb",
            "path": str(self.database),
            "plugins": [{"module": "unlinked.key_plugin"}],
            "settings": {"temp_directory": "", **(settings or {})},
            **options,
        }
        profiles = {"host": {"target": "dev", "outputs": {"dev": output}}}
        (self.database.parent / "profiles.yml").write_text(yaml.safe_dump(profiles))


@pytest.fixture(scope="session")
def shared_project(tmp_path_factory):
    project = ProfileProject(tmp_path_factory.mktemp("engines"))
    project.write("macros/render_time_sql.sql", RENDER_MACRO)
    return project


@pytest.fixture
def project(shared_project):
    shared_project.reset()
    shared_project.set_profile()
    return shared_project
