{#
    cluster_moments and subset_moments unpack the store's cells. They follow it day by day: a day whose
    row count is short is deleted and appended again, so they also heal after a crash.
#}
{% macro define_moment_table(cell) %}
    {{ config(
        enabled=unlinked.is_enabled("experiments"),
        materialized="view" if unlinked.get_spark_directory() else "incremental",
        incremental_strategy="append",
        file_format="parquet",
        pre_hook="{{ unlinked.delete_short_days('" ~ cell ~ "') }}",
    ) }}
    {% do unlinked.validate_full_read() %}
    {% set store = ref("unlinked", "unlinked_store") %}
    {% set records = unlinked.get_whole_records(store) %}
    {# A full refresh checks too, since it would otherwise follow a store that has lost days. #}
    {% set table = execute and load_relation(this) %}
    {% set short_days = unlinked.find_short_days(cell, store, this) if table and table.is_table else [] %}
    {% set condition = unlinked.match_dates(short_days) if is_incremental() else "true" %}

    {{ unlinked.select_moment_rows(records, cell, condition) }}
{% endmacro %}

{# The rows of cluster_moments or subset_moments for the records that meet `condition`. #}
{% macro select_moment_rows(records, cell, condition) %}
    {{ unlinked.select_cells(records, cell, condition) }}
    {% if cell == "subset" and condition != "false" %}
        union all
        select *
        from
            (
                {{ unlinked.select_cluster_subsets(records, "(" ~ unlinked.select_cluster_weights() ~ ")", condition) }}
            ) as derived
    {% endif %}
{% endmacro %}

{% macro select_cells(records, cell, condition) %}
    {% set key = unlinked.get_moment_key() | join(", ") %}
    select
        {{ key }},
        moment_id
        {% for name in unlinked.get_cell_fields(cell) %}, cell.{{ name }} as {{ name }}{% endfor %}
    from
        (
            select {{ key }}, moment_id, {{ unlinked.unnest_array(cell ~ "_cells") }} as cell
            from {{ records }}
            where {{ condition }}
        ) as cells
{% endmacro %}

{# Whether a record's subsets follow from its cluster cells, in place of being stored. #}
{% macro has_cluster_subsets() %}
    {{ return("subsets is null and cluster_rows > 0 and period in ('enrolment', 'window', 'outcome')") }}
{% endmacro %}

{# Subset sums with one weight per cluster. A batch with too few clusters has one pooled total. #}
{% macro select_cluster_subsets(records, cluster_weights, condition) %}
    {% set key = unlinked.get_moment_key() | join(", ") %}
    {% set cluster_count = unlinked.get_limits().default_clusters %}
    with
        merged as (
            select
                {{ key }},
                moment_id,
                case
                    when clusters >= {{ cluster_count }}
                    then cell.cluster % {{ cluster_count }}
                    else -1
                end as cluster,
                sum(cell.units) as units,
                sum(cell.total) as total
            from
                (
                    select
                        {{ key }},
                        moment_id,
                        clusters,
                        {{ unlinked.unnest_array("cluster_cells") }} as cell
                    from {{ records }}
                    where {{ condition }} and {{ unlinked.has_cluster_subsets() }}
                ) as cells
            group by all
        )
    select {{ key }}, moment_id, -1, cast(units as bigint), total
    from merged
    where cluster < 0
    union all
    select {{ key }}, moment_id, subset, cast(units as bigint), total
    from (select distinct {{ key }}, moment_id from merged) as moments
    inner join
        (
            select moment_id, subset, sum(weight * units) as units, sum(weight * total) as total
            from merged
            inner join
                (
                    select experiment_id, max(weights) as weights
                    from {{ records }}
                    where kind = 'enrolment'
                    group by experiment_id
                ) as experiments using (experiment_id)
            inner join {{ cluster_weights }} as cluster_weights using (weights, cluster)
            group by moment_id, subset
        ) as sums using (moment_id)
{% endmacro %}

{% macro match_dates(rows) %}
    {% if not rows %} {{ return("false") }} {% endif %}
    {{ return("batch_date in (date '" ~ rows | map(attribute="day") | join("', date '") ~ "')") }}
{% endmacro %}

{# The days on which this table has fewer rows than the store. Having more means that the store lost some. #}
{% macro find_short_days(cell, store, table) %}
    {% if not execute or not load_relation(store) %} {{ return([]) }} {% endif %}
    {% set limits = unlinked.get_limits() %}
    {% set row_count = "cluster_rows" if cell == "cluster" else
        "case when " ~ unlinked.has_cluster_subsets() ~ " then case when clusters >= " ~ limits.default_clusters
        ~ " then " ~ limits.cluster_subsets ~ " else 1 end else subset_rows end" %}
    {% set query %}
        select {{ unlinked.cast_text("batch_date") }} as day, sum(stored_count) as stored_count, sum(copied_count) as copied_count
        from (
            select batch_date, coalesce({{ row_count }}, 0) as stored_count, 0 as copied_count
            from {{ unlinked.get_whole_records(store) }}
            union all
            select batch_date, 0, count(*) from {{ table }} group by batch_date
        ) as counts
        group by batch_date
        having sum(stored_count) <> sum(copied_count)
    {% endset %}
    {% set days = unlinked.fetch_rows(query) %}
    {% for day in days if day.copied_count > day.stored_count %}
        {% do unlinked.raise_error(
            table.identifier ~ " has moments for " ~ day.day ~ " that " ~ store.identifier ~ " lacks. Restore "
            ~ store.identifier ~ " from a backup. If it is as you want it, drop " ~ table.identifier
            ~ " and the next run will rebuild it."
        ) %}
    {% endfor %}
    {{ return(days) }}
{% endmacro %}

{% macro delete_short_days(cell) %}
    {% if execute and is_incremental() %}
        {% do unlinked.finish_rewrite(this) %}
        {% set short_days = unlinked.find_short_days(cell, ref("unlinked", "unlinked_store"), this) | selectattr("copied_count") | list %}
        {% if short_days %}
            {% do unlinked.delete_rows(this, unlinked.match_dates(short_days)) %}
        {% endif %}
    {% endif %}
{% endmacro %}

{# The moment tables that are built. They follow the store, so the store's own model can't `ref` them. #}
{% macro list_moment_tables(cells=["cluster", "subset"]) %}
    {% set tables = [] %}
    {% for cell in cells %}
        {% set node = graph.nodes["model.unlinked." ~ cell ~ "_moments"] %}
        {% do tables.append(adapter.get_relation(node.database, node.schema, node.alias)) %}
    {% endfor %}
    {{ return(tables | select | selectattr("is_table") | list) }}
{% endmacro %}

{# Call this before deleting from the store: the tables heal if they have too few rows, and refuse too many. #}
{% macro delete_from_moment_tables(condition) %}
    {% for table in unlinked.list_moment_tables() %}
        {% do unlinked.finish_rewrite(table) %} {% do unlinked.delete_rows(table, condition) %}
    {% endfor %}
{% endmacro %}

{# Copies the whole store's cells into the moment tables, which must be empty. #}
{% macro fill_moment_tables(store) %}
    {% for cell in ["cluster", "subset"] %}
        {% set columns = unlinked.get_moment_key() + ["moment_id"] + unlinked.get_cell_fields(cell) | list %}
        {% for table in unlinked.list_moment_tables([cell]) %}
            {% do unlinked.insert_by_name(table, columns, unlinked.select_moment_rows(store, cell, "true")) %}
        {% endfor %}
    {% endfor %}
{% endmacro %}
