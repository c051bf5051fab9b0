{{ config(enabled=unlinked.has_estimates("surveys")) }}

-- Each row is published once, and no published cell is below the minimum group size. Where epsilon
-- is above 3, nor is what an up-to-date breakdown leaves out of its question's total.
with
    breakdowns as (
        select
            survey_id,
            question_id,
            wave,
            category,
            segment_name,
            count(*) filter (respondents is not null)
            - count(distinct segment_value) filter (respondents is not null) as repeated_row_count,
            min(respondents) as smallest_cell_size,
            max(sum(respondents)) over (partition by survey_id, question_id, wave, category)
            - sum(respondents) as remainder_size,
            bool_and(coalesce(epsilon > 3 + 1e-9, true)) as is_protected,
            bool_or(status like '%pending%') as is_pending
        from {{ ref("unlinked", "survey_results") }}
        group by survey_id, question_id, wave, category, segment_name
    )

select survey_id, question_id, wave, category, segment_name
from breakdowns
where
    repeated_row_count > 0
    or smallest_cell_size between 1 and {{ unlinked.get_min_group_size() - 1 }}
    or (
        is_protected
        and not is_pending
        and remainder_size between 1 and {{ unlinked.get_min_group_size() - 1 }}
    )
