{{ config(enabled=unlinked.has_estimates("experiments")) }}

select experiment_id, metric, variant, segment_name, segment_value
from {{ ref("unlinked", "metric_moments") }}
group by experiment_id, metric, variant, segment_name, segment_value
having count(*) > 1
