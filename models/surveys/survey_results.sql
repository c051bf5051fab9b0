{{ config(enabled=unlinked.has_estimates("surveys")) }}

select
    survey_id,
    question_id,
    design,
    wave,
    category,
    segment_name,
    segment_value,
    respondents,
    answers,
    blank_answers,
    effective_sample_size,
    estimate_raw,
    estimate,
    std_error,
    ci_lower,
    ci_upper,
    interval_is_exact,
    value_estimate,
    value_ci_lower,
    value_ci_upper,
    epsilon,
    epsilon_total,
    survey_epsilon,
    status,
    cast({{ unlinked.get_fraction_setting("alpha") }} as double) as alpha
from {{ ref("unlinked", "unlinked_survey_estimates") }}
where kind = 'result'
