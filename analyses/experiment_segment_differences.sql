{{ config(enabled=unlinked.has_estimates("experiments")) }}

-- A column's values hold different units, so their errors are independent.
with
    segments as (
        select *
        from {{ ref("unlinked", "experiment_results") }}
        where is_primary and segment_name != 'all' and status = 'ok' and std_error > 0
    )

select
    experiment_id,
    variant,
    metric,
    segment_name,
    one.segment_value,
    other.segment_value as compared_with,
    one.effect - other.effect as difference,
    sqrt(pow(one.std_error, 2) + pow(other.std_error, 2)) as difference_std_error,
    difference / difference_std_error as z_score,
    count(*) over (partition by experiment_id) as comparisons
from segments as one
inner join segments as other using (experiment_id, variant, metric, segment_name)
where one.segment_value < other.segment_value
order by abs(z_score) desc
