{{ config(enabled=unlinked.has_estimates("experiments")) }}

-- Each comparison has four methods a day, once each, and exactly one of them is primary.
select experiment_id, metric, variant, segment_name, segment_value, as_of_date
from {{ ref("unlinked", "experiment_results_daily") }}
group by experiment_id, metric, variant, segment_name, segment_value, as_of_date
having count(*) <> 4 or count(distinct method) <> 4 or count(case when is_primary then 1 end) <> 1
union all
select experiment_id, metric, variant, segment_name, segment_value, max(as_of_date)
from {{ ref("unlinked", "experiment_results") }}
group by experiment_id, metric, variant, segment_name, segment_value
having count(*) <> 4
