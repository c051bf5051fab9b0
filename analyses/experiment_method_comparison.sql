{{ config(enabled=unlinked.has_estimates("experiments")) }}

select
    experiment_id,
    variant,
    metric,
    method,
    is_primary,
    effect,
    std_error,
    std_error / nullif(unadjusted_std_error, 0) as relative_std_error,
    variance_reduction,
    privacy_cost,
    status
from {{ ref("unlinked", "experiment_results") }}
where segment_name = 'all'
order by experiment_id, variant, metric, std_error
