{{ config(enabled=unlinked.has_estimates("experiments")) }}

select experiment_id, check_name
from {{ ref("unlinked", "experiment_health") }}
group by experiment_id, check_name
having count(*) > 1
