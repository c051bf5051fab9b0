{{ config(enabled=unlinked.has_estimates("surveys")) }}

{% set required = ["survey_id", "question_id", "design"] %}
{% set optional = unlinked.get_survey_override_columns() + unlinked.get_survey_design_columns() + [
    "innocuous_is_secret", "categories", "segment_by", "epsilon", "value_min", "value_max",
    "population_size", "covariates", "is_closed",
] %}

with
    questions as ({{ unlinked.select_text_rows("survey_questions", required, optional) }}),

    budgets as ({{ unlinked.select_epsilon_budgets() }})

select
    * replace (
        {% for name in unlinked.get_survey_design_columns() -%}
            {{ unlinked.parse_column_name(name) }} as {{ name }},
        {% endfor %}
        {{ unlinked.parse_column_names("segment_by") }} as segment_by,
        {{ unlinked.parse_column_names("covariates") }} as covariates
    ),
    {% for scope in ["survey", "question"] -%}
        (
            select min(budget)
            from budgets
            where scope = '{{ scope }}' and coalesce(budgets.survey_id = questions.survey_id, true)
        ) as {{ scope }}_epsilon_budget,
    {% endfor %}
    cast({{ unlinked.get_fraction_setting("alpha") }} as double) as alpha,
    {{ unlinked.get_min_group_size() }} as min_group_size,
    {{ unlinked.quote_literal(unlinked.get_package_version()) }} as package_version
from questions
where coalesce(survey_id, question_id, design) is not null
