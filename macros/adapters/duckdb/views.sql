{#
    The package's views on DuckDB. dbt's own materialization creates each under another name, checks its contract and
    renames it twice, on every run. This one replaces a view only if its definition differs from the digest in its comment.
#}
{% materialization unlinked_view, adapter="duckdb" %}
    {% set view, existing = this.incorporate(type="view"), load_relation(this) %}
    {% set digest = "unlinked " ~ unlinked.get_package_version() ~ " " ~ local_md5(sql) %}
    {{ run_hooks(pre_hooks, inside_transaction=false) }}
    {{ run_hooks(pre_hooks) }}
    {% set query %}
        select comment from duckdb_views()
        where (database_name, schema_name, view_name) = ({{ unlinked.quote_literals([view.database, view.schema, view.identifier]) }})
    {% endset %}
    {% if digest in unlinked.fetch_column(query) %}
        {% call noop_statement("main", "unchanged") %} {{ sql }} {% endcall %}
    {% else %}
        {% if existing and not existing.is_view %} {% do adapter.drop_relation(existing) %}
        {% endif %}
        {% call statement("main") %}
            drop view if exists {{ view }}; {{ get_create_view_as_sql(view, sql) }}
            comment on view {{ view }} is '{{ digest }}'
        {% endcall %}
    {% endif %}
    {% do persist_docs(view, model) %}
    {{ run_hooks(post_hooks) }}
    {% do adapter.commit() %}
    {{ run_hooks(post_hooks, inside_transaction=false) }}
    {{ return({"relations": [view]}) }}
{% endmaterialization %}
