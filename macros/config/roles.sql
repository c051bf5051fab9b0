{# The roles that each feature needs. Experiments may also have `identities`. #}
{% macro get_roles() %}
    {{ return({
        "experiments": ["experiments", "variants", "metrics", "assignments", "events"],
        "surveys": ["survey_questions", "survey_responses"],
    }) }}
{% endmacro %}

{# The map from role to the name of the user's model or seed. #}
{% macro get_input_names() %}
    {% set named = unlinked.get_setting("inputs") %}
    {% if named or not unlinked.is_demo() %} {{ return(named) }} {% endif %}
    {% set demo = {} %}
    {% for role in unlinked.get_roles().values() | sum(start=[]) %}
        {% do demo.update({role: "demo_" ~ role}) %}
    {% endfor %}
    {{ return(demo) }}
{% endmacro %}

{#
    Refuses vars that are meant for the package and that it would never read. `var` can't list names,
    so they come from dbt's configuration, which has those of dbt_project.yml and vars.yml.
#}
{% macro validate_setting_names() %}
    {% set project_vars = adapter.config.vars.to_dict() %}
    {% set names = [] %}
    {% for name in project_vars | list + adapter.config.cli_vars | list if (name | lower).startswith("unlinked_") %}
        {% do names.append(name) %}
    {% endfor %}
    {% set package_vars = project_vars.get("unlinked") %}
    {% do unlinked.validate_known_names(
        names + (package_vars | list if package_vars is mapping else []), unlinked.get_setting_defaults(), "a setting"
    ) %}
    {% set host_vars = project_vars.get(project_name) if project_vars.get(project_name) is mapping else {} %}
    {% for name in host_vars if name in unlinked.get_setting_defaults() and not unlinked.is_demo() %}
        {% do unlinked.raise_error(
            "the var " ~ name ~ " is under `" ~ project_name ~ ":`, where this package can't read it. Move it directly under `vars:`."
        ) %}
    {% endfor %}
{% endmacro %}

{# Refuses settings that would otherwise be ignored in silence. #}
{% macro validate_settings() %}
    {% do unlinked.validate_setting_names() %}
    {% set named = unlinked.get_input_names() %}
    {% if named is not mapping or not named %}
        {% do unlinked.raise_error(
            "the var unlinked_inputs must map each role to one of your models or seeds. Add it to "
            ~ "dbt_project.yml, as in `unlinked_inputs: {events: my_events, ...}`. The roles are "
            ~ unlinked.get_roles().experiments | join(", ") ~ " for experiments, and "
            ~ unlinked.get_roles().surveys | join(", ") ~ " for surveys."
        ) %}
    {% endif %}
    {% do unlinked.validate_known_names(
        named, unlinked.get_roles().values() | sum(start=["identities"]), "a role of unlinked_inputs"
    ) %}
    {% for feature, required in unlinked.get_roles().items() %}
        {% set missing = required | reject("in", named) | list %}
        {% if missing and missing != required %}
            {% do unlinked.raise_error(
                "unlinked_inputs lacks " ~ missing | join(", ") ~ ". To run " ~ feature
                ~ ", name all of " ~ required | join(", ") ~ "."
            ) %}
        {% endif %}
    {% endfor %}
{% endmacro %}

{#
    Whether a feature is switched on: "experiments" or "surveys". A PostgreSQL target builds only the
    user's own models. The adapter's type is tested because dbt-databricks would inherit Spark's macros.
#}
{% macro is_enabled(feature) %}
    {% if target.type == "postgres" %} {{ return(false) }}
    {% elif target.type not in ["duckdb", "spark"] %} {% do unlinked.raise_unsupported_adapter() %}
    {% endif %}
    {% do unlinked.validate_settings() %}
    {{ return(unlinked.get_roles()[feature][0] in unlinked.get_input_names()) }}
{% endmacro %}

{# Whether a feature's estimates are built here. Python models need DuckDB. #}
{% macro has_estimates(feature) %}
    {{ return(unlinked.is_enabled(feature) and unlinked.supports_python_models()) }}
{% endmacro %}

{# A role's package and name. It is the user's own unless it is written package.name. #}
{% macro get_input_path(role) %}
    {% set name = unlinked.get_input_names().get(role, "unlinked_missing_" ~ role) | string %}
    {{ return(name.split(".", 1) if "." in name else [project_name, name]) }}
{% endmacro %}

{# The user's relation for a role. #}
{% macro get_input(role) %} {{ return(ref(*unlinked.get_input_path(role))) }} {% endmacro %}

{# The relations of the experiments' inputs. A model that calls this depends on them. #}
{% macro list_experiment_inputs() %}
    {% set relations = [] %}
    {% for role in unlinked.get_roles().experiments + ["identities"] if role in unlinked.get_input_names() %}
        {% do relations.append(unlinked.get_input(role)) %}
    {% endfor %}
    {{ return(relations) }}
{% endmacro %}
