{% macro default__supports_python_models() %}
    {% if execute and target.type != "duckdb" %}
        {% do unlinked.raise_unsupported_adapter() %}
    {% endif %}
    {{ return(true) }}
{% endmacro %}

{% macro default__get_default_rows_at_a_time() %} {{ return(1500000) }} {% endmacro %}

{% macro default__get_spill_fix() %}
    {% set can_spill = unlinked.fetch_rows("select current_setting('temp_directory') <> '' as can_spill")[0].can_spill %}
    {% if not can_spill %} {{ return(none) }} {% endif %}
    {{ return(
        'Run the package with a target that has `temp_directory: ""` under `settings` in profiles.yml, '
        ~ "and give other targets `--exclude package:unlinked`."
    ) }}
{% endmacro %}

{% macro default__find_logging_settings() %}
    {% set query %}
        select name
        from duckdb_settings()
        where
            name in ('log_query_path', 'enable_logging', 'enable_profiling')
            and lower(value) not in ('', '0', 'false')
        order by name
    {% endset %}
    {{ return(unlinked.fetch_rows(query) | map(attribute="name") | list) }}
{% endmacro %}

{% macro default__is_shared_server() %} {{ return(false) }} {% endmacro %}
