{#
    In session mode dbt-spark loads a blank cell as the text None, and can't load an apostrophe, so the
    table is not consulted. Other connection methods can't reach the project's files.
#}
{% macro spark__read_seed_file(seed, table_width) %}
    {% if adapter.config.credentials.method != "session" %} {{ return(none) }} {% endif %}
    {% set view = unlinked.quote_identifier("unlinked_seed_" ~ local_md5(seed.unique_id)) %}
    {% do run_query(
        "create or replace temporary view " ~ view ~ " using csv options (path "
        ~ unlinked.quote_literal("file:" ~ seed.root_path ~ "/" ~ seed.original_file_path)
        ~ ", sep " ~ unlinked.quote_literal(seed.config.delimiter or ",")
        ~ ", header 'true', multiLine 'true', lineSep '\\n', escape '\"'"
        ~ ", ignoreLeadingWhiteSpace 'true', ignoreTrailingWhiteSpace 'true')"
    ) %}
    {% set header = [] %}
    {% for row in run_query("describe " ~ view) %}
        {% do header.append((row[0], unlinked.quote_identifier(row[0]))) %}
    {% endfor %}
    {{ return({"sql": view, "header": header, "mirrors_table": false}) }}
{% endmacro %}
