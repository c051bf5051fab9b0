{#
    From responses to respondents. An answer's unbiased score for a category is 1 / slope if it
    names the category, minus baseline / slope. A respondent's means of the two terms, within a
    wave, are `category_score` and `score_offset`.
#}
{# Each response with its design. Category 0 is non-response; null means that `designs` is stale. #}
{% macro select_scored_responses(responses, designs) %}
    with
        questions as (
            select distinct survey_id, question_id, question_index, categories from {{ designs }}
        ),

        categories as (
            select
                question_index,
                unnest(string_split(lower(categories), '|')) as category_name,
                cast(
                    generate_subscripts(string_split(categories, '|'), 1) as integer
                ) as category_index
            from questions
        )

    select
        questions.question_index,
        responses.* exclude (survey_id, question_id, wave, stratum, cluster),
        lower(wave) as wave,
        wave as wave_label,
        hash(lower(stratum)) as stratum,
        hash(cluster) as cluster,
        case
            when answer is null or (lower(answer) = 'null' and category_index is null)
            then 0
            when not is_counted or weight = 0
            then 0
            when is_counted and questions.categories is null
            then 2 - cast({{ unlinked.parse_boolean("answer") }} as integer)
            when is_counted
            then category_index
        end as category,
        case when category > 0 then baseline end as counted_baseline,
        case when category > 0 then slope end as counted_slope,
        coalesce(1 / nullif(counted_slope, 0), 0) as inverse_slope,
        case when answer is not null then coalesce(epsilon, 0) else 0 end as spent_epsilon
    from {{ responses }} as responses
    left join questions using (survey_id, question_id)
    left join
        (select * exclude (question_index, categories) from {{ designs }}) using (
            survey_id, question_id, {{ unlinked.get_survey_override_columns() | join(", ") }}
        )
    left join
        categories
        on questions.question_index = categories.question_index
        and lower(answer) = category_name
{% endmacro %}

{#
    Only ids that repeat within a question need grouping by id. Letter case is ignored here so that
    ids that differ only in case can be reported. A hash collision merely adds an id to the set.
#}
{% macro hash_repeat_key() -%} hash(question_index, lower(respondent_id)) {%- endmacro %}

{% macro select_repeat_keys(scored_responses) %}
    select {{ unlinked.hash_repeat_key() }} as repeat_key
    from {{ scored_responses }}
    where respondent_id is not null
    group by repeat_key
    having count(*) > 1
{% endmacro %}

{# The responses whose id repeats, or else all the others. #}
{% macro filter_repeats(scored_responses, repeat_keys, is_repeated) %}
    {{ scored_responses }}
    {{ "semi" if is_repeated else "anti" }}
    join
        {{ repeat_keys }}
        on repeat_key
        = case when respondent_id is not null then {{ unlinked.hash_repeat_key() }} end
{% endmacro %}

{# The one value that a respondent's rows share, ignoring letter case and Unicode form. #}
{% macro aggregate_common_value(column) %}
    {% set key = "hash(lower(nfc_normalize(replace(" ~ column ~ ", chr(160), ' '))))" %}
    case
        when
            min({{ key }}) filter ({{ column }} is not null)
            != max({{ key }}) filter ({{ column }} is not null)
        then '(mixed)'
        else any_value({{ column }})
    end
{% endmacro %}

{# One row per repeating respondent, wave and reported category. #}
{% macro select_repeated_reports(scored_responses, repeat_keys) %}
    select
        question_index,
        wave,
        hash(respondent_id) as respondent_key,
        category,
        count(*) as report_count,
        sum(inverse_slope) as inverse_slope_total
    from {{ unlinked.filter_repeats(scored_responses, repeat_keys, true) }}
    group by all
{% endmacro %}

{# One row per repeating respondent and wave. #}
{% macro select_repeating_respondents(scored_responses, repeat_keys, repeated_reports, columns) %}
    with
        respondents as (
            select
                question_index,
                wave,
                hash(respondent_id) as respondent_key,
                any_value(hash(lower(respondent_id))) as caseless_key,
                bool_or(
                    lower(respondent_id) in (
                        'anonymous',
                        'anon',
                        'unknown',
                        'guest',
                        'none',
                        'null',
                        'nil',
                        '<nil>',
                        'na',
                        'n/a',
                        'nan',
                        'undefined',
                        '-',
                        '00000000-0000-0000-0000-000000000000'
                    )
                ) as is_placeholder,
                any_value(wave_label) as wave_label,
                {% for index in range(1, columns.segment_by | length + 1) %}
                    {{ unlinked.aggregate_common_value("segment_" ~ index) }}
                    as segment_{{ index }},
                {% endfor %}
                {% for index in range(1, columns.covariates | length + 1) %}
                    (min(covariate_number_{{ index }}) + max(covariate_number_{{ index }}))
                    / 2 as covariate_number_{{ index }},
                    {{ unlinked.aggregate_common_value("covariate_text_" ~ index) }}
                    as covariate_text_{{ index }},
                {% endfor %}
                avg(weight) filter (category > 0) as weight,
                min(stratum) filter (category > 0) as stratum,
                min(cluster) filter (category > 0) as cluster,
                case
                    when
                        min(design_group) filter (category > 0)
                        = max(design_group) filter (category > 0)
                    then min(design_group) filter (category > 0)
                end as design_group,
                count(*) as row_count,
                count(*) filter (category > 0) as answer_count,
                count(*) filter (category = 1) / nullif(answer_count, 0) as yes_share,
                avg(counted_baseline) as mean_baseline,
                avg(counted_slope) as mean_slope,
                avg(counted_baseline * inverse_slope) as score_offset,
                sum(spent_epsilon) as spent_epsilon
            from {{ unlinked.filter_repeats(scored_responses, repeat_keys, true) }}
            group by question_index, wave, respondent_key
        ),

        modes as (
            select
                question_index,
                wave,
                respondent_key,
                -- The most frequent category, and the first of those that tie. There are under
                -- 1,024.
                1023 - max(report_count * 1024 + 1023 - category) % 1024 as modal_category,
                count(*) > 1 as is_mixed
            from {{ repeated_reports }}
            where category > 0
            group by all
        )

    select *
    from respondents
    left join modes using (question_index, wave, respondent_key)
{% endmacro %}

{# One row per respondent, wave and reported category. `is_modal` marks one row of each respondent. #}
{% macro select_survey_reports(scored_responses, repeat_keys, repeating_respondents, repeated_reports, columns) %}
    {% set shared_columns %}
        question_index, wave, wave_label, category, weight, stratum, cluster, design_group
        {% for name in columns.segment_by %}, segment_{{ loop.index }} {% endfor %}
        {% for name in columns.covariates %}
            , covariate_number_{{ loop.index }}, covariate_text_{{ loop.index }}
        {% endfor %}
    {% endset %}
    select
        {{ shared_columns }},
        hash(person_id) as respondent_key,
        true as is_modal,
        false as is_mixed,
        cast(1 as bigint) as report_count,
        cast(category = 1 as double) as yes_share,
        counted_baseline as mean_baseline,
        counted_slope as mean_slope,
        inverse_slope as category_score,
        counted_baseline * inverse_slope as score_offset,
        spent_epsilon
    from {{ unlinked.filter_repeats(scored_responses, repeat_keys, false) }}
    union all
    select
        {{ shared_columns }},
        respondent_key,
        category = coalesce(modal_category, 0),
        coalesce(is_mixed, false),
        report_count,
        yes_share,
        mean_baseline,
        mean_slope,
        inverse_slope_total / nullif(answer_count, 0),
        score_offset,
        spent_epsilon
    from {{ repeating_respondents }}
    inner join {{ repeated_reports }} using (question_index, wave, respondent_key)
{% endmacro %}
