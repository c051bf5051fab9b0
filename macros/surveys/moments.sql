{# The sums and counts that Python reads. They hold no id, but may describe a single respondent. #}
{% macro select_survey_moments(reports, columns) %}
    select
        coalesce(question_index, -1) as question_index,
        wave,
        {% for name in columns.segment_by %} segment_{{ loop.index }}, {% endfor %}
        coalesce(stratum, 0) as stratum,
        coalesce(cluster, 0) as cluster,
        state,
        coalesce(try_cast(design_group as integer), 0) as design_group,
        coalesce(category, -1) as category,
        is_mixed,
        min(wave_label) as wave_label,
        count(*) filter (is_modal) as person_count,
        cast(sum(report_count) as bigint) as report_count,
        max(report_count) as max_report_count,
        max(spent_epsilon) as max_epsilon,
        -- Respondent totals, under the respondent's modal category.
        {% for name, term in {
            "weight": "weight",
            "weight_squared": "weight * weight",
            "weighted_offset": "weight * score_offset",
            "square_weighted_offset": "weight * weight * score_offset",
            "square_weighted_offset_squared": "weight * weight * score_offset * score_offset",
        }.items() %}
            coalesce(sum({{ term }}) filter (is_modal and reports.category > 0), 0) as {{ name }},
        {% endfor %}
        -- Category totals.
        {% for name, term in {
            "weighted_score": "weight * category_score",
            "square_weighted_score": "weight * weight * category_score",
            "square_weighted_score_squared": "weight * weight * category_score * category_score",
            "square_weighted_score_offset": "weight * weight * category_score * score_offset",
        }.items() %}
            coalesce(sum({{ term }}), 0) as {{ name }}{{ "," if not loop.last }}
        {% endfor %}
    from {{ reports }} as reports
    group by all
{% endmacro %}

{# Respondents grouped by everything that enters the regression's likelihood. #}
{% macro select_survey_covariate_groups(reports, designs, columns) %}
    select
        question_index,
        wave,
        {% for name in columns.covariates %}
            covariate_number_{{ loop.index }}, covariate_text_{{ loop.index }},
        {% endfor %}
        stratum,
        cluster,
        state,
        yes_share,
        mean_baseline,
        mean_slope,
        count(*) as respondent_count,
        sum(weight) as weight,
        sum(weight * weight) as weight_squared
    from {{ reports }}
    where
        {{ "true" if columns.covariates else "false" }}
        and is_modal
        and category > 0
        and question_index in (select question_index from {{ designs }} where has_covariates)
    group by all
{% endmacro %}

{# Cross products of a panel's scores in the first wave and in each later one. #}
{% macro select_survey_wave_pairs(repeating_respondents, repeated_reports, designs) %}
    with
        categories as (
            select
                question_index,
                first_wave,
                unnest(
                    generate_series(1, coalesce(len(string_split(categories, '|')), 1))
                ) as category
            from (select distinct question_index, first_wave, categories from {{ designs }})
            where first_wave != ''
        ),

        scores as materialized(
            select
                question_index,
                wave,
                wave = first_wave as is_first,
                respondent_key,
                category,
                stratum,
                weight,
                report_count is not null as is_reported,
                weight * (coalesce(inverse_slope_total, 0) / answer_count - score_offset) as score
            from {{ repeating_respondents }}
            inner join categories using (question_index)
            left join {{ repeated_reports }} using (question_index, wave, respondent_key, category)
            where answer_count > 0
        )

    select
        question_index,
        later.wave,
        category,
        later.stratum,
        count(*) as pair_count,
        count(*) filter (earlier.is_reported) as first_report_count,
        count(*) filter (later.is_reported) as later_report_count,
        count(*) filter (earlier.is_reported and later.is_reported) as joint_report_count,
        {% for first_term in ["score", "weight"] %}
            sum(earlier.{{ first_term }}) as first_{{ first_term }},
            sum(later.{{ first_term }}) as later_{{ first_term }},
            {% for later_term in ["score", "weight"] %}
                sum(
                    earlier.{{ first_term }} * later.{{ later_term }}
                ) as {{ first_term }}_by_{{ later_term }},
            {% endfor %}
        {% endfor %}
    from scores as earlier
    inner join scores as later using (question_index, respondent_key, category)
    where earlier.is_first and not later.is_first
    group by all
{% endmacro %}

{# Per question, what the repeated ids show. #}
{% macro select_survey_repeat_summary(repeating_respondents) %}
    with
        respondents as (
            select
                question_index,
                respondent_key,
                any_value(caseless_key) as caseless_key,
                bool_or(is_placeholder) as is_placeholder,
                max(row_count) as row_count,
                sum(spent_epsilon) as spent_epsilon
            from {{ repeating_respondents }}
            group by all
        )

    select
        question_index,
        max(spent_epsilon) as max_epsilon,
        count(*) > count(distinct caseless_key) as has_case_variants,
        bool_or(is_placeholder) as has_placeholder,
        max(row_count, 2) as largest_row_counts
    from respondents
    group by all
{% endmacro %}
