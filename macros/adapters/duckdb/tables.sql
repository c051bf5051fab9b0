{# Temporary tables never reach the database file, and they end with the connection. #}
{% macro duckdb__create_temp_table(name, query) %}
    {% do unlinked.duckdb__execute_statement("create or replace temporary table " ~ name ~ " as " ~ query) %}
{% endmacro %}

{% macro duckdb__create_sensitive_temp_table(name, query) %}
    {% do unlinked.duckdb__create_temp_table(name, query) %}
{% endmacro %}

{% macro duckdb__extend_sensitive_temp_table(name, query, part_index) %}
    {% if part_index %}
        {% do unlinked.duckdb__execute_statement("insert into " ~ name ~ " by name " ~ query) %}
    {% else %} {% do unlinked.duckdb__create_temp_table(name, query) %}
    {% endif %}
{% endmacro %}

{% macro duckdb__release_temp_tables(relations) %}
    {% do unlinked.duckdb__execute_statement("drop table if exists " ~ relations | join("; drop table if exists ")) %}
{% endmacro %}

{% macro duckdb__release_all() %} {% endmacro %}

{# `adapter.execute` would build an empty agate table, which takes longer than most steps. #}
{% macro duckdb__execute_statement(statement) %}
    {% do adapter.add_query(statement, auto_begin=false) %}
{% endmacro %}

{# row_number() would run on one thread. #}
{% macro duckdb__get_row_key(table, number_column, text_column) %}
    {{ return(table ~ ".rowid") }}
{% endmacro %}

{# The second hash keeps the result independent of the bits that joins and group-bys use. #}
{% macro duckdb__hash_quickly(arguments, modulus) %}
    {{ return("cast(hash(hash(" ~ arguments ~ ")) % " ~ modulus ~ " as int)") }}
{% endmacro %}

{% macro duckdb__get_memory_limit() %}
    {{ return(unlinked.fetch_rows("select parse_formatted_bytes(current_setting('memory_limit')) as bytes")[0].bytes) }}
{% endmacro %}

{% macro duckdb__create_table(relation, query) %}
    {% do unlinked.duckdb__execute_statement("create or replace table " ~ relation ~ " as " ~ query) %}
{% endmacro %}

{% macro duckdb__create_missing_table(relation, query) %}
    {% do unlinked.duckdb__execute_statement("create table if not exists " ~ relation ~ " as " ~ query) %}
{% endmacro %}

{% macro duckdb__replace_rows(relation, condition, columns, query) %}
    {% call unlinked.run_in_transaction() %}
        {% do unlinked.duckdb__delete_rows(relation, condition) %}
        {% do unlinked.duckdb__insert_by_name(relation, columns, query) %}
    {% endcall %}
{% endmacro %}

{# `uuid()` repeats after `setseed()`, so Python's generator adds as many bits. dbt logs no bound parameter. #}
{% macro duckdb__create_noise_secret(name) %}
    {% set digits = [] %}
    {% for _ in range(64) %} {% do digits.append("0123456789abcdef" | random) %} {% endfor %}
    {% do adapter.add_query(
        "create or replace temporary table " ~ name ~ " as select sha256(concat(?, uuid(), uuid())) as secret",
        auto_begin=false, bindings=[digits | join],
    ) %}
{% endmacro %}

{% macro duckdb__rewrite_table(relation, query) %}
    {% do unlinked.duckdb__create_table(relation, query) %}
{% endmacro %}

{% macro duckdb__finish_rewrite(relation) %} {% endmacro %}

{% macro duckdb__insert_by_name(relation, columns, query) %}
    {% do unlinked.duckdb__execute_statement("insert into " ~ relation ~ " (" ~ columns ~ ") select " ~ columns ~ " from (" ~ query ~ ")") %}
{% endmacro %}

{% macro duckdb__delete_rows(relation, condition) %}
    {% do unlinked.duckdb__execute_statement("delete from " ~ relation ~ " where " ~ condition) %}
{% endmacro %}

{% macro duckdb__update_rows(relation, values, condition) %}
    {% do unlinked.duckdb__execute_statement(
        "update " ~ relation ~ " set " ~ values.items() | map("join", " = ") | join(", ") ~ " where " ~ condition
    ) %}
{% endmacro %}

{% macro duckdb__can_delete_from(relation) %} {{ return(true) }} {% endmacro %}

{% macro duckdb__has_transactions() %} {{ return(true) }} {% endmacro %}

{% macro duckdb__list_integers(first, last) %}
    {{ return("generate_series(" ~ first ~ ", " ~ last ~ ")") }}
{% endmacro %}
