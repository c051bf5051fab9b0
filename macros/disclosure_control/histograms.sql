{#
    Merges a batch's buckets until each has min_group_size contributors. A bucket's weight never exceeds its
    distinct units, even when summed with others.

    Buckets that start within the same multiple of min_group_size form a run, and any two neighbouring runs
    weigh more than that. So every second boundary is safe, and the others are safe between two full runs.
    The outer edges would be the extreme values, so they are rounded outwards to a power of two.
#}
{% macro select_histograms(context, bucket_counts) %}
    {% set size = context.min_group_size %}
    {% set key = "population, spec_index, batch_day" %}
    {% set ordered = "partition by " ~ key ~ " order by" %}
    {% set is_full = ">= " ~ size ~ " - 1e-6" %}
    with
        buckets as (
            select
                {{ key }},
                bucket,
                sum(events) as events,
                sum(unit_count) >= {{ size }} as is_safe_alone,
                round(
                    greatest(
                        sum(unit_share),
                        case when sum(unit_count) >= {{ size }} then {{ size }} else 0 end
                    ),
                    9
                ) as weight
            from {{ bucket_counts }}
            where events > 0 and bucket is not null
            group by {{ key }}, bucket
        ),

        runs as (
            select
                {{ key }},
                run_index,
                sum(events) as events,
                sum(weight) as weight,
                min(bucket) as first_bucket,
                max(bucket) as last_bucket,
                min_by(is_safe_alone, bucket) as is_first_safe,
                max_by(is_safe_alone, bucket) as is_last_safe
            from
                (
                    select
                        *,
                        floor(
                            (sum(weight) over ({{ ordered }} bucket) - weight) / {{ size }} + 1e-7
                        ) as run_index
                    from buckets
                ) as indexed
            group by {{ key }}, run_index
        ),

        marked as (
            select
                *,
                sum(weight) over ({{ ordered }} run_index desc) {{ is_full }}
                and (
                    row_number() over ({{ ordered }} run_index) % 2 = 1
                    or weight {{ is_full }}
                    and lag(weight) over ({{ ordered }} run_index) {{ is_full }}
                ) as starts_bucket
            from runs
        ),

        merged as (
            select
                {{ key }},
                merged_index,
                sum(events) as events,
                merged_index = 1 and not min_by(is_first_safe, run_index) as is_lower_open,
                merged_index = max(merged_index) over (partition by {{ key }})
                and not max_by(is_last_safe, run_index) as is_upper_open,
                {{ unlinked.get_bucket_edge("min(first_bucket)", -1) }} as lower_edge,
                {{ unlinked.get_bucket_edge("max(last_bucket)", 1) }} as upper_edge
            from
                (
                    select
                        *,
                        sum(cast(starts_bucket as int)) over (
                            {{ ordered }} run_index
                        ) as merged_index
                    from marked
                ) as indexed
            where merged_index > 0
            group by {{ key }}, merged_index
        )

        {% set edges = {"events": "events"} %}
        {% for name, side in [("lower", -1), ("upper", 1)] %}
            {% set edge = name ~ "_edge" %}
            {% set exponent = "log2(abs(" ~ edge ~ "))" %}
            {% do edges.update({name:
            "case when is_" ~ name ~ "_open and " ~ edge ~ " <> 0 then sign(" ~ edge ~ ") * power(2, case when sign(" ~ edge ~ ") = " ~ side
            ~ " then ceil(" ~ exponent ~ ") else floor(" ~ exponent ~ ") end) else " ~ edge ~ " end"
        }) %}
        {% endfor %}
    select {{ key }}, array_sort({{ unlinked.collect_cells("histogram", edges) }}) as histogram
    from merged
    group by {{ key }}
{% endmacro %}
