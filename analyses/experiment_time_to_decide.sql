{{ config(enabled=unlinked.has_estimates("experiments")) }}

select
    experiment_id,
    variant,
    metric,
    minimum_detectable_lift,
    target_lift,
    control_units + treatment_units as units,
    units_needed,
    units_needed_at_end,
    days_needed as days_to_go,
    outlook
from {{ ref("unlinked", "experiment_results") }}
inner join {{ ref("unlinked", "experiment_verdicts") }} using (experiment_id, variant, metric)
where is_primary and segment_name = 'all' and is_open
order by experiment_id, variant, metric
