{% macro default__supports_python_models() %}
    {% if execute and target.type != "duckdb" %}
        {% do unlinked.raise_unsupported_adapter() %}
    {% endif %}
    {{ return(true) }}
{% endmacro %}

{% macro default__validate_profile() %}
    {% set query %}
        select name from duckdb_settings()
        where name in ('log_query_path', 'enable_logging', 'enable_profiling') and lower(value) not in ('', '0', 'false')
        order by name
    {% endset %}
    {% set settings = unlinked.fetch_column(query) %}
    {% if settings %}
        {% do unlinked.raise_error(
            "this profile sets " ~ settings | join(", ") ~ ", so the engine can log the key and unit ids. "
            ~ "Remove " ~ ("them" if settings[1:] else "it") ~ " from this target in profiles.yml, "
            ~ "and delete the engine's log, which may already hold the key."
        ) %}
    {% elif unlinked.fetch_column("select current_setting('temp_directory')")[0] %}
        {% do unlinked.refuse_spill(
            'Run the package with a target that has `temp_directory: ""` under `settings` in profiles.yml, '
            ~ "and give other targets `--exclude package:unlinked`."
        ) %}
    {% endif %}
{% endmacro %}
