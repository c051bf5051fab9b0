{# Copies the results and a backup to a PostgreSQL schema, in one transaction (docs/postgres.md). #}
{% macro is_publishing() %}
    {{ return(target.type == "duckdb" and unlinked.get_setting("publish_to") not in [none, "", false]) }}
{% endmacro %}

{# The pre-hook of unlinked_publication. Its `ref` calls are that model's dependencies. #}
{% macro publish_during_build() %}
    {% for feature, names in unlinked.get_exported_names().items() if unlinked.has_estimates(feature) %}
        {% for name in names %} {% do ref("unlinked", name) %} {% endfor %}
    {% endfor %}
    {% if execute and flags.WHICH in ["run", "build"] %}
        {% do unlinked.validate_full_read() %} {% do unlinked.publish() %}
    {% endif %}
{% endmacro %}

{# Public. With `overwrite`, it replaces a publication that this database's state doesn't continue. #}
{% macro publish(overwrite=false) %}
    {% if not unlinked.is_publishing() %}
        {% do unlinked.raise_error("publish needs a duckdb target and the var unlinked_publish_to, such as shop.experiments.") %}
    {% endif %}
    {% set publication_table = unlinked.get_destination() %}
    {% set state_tables = unlinked.list_published_state(publication_table) | selectattr("is_built") | list %}
    {% set results = unlinked.list_built_results() %}
    {% if not state_tables and not results %}
        {% do unlinked.raise_error("nothing is built yet, so nothing was published. Run `dbt run` first.") %}
    {% endif %}
    {% do unlinked.commit_transaction() %}
    {% do unlinked.create_publication_table(publication_table) %}
    {% do unlinked.record_publication(invocation_id) %}

    {% do unlinked.execute_statement("begin transaction") %}
    {% set previous = unlinked.lock_publication(publication_table) %}
    {% if previous and not unlinked.is_confirmed(overwrite) %}
        {% do unlinked.validate_successor(publication_table, previous) %}
    {% endif %}
    {% set backup_columns = dict(previous.backup_columns if previous else {}) %}
    {% for table in state_tables %}
        {% set columns = unlinked.replace_postgres_rows(table.backup, table.relation) %}
        {% do backup_columns.update({table.backup.identifier: columns}) %}
    {% endfor %}
    {% for result in results %}
        {% do unlinked.replace_postgres_rows(unlinked.get_sibling_relation(publication_table, result.name), result.relation) %}
    {% endfor %}
    {% do unlinked.write_publication(publication_table, backup_columns) %}
    {% do unlinked.execute_statement("commit") %}

    {% do unlinked.record_publication(invocation_id, is_only=true) %}
    {% do unlinked.log_info(
        "published " ~ results | length ~ " results and the backup to " ~ unlinked.format_schema_name(publication_table) ~ "."
    ) %}
{% endmacro %}

{% macro list_built_results() %}
    {% set results = [] %}
    {% for feature, names in unlinked.get_exported_names().items() if unlinked.has_estimates(feature) %}
        {% for name in names if unlinked.find_model_relation(name) %}
            {% do results.append({"name": name, "relation": unlinked.get_model_relation(name)}) %}
        {% endfor %}
    {% endfor %}
    {{ return(results) }}
{% endmacro %}

{# The compare-and-swap: only the state that `previous` led to may replace it. #}
{% macro validate_successor(publication_table, previous) %}
    {% set refusal = unlinked.describe_publication_conflict(publication_table, previous) %}
    {% if refusal %}
        {% do unlinked.raise_error(
            refusal ~ " Nothing was published. To replace what is there, run "
            ~ "`dbt run-operation unlinked.publish --args '{overwrite: true}'`."
        ) %}
    {% endif %}
    {% for table in unlinked.list_published_state(publication_table, previous) if table.is_built and table.has_file %}
        {% set lacking = unlinked.describe_lacking_state(table, table.reader, table.relation) %}
        {% if lacking %}
            {% do unlinked.raise_error(
                table.file ~ " holds " ~ lacking ~ " that " ~ unlinked.format_table_name(table.relation) ~ " lacks, "
                ~ "so nothing was published. If they were lost, run unlinked.restore. If you dropped or restated them, "
                ~ "run `dbt run-operation unlinked.publish --args '{overwrite: true}'` once."
            ) %}
        {% endif %}
    {% endfor %}
{% endmacro %}

{# Refuses a purge of events whose sums would be lost with this database's disk. #}
{% macro validate_published() %}
    {% if not unlinked.is_publishing() %} {{ return(none) }} {% endif %}
    {% set publication_table = unlinked.get_destination() %}
    {% set publication = unlinked.read_publication(publication_table) %}
    {% set refusal = publication and unlinked.describe_publication_conflict(publication_table, publication) %}
    {% if refusal %} {% do unlinked.raise_error(refusal ~ " Nothing was deleted.") %}
    {% elif not publication or publication.last_write_id != unlinked.get_store_write_id() %}
        {% do unlinked.raise_error(
            "the store has changes that are not in " ~ unlinked.format_schema_name(publication_table)
            ~ " yet, so nothing was deleted. Run `dbt run-operation unlinked.publish` first."
        ) %}
    {% endif %}
{% endmacro %}
