{#
    Subset sums without visiting each unit-subset pair. A subset belongs to one of 8 panels, a unit
    has a bucket in each panel, and the weight depends only on the bucket and the subset. So rows are
    summed by bucket, and the sums are joined to a table whose size doesn't depend on the units.
#}
{# The draws of every bucket and subset. `salts` is a query with one row and the column `salt`. #}
{% macro select_draws(salts, bucket_count, subset_count) %}
    with
        digests as (
            select
                bucket,
                block,
                {{ unlinked.compute_draws_digest("salt", "bucket", "block") }} as digest
            from range({{ bucket_count }}) as buckets(bucket)
            cross join range({{ (subset_count + 15) // 16 }}) as blocks(block)
            cross join ({{ salts }}) as salts
        ),

        words as (
            select
                bucket,
                16 * block + 4 * n as first_subset,
                {{ unlinked.get_word("digest", "n") }} as word
            from digests
            cross join range(4) as indexes(n)
        )

    select bucket, first_subset + n as subset, {{ unlinked.get_slice("word", "n") }} as draw
    from words
    cross join range(4) as slices(n)
    where first_subset + n < {{ subset_count }}
{% endmacro %}

{# The non-zero weights of each table: a map of weight_table, key_fingerprint, weights, subsets and buckets. #}
{% macro select_unit_weights(keys, tables) %}
    {% for table in tables %}
        {% set salts = "select " ~ unlinked.compute_salt(["'table'", "secret"]) ~ " as salt from " ~ keys
            ~ " where fingerprint = '" ~ table.key_fingerprint ~ "'" %}
        select
            {{ table.weight_table }} as weight_table,
            cast({{ unlinked.mask_low_bits("subset", 8) }} as tinyint) as panel,
            cast(bucket as smallint) as bucket,
            cast(subset as smallint) as subset,
            cast({{ unlinked.compute_weight("draw", table.weights) }} as tinyint) as weight
        from ({{ unlinked.select_draws(salts, table.buckets, table.subsets) }}) as draws
        where
            draw
            >= {{ unlinked.get_weight_thresholds()[table.weights][0] }} {{ "union all" if not loop.last }}
    {% endfor %}
{% endmacro %}

{# A select list: a unit's buckets, from the columns word_0 and word_1. #}
{% macro select_panel_buckets(bucket_count) %}
    {% set items = [] %}
    {% for panel in range(8) %}
        {% set slice = unlinked.shift_right("word_" ~ panel // 4, 15 * (panel % 4)) %}
        {% do items.append("cast(" ~ unlinked.mask_low_bits(slice, bucket_count) ~ " as smallint) as bucket_" ~ panel) %}
    {% endfor %}
    {{ return(items | join(", ")) }}
{% endmacro %}

{# Weighted sums of `columns` (names to expressions) by `keys` and subset. `rows` has population and the buckets. #}
{% macro select_subset_sums(rows, steps, keys, columns, condition="true") %}
    select
        {{ keys | join(", ") }},
        cast(subset as int) as subset
        {% for column in columns %}
            , sum(weights.weight * by_bucket.{{ column }}) as {{ column }}
        {% endfor %}
    from
        (
            {% for part in unlinked.list_column_scans(rows, "bucket", 8) %}
                select
                    {{ keys | join(", ") }},
                    cast({{ part.position }} as tinyint) as panel,
                    {{ part.value }} as bucket
                    {% for name, value in columns.items() %}
                        , sum({{ value }}) as {{ name }}
                    {% endfor %}
                from {{ part.rows }}
                where {{ condition }}
                group by all {{ "union all" if not loop.last }}
            {% endfor %}
        ) as by_bucket
    inner join {{ steps.populations }} as populations using (population)
    inner join {{ steps.unit_weights }} as weights using (weight_table, panel, bucket)
    group by all
{% endmacro %}

{# The public weights of the default subsets, by kind, cluster and subset. #}
{% macro select_cluster_weights() %}
    {% set limits = unlinked.get_limits() %}
    select
        weights,
        cast(bucket as int) as cluster,
        cast(subset as int) as subset,
        case
            weights
            {% for kind in unlinked.get_weight_thresholds() %}
                when '{{ kind }}' then {{ unlinked.compute_weight("draw", kind) }}
            {% endfor %}
        end as weight
    from
        (
            {{ unlinked.select_draws("select 'cluster' as salt", limits.default_clusters, limits.cluster_subsets) }}
        ) as draws
    cross join
        (values ('{{ unlinked.get_weight_thresholds() | join("'), ('") }}')) as kinds(weights)
{% endmacro %}
