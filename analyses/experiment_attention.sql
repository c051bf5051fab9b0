{{ config(enabled=unlinked.has_estimates("experiments")) }}

select experiment_id, status as severity, check_name as subject, message
from {{ ref("unlinked", "experiment_health") }}
where status != 'pass'
union all
select experiment_id, 'caveat', metric || ', ' || variant, status
from {{ ref("unlinked", "experiment_results") }}
where is_primary and segment_name = 'all' and status != 'ok'
order by experiment_id, subject
