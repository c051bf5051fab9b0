{{ config(enabled=unlinked.has_estimates("surveys")) }}

with
    questions as (
        select survey_id, question_id, wave, respondents, estimate, std_error, epsilon_total
        from {{ ref("unlinked", "survey_results") }}
        where segment_name = 'all' and category = 'yes' and estimate is not null
    ),

    -- Each question at the epsilon that it spent, and at others that it could have.
    settings as (
        select *, epsilon_total as epsilon, std_error as observed_std_error
        from questions
        where epsilon_total is not null
        union all
        select *, unnest([0.1, 0.25, 0.5, 1, 2, 4, 8]), null
        from questions
    ),

    variances as (
        select
            *,
            estimate * (1 - estimate) as sampling,
            exp(- epsilon) / pow(1 - exp(- epsilon), 2) as noise,
            greatest(1 / pow(epsilon, 2), 1) as rate
        from settings
    )

select
    survey_id,
    question_id,
    wave,
    respondents,
    epsilon,
    observed_std_error,
    sqrt((sampling + noise) / respondents) as best_std_error,
    -- sampling is at most 1/4 and noise at most 1/epsilon^2, so their sum is within 5/4 of the
    -- rate.
    sqrt(1.25 * rate / respondents) as bound_std_error,
    sqrt(sampling / respondents) as direct_std_error,
    (sampling + noise) / nullif(sampling, 0) as price_in_respondents
from variances
order by survey_id, question_id, wave, epsilon, observed_std_error
