{# Temporary tables never reach the database file, and they end with the connection. #}
{% macro default__create_temp_table(name, query) %}
    {% do unlinked.default__execute_statement("create or replace temporary table " ~ name ~ " as " ~ query) %}
{% endmacro %}

{% macro default__create_sensitive_temp_table(name, query) %}
    {% do unlinked.default__create_temp_table(name, query) %}
{% endmacro %}

{% macro default__extend_sensitive_temp_table(name, query, is_appended) %}
    {% if is_appended %}
        {% do unlinked.default__execute_statement("insert into " ~ name ~ " by name " ~ query) %}
    {% else %} {% do unlinked.default__create_temp_table(name, query) %}
    {% endif %}
{% endmacro %}

{% macro default__release_temp_tables(relations) %}
    {% do unlinked.default__execute_statement("drop table if exists " ~ relations | join("; drop table if exists ")) %}
{% endmacro %}

{% macro default__release_all() %} {% endmacro %}

{# `adapter.execute` would build an empty agate table, which takes longer than most steps. #}
{% macro default__execute_statement(statement) %}
    {% do adapter.add_query(statement, auto_begin=false) %}
{% endmacro %}

{% macro default__get_memory_limit() %}
    {{ return(unlinked.fetch_rows("select parse_formatted_bytes(current_setting('memory_limit')) as bytes")[0].bytes) }}
{% endmacro %}

{% macro default__create_table(relation, query) %}
    {% do unlinked.default__execute_statement("create or replace table " ~ relation ~ " as " ~ query) %}
{% endmacro %}

{% macro default__create_missing_table(relation, query) %}
    {% do unlinked.default__execute_statement("create table if not exists " ~ relation ~ " as " ~ query) %}
{% endmacro %}

{% macro default__replace_rows(relation, condition, columns, query) %}
    {% call unlinked.run_in_transaction() %}
        {% do unlinked.default__delete_rows(relation, condition) %}
        {% do unlinked.default__insert_by_name(relation, columns, query) %}
    {% endcall %}
{% endmacro %}

{# `uuid()` repeats after `setseed()`, so Python's generator adds as many bits. dbt logs no bound parameter. #}
{% macro default__create_noise_secret(name) %}
    {% set digits = [] %}
    {% for _ in range(64) %} {% do digits.append("0123456789abcdef" | random) %} {% endfor %}
    {% do adapter.add_query(
        "create or replace temporary table " ~ name ~ " as select sha256(concat(?, uuid(), uuid())) as secret",
        auto_begin=false, bindings=[digits | join],
    ) %}
{% endmacro %}

{% macro default__rewrite_table(relation, query) %}
    {% do unlinked.default__create_table(relation, query) %}
{% endmacro %}

{% macro default__finish_rewrite(relation) %} {% endmacro %}

{% macro default__insert_by_name(relation, columns, query) %}
    {% do unlinked.default__execute_statement("insert into " ~ relation ~ " (" ~ columns ~ ") select " ~ columns ~ " from (" ~ query ~ ")") %}
{% endmacro %}

{% macro default__delete_rows(relation, condition) %}
    {% do unlinked.default__execute_statement("delete from " ~ relation ~ " where " ~ condition) %}
{% endmacro %}

{% macro default__update_rows(relation, values, condition) %}
    {% do unlinked.default__execute_statement(
        "update " ~ relation ~ " set " ~ values.items() | map("join", " = ") | join(", ") ~ " where " ~ condition
    ) %}
{% endmacro %}

{% macro default__can_delete_from(relation) %} {{ return(true) }} {% endmacro %}

{% macro default__has_transactions() %} {{ return(true) }} {% endmacro %}

{# A subquery would be a join, and DuckDB would hold all of a PostgreSQL table that has no statistics in memory for it. #}
{% macro default__declare_scalar(name, query) %}
    {% do unlinked.default__execute_statement("set variable " ~ name ~ " = (" ~ query ~ ")") %}
    {{ return("getvariable('" ~ name ~ "')") }}
{% endmacro %}
