{{ config(enabled=unlinked.has_estimates("experiments")) }}

select
    experiment_id,
    variant,
    metric,
    minimum_detectable_lift,
    target_lift,
    unit_count as units,
    units_needed,
    units_per_day as new_units_a_day,
    case
        when unit_count >= units_needed
        then 0
        else ceil((units_needed - unit_count) / nullif(units_per_day, 0))
    end as days_to_go
from ({{ unlinked.select_latest_results(ref("unlinked", "experiment_results_daily")) }})
order by experiment_id, variant, metric
