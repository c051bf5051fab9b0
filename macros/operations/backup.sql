{#
    Writes the state that can't be rebuilt to the directory `path`, one Parquet file a table. Each
    file is replaced atomically, and one that holds more than its table only with `overwrite: true`.
#}
{% macro backup(path, overwrite=false) %}
    {% set directory = unlinked.get_backup_directory(path) %}
    {% if unlinked.find_publication_table(directory) %}
        {% do unlinked.raise_error(
            "path is '" ~ directory ~ "', a PostgreSQL schema. To back up there, set the var unlinked_publish_to to it."
        ) %}
    {% endif %}
    {% set tables = unlinked.list_state_files(directory) %}
    {% for table in tables %}
        {% if not table.is_built and not table.is_optional %}
            {% do unlinked.raise_error(
                unlinked.format_table_name(table.relation) ~ " does not exist, so nothing was backed up. "
                ~ ("Restore it with unlinked.restore." if table.has_file else "Run `dbt run` first.")
            ) %}
        {% endif %}
        {% set lacking = table.has_file and not unlinked.is_confirmed(overwrite) and unlinked.describe_lacking_state(table, table.reader, table.relation) %}
        {% if lacking %}
            {% do unlinked.raise_error(
                table.file ~ " holds " ~ lacking ~ " that " ~ unlinked.format_table_name(table.relation) ~ " lacks, so it was not replaced. "
                ~ "If the database was lost, run unlinked.restore before you purge. If you dropped or restated them, add `overwrite: true` once."
            ) %}
        {% endif %}
    {% endfor %}

    {% if "://" not in directory %} {% do unlinked.create_directory(directory) %} {% endif %}
    {% for table in tables if table.is_built %}
        {% do unlinked.replace_file(table.file, "select * from " ~ table.relation, "format parquet") %}
        {% do unlinked.log_info("backed up " ~ unlinked.format_table_name(table.relation) ~ " to " ~ table.file ~ ".") %}
    {% endfor %}
{% endmacro %}
