{# Working tables and writes. Each macro is implemented in duckdb/tables.sql and spark/tables.sql. #}
{# A working table without ids, which lasts for one run. Returns its name. #}
{% macro create_temp_table(name, query) %}
    {% do adapter.dispatch("create_temp_table", "unlinked")("unlinked__" ~ name, query) %}
    {{ return("unlinked__" ~ name) }}
{% endmacro %}

{# A working table for ids, hashes, keys or unprotected sums. It never reaches disk readable. #}
{% macro create_sensitive_temp_table(name, query) %}
    {% do adapter.dispatch("create_sensitive_temp_table", "unlinked")("unlinked__" ~ name, query) %}
    {{ return("unlinked__" ~ name) }}
{% endmacro %}

{# A sensitive working table of several parts. Unless `is_appended`, the rows replace it. #}
{% macro extend_sensitive_temp_table(name, query, is_appended) %}
    {% do adapter.dispatch("extend_sensitive_temp_table", "unlinked")("unlinked__" ~ name, query, is_appended) %}
    {{ return("unlinked__" ~ name) }}
{% endmacro %}

{# An expression for the secret value of `query`. #}
{% macro declare_scalar(name, query) %}
    {{ return(adapter.dispatch("declare_scalar", "unlinked")("unlinked__" ~ name, query)) }}
{% endmacro %}

{# Frees the memory of sensitive working tables, given in the reverse of their build order. #}
{% macro release_temp_tables(relations) %}
    {% do adapter.dispatch("release_temp_tables", "unlinked")(relations) %}
{% endmacro %}

{% macro release_all() %} {% do adapter.dispatch("release_all", "unlinked")() %} {% endmacro %}

{# Runs a statement that reads working tables. #}
{% macro execute_statement(statement) %}
    {% do adapter.dispatch("execute_statement", "unlinked")(statement) %}
{% endmacro %}

{# A value that identifies a row of a sensitive working table, given two columns that do. #}
{% macro get_row_key(table, number_column, text_column) %}
    {{ return(unlinked.render_dialect("get_row_key", table, number_column, text_column)) }}
{% endmacro %}

{# A fast hash of some expressions. It differs between engines and versions, and is not part of the format. #}
{% macro compute_noncryptographic_hash(expressions, modulus) %}
    {{ return(unlinked.render_dialect("compute_noncryptographic_hash", expressions | join(", "), modulus)) }}
{% endmacro %}

{# An array of the integers from `first` to `last`, which must not be less than `first`. #}
{% macro list_integers(first, last) %}
    {{ return(unlinked.render_dialect("list_integers", first, last)) }}
{% endmacro %}

{# The bytes that sensitive tables must fit in, or none if the engine spills them safely. #}
{% macro get_memory_limit() %}
    {{ return(adapter.dispatch("get_memory_limit", "unlinked")()) }}
{% endmacro %}

{% macro create_table(relation, query) %}
    {% do adapter.dispatch("create_table", "unlinked")(relation, query) %}
{% endmacro %}

{% macro create_missing_table(relation, query) %}
    {% do adapter.dispatch("create_missing_table", "unlinked")(relation, query) %}
{% endmacro %}

{# Replaces the rows that meet `condition` with a query's, atomically. #}
{% macro replace_rows(relation, condition, columns, query) %}
    {% do adapter.dispatch("replace_rows", "unlinked")(relation, condition, columns | join(", "), query) %}
{% endmacro %}

{# Replaces a table with a query over it, atomically. The columns may change. #}
{% macro rewrite_table(relation, query) %}
    {% do adapter.dispatch("rewrite_table", "unlinked")(relation, query) %}
{% endmacro %}

{# Completes a `rewrite_table` that a crash interrupted. #}
{% macro finish_rewrite(relation) %}
    {% do adapter.dispatch("finish_rewrite", "unlinked")(relation) %}
{% endmacro %}

{% macro insert_by_name(relation, columns, query) %}
    {% do adapter.dispatch("insert_by_name", "unlinked")(relation, columns | join(", "), query) %}
{% endmacro %}

{# For the package's own tables, which hold no ids. #}
{% macro delete_rows(relation, condition) %}
    {% do adapter.dispatch("delete_rows", "unlinked")(relation, condition) %}
{% endmacro %}

{# For the package's own tables. `values` maps columns to expressions. #}
{% macro update_rows(relation, values, condition) %}
    {% do adapter.dispatch("update_rows", "unlinked")(relation, values, condition) %}
{% endmacro %}

{% macro can_delete_from(relation) %}
    {{ return(adapter.dispatch("can_delete_from", "unlinked")(relation)) }}
{% endmacro %}

{% macro has_transactions() %}
    {{ return(adapter.dispatch("has_transactions", "unlinked")()) }}
{% endmacro %}

{# Ends the transaction that dbt may have opened, so that each later statement commits itself. #}
{% macro commit_transaction() %}
    {% call statement() %} select 1 {% endcall %} {% do adapter.commit() %}
{% endmacro %}

{# Runs the block in one transaction where the engine has them. `disable_transactions` in a profile switches off only dbt's own. #}
{% macro run_in_transaction() %}
    {% do unlinked.commit_transaction() %}
    {% if unlinked.has_transactions() %}
        {% do unlinked.execute_statement("begin transaction") %}
    {% endif %}
    {% do caller() %}
    {% if unlinked.has_transactions() %} {% do unlinked.execute_statement("commit") %} {% endif %}
{% endmacro %}

{# Takes pairs of a table and a condition. Without transactions, they are deleted in order. #}
{% macro delete_atomically(deletes) %}
    {% call unlinked.run_in_transaction() %}
        {% for table, condition in deletes %} {% do unlinked.delete_rows(table, condition) %} {% endfor %}
    {% endcall %}
{% endmacro %}

{% macro get_suffixed_relation(relation, suffix) %}
    {{ return(relation.incorporate(path={"identifier": relation.identifier ~ "_" ~ suffix}, type="table")) }}
{% endmacro %}

{# A query's rows as maps, with whole numbers as integers. `run_query` would spend 15 ms on building an agate table. #}
{% macro fetch_rows(query) %}
    {% set cursor = adapter.add_query(query, auto_begin=false)[1] %}
    {% set names = cursor.description | map(attribute=0) | list if execute %}
    {% set rows = [] %}
    {% for row in (cursor.fetchall() if execute else []) %}
        {% set values = {} %}
        {% for value in row %}
            {% set is_whole = value is number and value is not boolean and value == value | int %}
            {% do values.update({names[loop.index0]: value | int if is_whole else value}) %}
        {% endfor %}
        {% do rows.append(values) %}
    {% endfor %}
    {{ return(rows) }}
{% endmacro %}

{# The values of a query's first column. #}
{% macro fetch_column(query) %}
    {{ return(adapter.add_query(query, auto_begin=false)[1].fetchall() | map("first") | list) }}
{% endmacro %}

{# A map from a query's first column to its second. #}
{% macro fetch_map(query) %}
    {{ return(dict(adapter.add_query(query, auto_begin=false)[1].fetchall())) }}
{% endmacro %}

{% macro list_columns(relation) %}
    {{ return(adapter.add_query("select * from " ~ relation ~ " limit 0", auto_begin=false)[1].description | map("first") | list) }}
{% endmacro %}

{% macro count_rows(relation, condition="true") %}
    {{ return(unlinked.fetch_column("select count(*) from " ~ relation ~ " where " ~ condition)[0]) }}
{% endmacro %}
