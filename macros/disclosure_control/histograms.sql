{#
    What one day adds to the running histograms. A whole arm's counts are exact, so a bucket is kept alone
    only from the day on which it has min_group_size contributors. Zero is always kept alone.
#}
{% macro select_day_buckets(context, steps) %}
    {% set counts %}(
        select moment_id, segmentation, arm_index, metric_index, counts.*
        from {{ steps.bucket_counts }} as counts
        inner join {{ steps.moments }} using (population, spec_index, batch_day)
        where is_stored and counts.events > 0 and bucket is not null
    ){% endset %}
    select
        moment_id,
        batch_day,
        lower_edge,
        upper_edge,
        sum(events) as events,
        sum(case when is_dense and segmentation = 0 then value_total else 0 end) as total,
        sum(case when is_dense and segmentation = 0 then value_squares else 0 end) as squares
    from {{ counts }} as counts
    inner join
        (
            {{ unlinked.select_bucket_ranges(context, unlinked.select_arm_buckets(context, steps, counts)) }}
        ) as ranges using (arm_index, metric_index, batch_day, bucket)
    group by moment_id, batch_day, lower_edge, upper_edge
{% endmacro %}

{# A whole arm's buckets by day. `weight` never exceeds a bucket's distinct units, even when summed with others. #}
{% macro select_arm_buckets(context, steps, counts) %}
    {% set restated %}(
        select pending.*
        from ({{ unlinked.select_pending_days(context.store) }}) as pending
        semi join {{ steps.moments }} as moments
            on pending.moment_id = moments.moment_id and pending.batch_date = {{ unlinked.convert_day_to_date("batch_day") }}
    ){% endset %}
    with
        stored as (
            select
                moment_id,
                {{ unlinked.convert_value_to_bucket("((lower_edge + upper_edge) / 2)") }} as bucket
            from
                (
                    select 1 as direction, *
                    from
                        ({{ unlinked.select_bucket_rows(context.store, ["moment_id"]) }}) as running
                    union all
                    select -1, *
                    from ({{ unlinked.select_bucket_rows(restated, ["moment_id"]) }}) as undone
                ) as buckets
            where total <> 0
            group by moment_id, lower_edge, upper_edge
            having sum(direction * events) > 0
        )

    select
        arm_index,
        metric_index,
        batch_day,
        bucket,
        sum(unit_share) as weight,
        bucket = 0
        or count(stored.bucket) > 0
        or max(sum(unit_count)) over earlier >= {{ context.min_group_size }} as is_dense
    from {{ counts }} as counts
    left join stored using (moment_id, bucket)
    where segmentation = 0
    group by arm_index, metric_index, batch_day, bucket
    window earlier as (partition by arm_index, metric_index, bucket order by batch_day)
{% endmacro %}

{#
    The edges under which each of `buckets` is stored. Sparse buckets of one sign, on one side of the heaviest
    dense one, merge into ranges of min_group_size contributors.

    Those that start within the same multiple of min_group_size form a run, and any two neighbouring runs weigh
    more than that. So every second boundary is safe, and the others are safe between two full runs. An outer
    edge would be an extreme value, so it is rounded to a power of two. Too few for one range join an unbounded one.
#}
{% macro select_bucket_ranges(context, buckets) %}
    {% set size, day = context.min_group_size, "arm_index, metric_index, batch_day" %}
    {% set side = day ~ ", sign(bucket), is_dense, is_outer" %}
    {% set is_full, edge = ">= " ~ size ~ " - 1e-6", unlinked.get_bucket_edge %}
    with
        sided as (
            select
                *,
                abs(bucket)
                > max_by(abs(bucket), if(is_dense, weight + abs(bucket) * 1e-12, null)) over signed
                as is_outer,
                {{ edge("min(if(is_dense, abs(bucket), null)) over signed") }} as first_dense_edge,
                {{ edge("max(if(is_dense, abs(bucket), null)) over signed") }} as last_dense_edge
            from ({{ buckets }}) as buckets
            window signed as (partition by {{ day }}, sign(bucket))
        ),

        numbered as (
            select *, floor(((sum(weight) over outwards) - weight) / {{ size }} + 1e-7) as run_index
            from sided
            window outwards as (partition by {{ side }} order by abs(bucket))
        ),

        runs as (
            select *, sum(weight) over (partition by {{ side }}, run_index) as run_weight
            from numbered
        ),

        marked as (
            select
                *,
                coalesce(lag(run_index) over outwards < run_index, true)
                and sum(weight) over (
                    partition by {{ side }} order by abs(bucket) desc
                ) {{ is_full }}
                and (
                    dense_rank() over (partition by {{ side }} order by run_index) % 2 = 1
                    or run_weight {{ is_full }}
                    and lag(run_weight) over outwards {{ is_full }}
                ) as starts_range
            from runs
            window outwards as (partition by {{ side }} order by abs(bucket))
        ),

        indexed as (
            select *, sum(cast(starts_range as int)) over outwards as range_index
            from marked
            window outwards as (partition by {{ side }} order by abs(bucket))
        ),

        ranges as (
            select
                *,
                {{ edge("min(abs(bucket)) over merged") }} as first_edge,
                {{ edge("max(abs(bucket)) over merged + 1") }} as last_edge,
                range_index = max(range_index) over (partition by {{ side }}) as is_last
            from indexed
            window merged as (partition by {{ side }}, range_index)
        )

    select
        {{ day }},
        bucket,
        is_dense,
        case
            when is_dense
            then {{ edge("abs(bucket)") }}
            when range_index = 0 and is_outer
            then power(2, floor(log2(least(first_edge, last_dense_edge))))
            when range_index = 0
            then 0
            when range_index = 1 and not coalesce(is_outer, false)
            then power(2, floor(log2(first_edge)))
            else first_edge
        end as inner_edge,
        case
            when is_dense
            then {{ edge("abs(bucket) + 1") }}
            when range_index = 0 and not is_outer
            then power(2, ceil(log2(greatest(last_edge, first_dense_edge))))
            when range_index = 0
            then {{ unlinked.get_limits().value }}
            when is_last and coalesce(is_outer, true)
            then power(2, ceil(log2(last_edge)))
            else last_edge
        end as outer_edge,
        if(bucket > 0, inner_edge, if(bucket < 0, 0 - outer_edge, 0)) as lower_edge,
        if(bucket > 0, outer_edge, if(bucket < 0, 0 - inner_edge, 0)) as upper_edge
    from ranges
{% endmacro %}
