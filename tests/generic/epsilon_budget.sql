{#
    Fails each survey in which a respondent can have lost more than `budget`, or an unbounded
    amount. Attach it to your survey_questions seed or model: dbt lets you put tests only on your own
    nodes. With `per: question`, the budget holds for each question instead.
#}
{% test epsilon_budget(model, budget, survey_id=none, per="survey") %}
    {{ config(enabled=unlinked.has_estimates("surveys")) }}
    {% if not budget | float(-1) >= 0 or per not in ("survey", "question") %}
        {% do unlinked.raise_error(
            "epsilon_budget takes a `budget` of 0 or more, and `per: survey` or `per: question`."
        ) %}
    {% endif %}
    {% set spent = "survey_epsilon" if per == "survey" else "epsilon_total" %}

    with
        losses as (
            select distinct
                survey_id, {{ "question_id," if per == "question" }} {{ spent }} as epsilon
            from {{ ref("unlinked", "survey_results") }}
        ),

        checked as (
            {% if survey_id is none %}select * from losses
            {% else %}
                -- A misspelt survey gets a null epsilon, and fails.
                select *
                from (select {{ unlinked.quote_literal(survey_id) }} as survey_id)
                left join losses using (survey_id)
            {% endif %}
        )

    select *
    from checked
    -- The margin is for rounding, so that a design made for an epsilon meets it.
    where epsilon is null or epsilon > {{ budget | float }} + 1e-9
{% endtest %}
