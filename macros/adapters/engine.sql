{#
    Each macro in this directory declares an engine difference, and macros/adapters/<engine>
    implements it. DuckDB's macros are the defaults, and `is_enabled` refuses the adapters that have none.
#}
{% macro render_dialect(name) %}
    {{ return(adapter.dispatch("get_dialect", "unlinked")()[name].format(*varargs)) }}
{% endmacro %}

{% macro raise_unsupported_adapter() %}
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

{# The default of unlinked_rows_at_a_time. #}
{% macro get_default_rows_at_a_time() %}
    {{ return(adapter.dispatch("get_default_rows_at_a_time", "unlinked")()) }}
{% endmacro %}

{# Public: the key ring as a SQL expression. The engine looks it up, so it is in no query text or plan. #}
{% macro key_ring() %} {{ return(unlinked.render_dialect("key_ring")) }} {% endmacro %}

{# How to stop the engine from writing readable ids to disk, or none if it can't write them. #}
{% macro get_spill_fix() %}
    {{ return(adapter.dispatch("get_spill_fix", "unlinked")()) }}
{% endmacro %}

{# The names of the enabled settings that make the engine record keys or ids. #}
{% macro find_logging_settings() %}
    {{ return(adapter.dispatch("find_logging_settings", "unlinked")()) }}
{% endmacro %}

{# Whether the engine's other users can read the key ring. #}
{% macro is_shared_server() %}
    {{ return(adapter.dispatch("is_shared_server", "unlinked")()) }}
{% endmacro %}
