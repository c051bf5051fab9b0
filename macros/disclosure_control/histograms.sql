{#
    What one day adds to the running histograms. A whole arm's counts are exact, so a bucket is kept alone
    only from the day on which it has min_group_size contributors. Zero is always kept alone.
#}
{% macro select_day_buckets(context, steps) %}
    {% set counts %}(
        select moment_id, segmentation, arm_index, metric_index, counts.*
        from {{ steps.bucket_counts }} as counts
        inner join {{ steps.moments }} as moments on {{ unlinked.match_columns("counts", "moments", ["population", "spec_index", "batch_day"]) }}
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
        counts.bucket,
        sum(unit_share) as weight,
        counts.bucket = 0
        or count(stored.bucket) > 0
        or max(sum(unit_count)) over (
            partition by arm_index, metric_index, counts.bucket order by batch_day
        )
        >= {{ context.min_group_size }} as is_dense
    from {{ counts }} as counts
    left join stored on {{ unlinked.match_columns("counts", "stored", ["moment_id", "bucket"]) }}
    where segmentation = 0
    group by arm_index, metric_index, batch_day, counts.bucket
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
    {% set is_full = ">= " ~ size ~ " - 1e-6" %}
    with
        sided as (
            select
                *,
                abs(bucket) > max_by(
                    abs(bucket), case when is_dense then weight + abs(bucket) * 1e-12 end
                ) over (partition by {{ day }}, sign(bucket)) as is_outer,
                min(case when is_dense then abs(bucket) end) over (
                    partition by {{ day }}, sign(bucket)
                ) as first_dense,
                max(case when is_dense then abs(bucket) end) over (
                    partition by {{ day }}, sign(bucket)
                ) as last_dense
            from ({{ buckets }}) as buckets
        ),

        runs as (
            select *, sum(weight) over (partition by {{ side }}, run_index) as run_weight
            from
                (
                    select
                        *,
                        floor(
                            (
                                sum(weight) over (partition by {{ side }} order by abs(bucket))
                                - weight
                            )
                            / {{ size }}
                            + 1e-7
                        ) as run_index
                    from sided
                ) as indexed
        ),

        marked as (
            select
                *,
                coalesce(
                    lag(run_index) over (partition by {{ side }} order by abs(bucket)) < run_index,
                    true
                )
                and sum(weight) over (
                    partition by {{ side }} order by abs(bucket) desc
                ) {{ is_full }}
                and (
                    dense_rank() over (partition by {{ side }} order by run_index) % 2 = 1
                    or run_weight {{ is_full }}
                    and lag(run_weight) over (
                        partition by {{ side }} order by abs(bucket)
                    ) {{ is_full }}
                ) as starts_range
            from runs
        ),

        ranges as (
            select
                *,
                {{ unlinked.get_bucket_edge("min(abs(bucket)) over (partition by " ~ side ~ ", range_index)") }}
                as first_edge,
                {{ unlinked.get_bucket_edge("max(abs(bucket)) over (partition by " ~ side ~ ", range_index) + 1") }}
                as last_edge,
                range_index = max(range_index) over (partition by {{ side }}) as is_last
            from
                (
                    select
                        *,
                        sum(cast(starts_range as int)) over (
                            partition by {{ side }} order by abs(bucket)
                        ) as range_index
                    from marked
                ) as indexed
        ),

        magnitudes as (
            select
                {{ day }},
                bucket,
                is_dense,
                case
                    when is_dense
                    then {{ unlinked.get_bucket_edge("abs(bucket)") }}
                    when range_index = 0 and is_outer
                    then
                        power(
                            2,
                            floor(
                                log2(
                                    least(first_edge, {{ unlinked.get_bucket_edge("last_dense") }})
                                )
                            )
                        )
                    when range_index = 0
                    then 0
                    when range_index = 1 and not coalesce(is_outer, false)
                    then power(2, floor(log2(first_edge)))
                    else first_edge
                end as inner_edge,
                case
                    when is_dense
                    then {{ unlinked.get_bucket_edge("abs(bucket) + 1") }}
                    when range_index = 0 and not is_outer
                    then
                        power(
                            2,
                            ceil(
                                log2(
                                    greatest(
                                        last_edge, {{ unlinked.get_bucket_edge("first_dense") }}
                                    )
                                )
                            )
                        )
                    when range_index = 0
                    then {{ unlinked.get_limits().value }}
                    when is_last and coalesce(is_outer, true)
                    then power(2, ceil(log2(last_edge)))
                    else last_edge
                end as outer_edge
            from ranges
        )

    select
        {{ day }},
        bucket,
        is_dense,
        case
            when bucket > 0 then inner_edge when bucket < 0 then 0 - outer_edge else 0
        end as lower_edge,
        case
            when bucket > 0 then outer_edge when bucket < 0 then 0 - inner_edge else 0
        end as upper_edge
    from magnitudes
{% endmacro %}
