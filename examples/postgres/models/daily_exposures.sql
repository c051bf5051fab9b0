{{ config(materialized="table") }}

select experiment_id, cast(assigned_at as date) as assigned_on, count(*) as exposure_count
from {{ ref("stg_assignments") }}
group by 1, 2
