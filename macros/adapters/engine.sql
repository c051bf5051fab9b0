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

{# Public: the key ring as a SQL expression. The engine looks it up, so it is in no query text or plan. #}
{% macro key_ring() %} {{ return(unlinked.render_dialect("key_ring")) }} {% endmacro %}

{# Refuses a profile under which the engine would write keys or readable ids to a log or to disk. #}
{% macro validate_profile() %}
    {% do adapter.dispatch("validate_profile", "unlinked")() %}
{% endmacro %}

{% macro refuse_spill(fix) %}
    {% if not unlinked.is_confirmed(unlinked.get_setting("allow_spill")) %}
        {% do unlinked.raise_error(
            "this profile lets the engine spill readable unit ids to disk. " ~ fix
            ~ " To accept spilling, on an encrypted disk for example, set the var unlinked_allow_spill to true."
        ) %}
    {% endif %}
{% endmacro %}
