{{ config(enabled=unlinked.has_estimates("experiments")) }}

with
    history as (
        select
            *,
            lag(field_value) over (
                partition by experiment_id, metric, field_name order by write_id
            ) as old_value,
            write_id = min(write_id) over (partition by experiment_id) as is_baseline,
            bool_or(field_name = 'metric') over (
                partition by experiment_id, metric, write_id
            ) as is_added_or_removed
        from {{ ref("unlinked", "unlinked_store") }}
        where kind = 'definition'
    )

select
    experiment_id, batch_date as changed_on, metric, field_name, old_value, field_value as new_value
from history
where not is_baseline and (field_name = 'metric' or not is_added_or_removed)
