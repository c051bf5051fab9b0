{#
    Replaces the state with the backup in `path`, a directory or a published PostgreSQL schema, in one
    transaction. Without `confirm: true` it only reports. A table that holds more than its backup needs
    `overwrite: true`.
#}
{% macro restore(path, confirm=false, overwrite=false) %}
    {% set directory = unlinked.get_backup_directory(path) %}
    {% if unlinked.get_spark_directory() %}
        {% do unlinked.raise_error("this target only reads Spark's store. Restore Spark's own table (docs/spark.md).") %}
    {% endif %}
    {% set publication_table = unlinked.find_publication_table(directory) %}
    {% do unlinked.commit_transaction() %}
    {# PostgreSQL's tables are read in the transaction too, so that they are of one publication. #}
    {% do unlinked.execute_statement("begin transaction") %}
    {% set publication = publication_table and unlinked.read_publication(publication_table) %}
    {% set tables = (
        unlinked.list_published_state(publication_table, publication) if publication_table else unlinked.list_state_files(directory)
    ) | selectattr("has_file") | list %}
    {% if not tables and publication_table and publication_table == unlinked.find_publication_table(unlinked.get_setting("publish_to")) %}
        {% do unlinked.execute_statement("rollback") %}
        {% do unlinked.log_info("nothing is published to " ~ directory ~ " yet, so there is nothing to restore.") %}
        {{ return(none) }}
    {% elif not tables %}
        {% do unlinked.raise_error(
            "path is '" ~ directory ~ "', which holds no backup. Give the directory that unlinked.backup wrote to, "
            ~ "or the schema of unlinked_publish_to."
        ) %}
    {% endif %}
    {% for table in tables %}
        {% set backup_rows = unlinked.count_rows("(" ~ table.select_contents(table.reader) ~ ")", "true") %}
        {% set lacking = table.is_built and unlinked.describe_lacking_state(table, table.relation, table.reader) %}
        {% if lacking and not unlinked.is_confirmed(overwrite) %}
            {% do unlinked.raise_error(
                unlinked.format_table_name(table.relation) ~ " holds " ~ lacking ~ " that " ~ table.file ~ " lacks, so nothing was restored. "
                ~ "To discard them, add `overwrite: true`. The next run rolls again those whose events the source still has."
            ) %}
        {% endif %}
        {% do unlinked.log_info(
            ("restoring " if unlinked.is_confirmed(confirm) else "dry run: would restore ") ~ backup_rows ~ " " ~ table.unit
            ~ " from " ~ table.file ~ " to " ~ unlinked.format_table_name(table.relation) ~ (", discarding " ~ lacking if lacking else "") ~ "."
        ) %}
    {% endfor %}
    {% if not unlinked.is_confirmed(confirm) %}
        {% do unlinked.execute_statement("rollback") %}
        {% do unlinked.log_info("add `confirm: true` to restore.") %} {{ return(none) }}
    {% endif %}

    {% for table in tables %}
        {% do run_query("create schema if not exists " ~ table.relation.without_identifier()) %}
        {% do run_query("create or replace table " ~ table.relation ~ " as select * from " ~ table.reader) %}
        {% for name in table.derived_tables %}
            {% do run_query("drop table if exists " ~ ref("unlinked", name)) %}
        {% endfor %}
    {% endfor %}
    {% if publication %}
        {% do unlinked.record_publication(publication.publication_id, is_only=true) %}
    {% else %} {% do run_query("drop table if exists " ~ unlinked.get_known_publications()) %}
    {% endif %}
    {% do unlinked.execute_statement("commit") %}
    {% do unlinked.log_info("restored. Run `dbt run` to rebuild the other tables and roll the days since the backup.") %}
{% endmacro %}
