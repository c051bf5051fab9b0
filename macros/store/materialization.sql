{#
    The store is created once and then only updated. Unlike dbt's incremental materialization,
    this one has no path that rebuilds it, so --full-refresh is an ordinary run.
#}
{% materialization unlinked_store, default %}
    {% set store = this.incorporate(type="view" if unlinked.get_spark_directory() else "table") %}
    {% do unlinked.finish_rewrite(store) %}
    {% set existing = load_relation(this) or (store if unlinked.describe_relation(store) else none) %}
    {% if existing and existing.type != store.type %}
        {% do unlinked.raise_error(
            this ~ " is a " ~ existing.type ~ ", made by a run " ~ ("without" if unlinked.get_spark_directory() else "with")
            ~ " unlinked_spark_tables. Read Spark's moments into a database or schema of their own."
        ) %}
    {% endif %}

    {{ run_hooks(pre_hooks, inside_transaction=false) }}
    {{ run_hooks(pre_hooks) }}
    {% if unlinked.get_spark_directory() %} {% set summary = unlinked.attach_spark_store(store) %}
    {% else %}
        {% if not existing %}
            {% do unlinked.validate_new_store(store) %} {% do unlinked.create_table(store, sql) %}
        {% endif %}
        {% set summary = unlinked.run_rollup(store) %}
    {% endif %}
    {% call noop_statement("main", summary) %} {{ sql }} {% endcall %}
    {{ run_hooks(post_hooks) }}
    {% do apply_grants(store, config.get("grants"), should_revoke=true if existing else false) %}
    {% do persist_docs(store, model) %}
    {% do unlinked.commit_transaction() %}
    {{ run_hooks(post_hooks, inside_transaction=false) }}
    {{ return({"relations": [store]}) }}
{% endmaterialization %}

{# On DuckDB, a view over the store that Spark wrote, and copies of its last run's tables. #}
{% macro attach_spark_store(store) %}
    {% set files = unlinked.read_spark_table(store.identifier) %}
    {% if unlinked.validate_store_format(files).needs_migration %}
        {% do unlinked.raise_error("Spark's store is in an earlier format. Run the Spark target first, which migrates it.") %}
    {% endif %}
    {% do run_query("create or replace view " ~ store ~ " as select * from " ~ files) %}
    {% set pending = unlinked.get_pending_table(store) %}
    {% do run_query("create or replace view " ~ pending ~ " as select * from " ~ unlinked.read_spark_table(pending.identifier)) %}
    {% for suffix in ["report", "retention"] %}
        {% set table = unlinked.get_suffixed_relation(store, suffix) %}
        {% do unlinked.create_table(table, "select * from " ~ unlinked.read_spark_table(table.identifier)) %}
    {% endfor %}
    {{ return("read from Spark") }}
{% endmacro %}
