{{ config(materialized="view", enabled=unlinked.has_estimates("surveys")) }}

select
    cast(null as varchar) as survey_id,
    cast(null as varchar) as question_id,
    cast(null as varchar) as wave,
    cast(null as varchar) as category,
    cast(null as varchar) as segment_name,
    cast(null as varchar) as segment_value,
    cast(null as varchar) as reference_value,
    cast(null as double) as difference,
    cast(null as double) as std_error,
    cast(null as double) as ci_lower,
    cast(null as double) as ci_upper,
    cast(null as double) as p_value,
    cast(null as varchar) as status
from {{ ref('unlinked', 'unlinked_survey_estimates') }}
where false
