{% macro get_package_version() %} {{ return("0.3.0") }} {% endmacro %}

{# True in this checkout, false in a project that installs the package. #}
{% macro is_demo() %} {{ return(project_name == "unlinked") }} {% endmacro %}

{# Every setting, with its default. #}
{% macro get_setting_defaults() %}
    {{ return({
        "unlinked_inputs": {},
        "unlinked_through": "2026-03-22" if unlinked.is_demo() and not var("unlinked_inputs", none) else none,
        "unlinked_timezone": "UTC",
        "unlinked_min_group_size": 10,
        "unlinked_privacy_rho": 2,
        "unlinked_event_retention_days": 90 if unlinked.is_demo() else 1,
        "unlinked_alpha": 0.05,
        "unlinked_target_lift": 0.02,
        "unlinked_allow_spill": false,
        "unlinked_allow_shared_server": false,
        "unlinked_rows_at_a_time": none,
        "unlinked_spark_tables": none,
        "unlinked_export_path": none,
        "unlinked_publish_to": none,
    }) }}
{% endmacro %}

{% macro get_setting(name) %}
    {% set default = unlinked.get_setting_defaults()["unlinked_" ~ name] %}
    {% set value = var("unlinked_" ~ name, default) %}
    {{ return(default if value is none else value) }}
{% endmacro %}

{% macro get_min_group_size() %}
    {{ return(unlinked.get_count_setting("min_group_size")) }}
{% endmacro %}

{% macro get_count_setting(name) %}
    {% set value = unlinked.get_setting(name) | string | trim %}
    {% if not value.isdigit() or value | int < 1 %}
        {% do unlinked.raise_error(
            "unlinked_" ~ name ~ " is '" ~ value ~ "'. Set it to a whole number, 1 or more."
        ) %}
    {% endif %}
    {{ return(value | int) }}
{% endmacro %}

{# A setting that lies strictly between 0 and 1. #}
{% macro get_fraction_setting(name) %}
    {% set value = unlinked.get_setting(name) %}
    {% if not 0 < value | float(-1) < 1 %}
        {% do unlinked.raise_error(
            "unlinked_" ~ name ~ " is '" ~ value ~ "'. Set it to a number between 0 and 1, such as "
            ~ unlinked.get_setting_defaults()["unlinked_" ~ name] ~ "."
        ) %}
    {% endif %}
    {{ return(value | float) }}
{% endmacro %}
