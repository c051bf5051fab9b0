{# Deletes the record of what a survey has published, so that the next run starts afresh. #}
{% macro reset_survey_history(survey_id=none, confirm=false) %}
    {% set estimates, condition = unlinked.find_survey_history(
        survey_id, confirm,
        "reset_survey_history lets anyone who kept earlier results subtract them from the next "
        ~ "ones, which can reveal individual answers. If nobody did",
    ) %}
    {% do run_query("delete from " ~ estimates ~ " where " ~ condition) %}
    {% do unlinked.log_info("reset the history of survey '" ~ survey_id ~ "'. Run dbt to publish it afresh.") %}
{% endmacro %}

{# Has the next run take the respondents whom it can't show to be new as already released. #}
{% macro skip_unverified_respondents(survey_id=none, confirm=false) %}
    {% set estimates, condition = unlinked.find_survey_history(
        survey_id, confirm,
        "skip_unverified_respondents never counts the respondents who are pending because of a "
        ~ "removal or a change of order, and forgets the removed ones. If those won't come back",
    ) %}
    {% set statement %}
        update {{ estimates }}
        set history = replace(history, '"skips_unverified":false', '"skips_unverified":true')
        where {{ condition }}
    {% endset %}
    {% do run_query(statement) %}
    {% do unlinked.log_info("the next run skips the unverified respondents of survey '" ~ survey_id ~ "'.") %}
{% endmacro %}

{# Validates an operation's arguments. Returns the table, and the condition for the survey's history. #}
{% macro find_survey_history(survey_id, confirm, warning) %}
    {% if survey_id is none or confirm is not sameas true %}
        {% do unlinked.raise_error(warning ~ ", run it with --args '{survey_id: ID, confirm: true}'.") %}
    {% endif %}
    {% set estimates = ref("unlinked", "unlinked_survey_estimates") %}
    {% set condition = "kind = 'history' and survey_id = " ~ unlinked.quote_literal(survey_id) %}
    {% if not unlinked.describe_relation(estimates)
        or not run_query("select 1 from " ~ estimates ~ " where " ~ condition) | length %}
        {% do unlinked.raise_error(
            "survey_id '" ~ survey_id ~ "' has no history in this target. Check its spelling."
        ) %}
    {% endif %}
    {{ return((estimates, condition)) }}
{% endmacro %}
