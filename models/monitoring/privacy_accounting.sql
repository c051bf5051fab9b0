{{ config(enabled=unlinked.is_enabled("experiments")) }}

{% set store = ref("unlinked", "unlinked_store") %}
with
    spans as ({{ unlinked.select_stored_spans(store) }}),

    -- An event moves one population of the whole experiment and of each segment column.
    periods as (
        select
            experiment_id,
            metric,
            period,
            sum(rho) as rho,
            sum(record_count) as record_count,
            max(max_unit_experiments) as max_unit_experiments
        from
            (
                select
                    experiment_id,
                    metric,
                    period,
                    max(rho) as rho,
                    count(*) as record_count,
                    max(max_unit_experiments) as max_unit_experiments
                from {{ store }}
                where kind = 'moments'
                group by experiment_id, metric, period, segment_name
            ) as segmentations
        group by experiment_id, metric, period
    ),

    -- The cost can rise only on a day on which a period starts.
    days as (
        select event_name, first_day as day
        from spans
        union
        select event_name, first_outcome_day
        from spans
    ),

    -- An event is in one period of a metric.
    metrics as (
        select
            event_name,
            day,
            experiment_id,
            max(rho) as rho,
            max(max_unit_experiments) as max_unit_experiments
        from spans
        inner join periods using (experiment_id, metric)
        inner join days using (event_name)
        where
            day
            between case period when 'pre' then first_day else first_outcome_day end and last_day
        group by event_name, day, experiment_id, metric
    ),

    experiments as (
        select
            event_name,
            day,
            sum(rho) as rho,
            row_number() over (partition by event_name, day order by sum(rho) desc) as cost_rank,
            max(max(max_unit_experiments)) over (
                partition by event_name, day
            ) as max_unit_experiments
        from metrics
        group by event_name, day, experiment_id
    ),

    costs as (
        select event_name, round(max(rho), 12) as rho
        from
            (
                select event_name, sum(rho) as rho
                from experiments
                where cost_rank <= max_unit_experiments
                group by event_name, day
            ) as daily
        group by event_name
    )

select
    event_name,
    coalesce(rho, 0) as rho,
    coalesce(rho + 2 * sqrt(rho * ln(1e6)), 0) as epsilon,
    cast(coalesce(record_count, 0) as bigint) as record_count
from
    (
        select event_name, sum(record_count) as record_count
        from spans
        left join periods using (experiment_id, metric)
        group by event_name
    ) as names
left join costs using (event_name)
