{{ config(enabled=unlinked.has_estimates("experiments"), severity="warn") }}

select experiment_id, check_name, message
from {{ ref("unlinked", "experiment_health") }}
where status = 'warn'
