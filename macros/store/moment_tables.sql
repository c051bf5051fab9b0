{# cluster_moments and subset_moments unpack the store's running sums. Each run replaces all of their rows. #}
{% macro define_moment_table(cell) %}
    {{ config(
        enabled=unlinked.is_enabled("experiments"),
        materialized="view" if unlinked.get_spark_directory() else "incremental",
        incremental_strategy="append" if unlinked.has_transactions() else "insert_overwrite",
        file_format="parquet",
        pre_hook="{{ unlinked.clear_moment_table() }}",
    ) }}
    {% do unlinked.validate_full_read() %}
    {{ unlinked.select_moment_rows(ref("unlinked", "unlinked_store"), cell) }}
{% endmacro %}

{% macro clear_moment_table() %}
    {{ return("delete from " ~ this if execute and unlinked.has_transactions() and is_incremental() else "") }}
{% endmacro %}

{% macro select_moment_rows(store, cell) %}
    {% set key = "experiment_id, metric, batch_date, period, variant, segment_name, segment_value, moment_id" %}
    select
        {{ key }},
        cast(cell_index as int) as {{ cell }},
        cast(units as bigint) as units,
        total,
        noise_variance
    from ({{ unlinked.select_stored_cells(store, cell) }}) as cells
    {% if cell == "subset" %}
            {% set clusters = range(unlinked.get_limits().default_clusters) %}
        -- Without weights per unit, a subset weights the clusters, each of which becomes a column.
        union all
        select
            {{ key }},
            subset
            {% for name, power in [("units", 1), ("total", 1), ("noise_variance", 2)] %}
                ,
                0
                {% for index in clusters %}
                    + {{ ("weight_" ~ index ~ " * ") * power }} {{ name }}_{{ index }}
                {% endfor %}
            {% endfor %}
        from
            (
                select
                    {{ key }}
                    {% for index in clusters %}
                        {% set share = "cast(cell_index % " ~ loop.length ~ " = " ~ index ~ " as int)" %}
                        ,
                        cast(sum({{ share }} * units) as bigint) as units_{{ index }},
                        sum({{ share }} * total) as total_{{ index }},
                        sum({{ share }} * noise_variance) as noise_variance_{{ index }}
                    {% endfor %}
                from ({{ unlinked.select_stored_cells(store, "cluster") }}) as cells
                where subsets is null and period <> 'pre'
                group by all
            ) as merged
        inner join
            (
                select experiment_id, max(weights) as weights
                from {{ store }}
                group by experiment_id
            ) as experiments using (experiment_id)
        inner join
            (
                select
                    weights,
                    subset
                    {% for index in clusters %}
                        , max(weight) filter (where cluster = {{ index }}) as weight_{{ index }}
                    {% endfor %}
                from ({{ unlinked.select_cluster_weights() }}) as cluster_weights
                group by all
            ) as subsets using (weights)
    {% endif %}
{% endmacro %}

{# A row for each cluster or subset of the moments, and of the unit counts summed over their days. #}
{% macro select_stored_cells(store, cell) %}
    {% set key = unlinked.get_moment_key() %}
    {% set variance = unlinked.get_cell_arrays()[cell ~ "_totals"].variance %}
    {% set counts %}(
        select
            {{ key | reject("eq", "period") | join(", ") }},
            case kind when 'window' then 'window' else 'enrolment' end as period,
            max(batch_date) over (partition by experiment_id, metric) as last_date,
            subsets,
            {{ cell }}_units
        from {{ store }}
        where kind in ('enrollment', 'window')
    ){% endset %}
    select
        {{ key | join(", ") }},
        batch_date,
        moment_id,
        subsets,
        cell_index,
        null as units,
        cell_value as total,
        {{ variance }} as noise_variance
    from
        (
            {{ unlinked.select_cell_rows(store, key + ["batch_date", "moment_id", "subsets", variance], [cell ~ "_totals"]) }}
        ) as totals
    union all
    select
        {{ key | join(", ") }},
        last_date,
        {{ unlinked.compute_moment_id() }},
        max(subsets),
        cell_index,
        sum(cell_value),
        null,
        null
    from
        (
            {{ unlinked.select_cell_rows(counts, key + ["last_date", "subsets"], [cell ~ "_units"]) }}
        ) as counts
    group by {{ key | join(", ") }}, last_date, cell_index
{% endmacro %}

{# The relation of one of the package's models if it is built. The store's own model can't `ref` those that follow it. #}
{% macro find_model_relation(name) %}
    {% set node = graph.nodes.get("model.unlinked." ~ name) %}
    {{ return(node and adapter.get_relation(node.database, node.schema, node.alias)) }}
{% endmacro %}

{% macro list_moment_tables() %}
    {% set tables = [unlinked.find_model_relation("cluster_moments"), unlinked.find_model_relation("subset_moments")] %}
    {{ return(tables | select | selectattr("is_table") | list) }}
{% endmacro %}
