{# Refusals that protect the stored moments. Each comes before anything is written. #}
{% macro validate_full_read() %}
    {% set flag = "--empty" if flags.EMPTY else "--sample" if invocation_args_dict.get("sample") %}
    {% if execute and flag %}
        {% do unlinked.raise_error(
            flag ~ " hides rows, and a day is rolled only once, so nothing was changed. Run without "
            ~ flag ~ ", or add `--exclude package:unlinked`."
        ) %}
    {% endif %}
{% endmacro %}

{% macro validate_store_materialization() %}
    {% if execute and config.get("materialized") != "unlinked_store" %}
        {% do unlinked.raise_error(
            "your dbt_project.yml sets `+materialized: " ~ config.get("materialized") ~ "` on this package, which "
            ~ "would erase moments that can't be rebuilt. Nothing was changed. Move that setting under your "
            ~ "own project's name in `models:`."
        ) %}
    {% endif %}
{% endmacro %}

{# A new store beside filled moment tables means that the old one was dropped or renamed. #}
{% macro validate_new_store(store) %}
    {% do unlinked.validate_no_other_store(store) %}
    {% for table in unlinked.list_moment_tables() if run_query("select 1 from " ~ table ~ " limit 1") | length %}
        {% do unlinked.raise_error(
            store ~ " is gone, but " ~ table.identifier ~ " has rows. Restore it from a backup. To start again from "
            ~ "nothing, drop cluster_moments and subset_moments too."
        ) %}
    {% endfor %}
{% endmacro %}

{# Whether `--defer` resolves the store to that of another target. #}
{% macro is_store_deferred() %}
    {% set node, store = graph.nodes["model.unlinked.unlinked_store"], ref("unlinked", "unlinked_store") %}
    {{ return([node.database or "", node.schema, node.alias] != [store.database or "", store.schema, store.identifier]) }}
{% endmacro %}
