{{ config(enabled=unlinked.has_estimates("surveys")) }}

select
    survey_id,
    question_id,
    wave,
    term,
    respondents,
    coefficient,
    std_error,
    ci_lower,
    ci_upper,
    p_value,
    status
from {{ ref("unlinked", "unlinked_survey_estimates") }}
where kind = 'coefficient'
