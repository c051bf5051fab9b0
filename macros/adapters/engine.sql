{#
    Each macro in this directory declares an engine difference, and macros/adapters/<engine>
    implements it. dbt resolves every dispatch while parsing, so each needs a default.
#}
{% macro raise_unsupported_adapter() %}
    {# dbt also renders the disabled models of a PostgreSQL target, and discards their SQL. #}
    {% if target.type == "postgres" and not execute %} {{ return(none) }} {% endif %}
    {% do unlinked.raise_error(
        "the target '" ~ target.name ~ "' uses the adapter '" ~ target.type ~ "', and this package runs only on "
        ~ "duckdb and spark. " ~ (
            "Run it with `--target` and a duckdb target that attaches this database (docs/postgres.md)."
            if target.type == "postgres"
            else "Use a target of one of those types, or install the package in a project that has one."
        )
    ) %}
{% endmacro %}

{# Whether the estimates, which are Python models, can be built on this engine. #}
{% macro supports_python_models() %}
    {{ return(adapter.dispatch("supports_python_models", "unlinked")()) }}
{% endmacro %}
{% macro default__supports_python_models() %}
    {% do unlinked.raise_unsupported_adapter() %}
{% endmacro %}

{# The default of unlinked_rows_at_a_time. #}
{% macro get_default_rows_at_a_time() %}
    {{ return(adapter.dispatch("get_default_rows_at_a_time", "unlinked")()) }}
{% endmacro %}
{% macro default__get_default_rows_at_a_time() %}
    {% do unlinked.raise_unsupported_adapter() %}
{% endmacro %}

{# Public: the key ring as a SQL expression. The engine looks it up, so it is in no query text or plan. #}
{% macro key_ring() %} {{ return(adapter.dispatch("key_ring", "unlinked")()) }} {% endmacro %}
{% macro default__key_ring() %} {% do unlinked.raise_unsupported_adapter() %} {% endmacro %}

{# How to stop the engine from writing readable ids to disk, or none if it can't write them. #}
{% macro get_spill_fix() %}
    {{ return(adapter.dispatch("get_spill_fix", "unlinked")()) }}
{% endmacro %}
{% macro default__get_spill_fix() %} {% do unlinked.raise_unsupported_adapter() %} {% endmacro %}

{# The names of the enabled settings that make the engine record keys or ids. #}
{% macro find_logging_settings() %}
    {{ return(adapter.dispatch("find_logging_settings", "unlinked")()) }}
{% endmacro %}
{% macro default__find_logging_settings() %}
    {% do unlinked.raise_unsupported_adapter() %}
{% endmacro %}

{# Whether the engine's other users can read the key ring. #}
{% macro is_shared_server() %}
    {{ return(adapter.dispatch("is_shared_server", "unlinked")()) }}
{% endmacro %}
{% macro default__is_shared_server() %} {% do unlinked.raise_unsupported_adapter() %} {% endmacro %}
