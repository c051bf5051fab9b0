{#
    A seed's file as text, or none if the engine can't read it. The result has `sql` (a relation),
    `header` (a (name, column expression) pair per column) and `mirrors_table` (whether the loaded table
    must have the same rows). `table_width` is the table's column count, 0 if it is not loaded.
#}
{% macro read_seed_file(seed, table_width) %}
    {{ return(adapter.dispatch("read_seed_file", "unlinked")(seed, table_width)) }}
{% endmacro %}
