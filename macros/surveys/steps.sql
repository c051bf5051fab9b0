{#
    The pre-hooks of the two Python models. Every step is temporary, named unlinked__survey_<step>,
    and ends with the model's connection, so that no relation in the database shows a small group.
#}
{% macro create_survey_step(name, kind, query) %}
    {% set relation = "unlinked__survey_" ~ name %}
    {% if execute %}
        {% do run_query("create or replace temporary " ~ kind ~ " " ~ relation ~ " as " ~ query) %}
    {% endif %}
    {{ return(relation) }}
{% endmacro %}

{# An empty table, and the view <name>_query from which Python fills it once it has the partitions. #}
{% macro create_deferred_survey_step(name, query) %}
    {% set view = unlinked.create_survey_step(name ~ "_query", "view", query) %}
    {{ return(unlinked.create_survey_step(name, "table", "from " ~ view ~ " limit 0")) }}
{% endmacro %}

{# Returns the view of the responses, and the columns that the questions name. #}
{% macro create_survey_responses() %}
    {% if execute %} {% do unlinked.validate_profile() %} {% endif %}
    {% set questions = ref("unlinked", "unlinked_survey_questions") %}
    {% set columns = unlinked.get_survey_response_columns(questions) %}
    {% set input = unlinked.get_typed_input(
        "survey_responses",
        (["survey_id", "question_id", "answer"] + columns.values() | sum(start=[])) | unique | list,
        ["respondent_id", "response_id", "responded_at"] + unlinked.get_survey_override_columns(),
        literal_columns=["answer"],
    ) %}
    {% do unlinked.create_survey_step(
        "input", "view", "select " ~ (input.columns.respondent_id.type != "absent") ~ " as has_id_column"
    ) %}
    {% set query = unlinked.select_survey_responses(input, questions, columns) %}
    {{ return((unlinked.create_survey_step("responses", "view", query), columns)) }}
{% endmacro %}

{% macro create_survey_counts() %}
    {% set responses, columns = unlinked.create_survey_responses() %}
    {% do unlinked.create_survey_step("counts", "view", unlinked.select_survey_counts(responses, columns)) %}
{% endmacro %}

{% macro create_survey_moments() %}
    {% set create = unlinked.create_survey_step %}
    {% set designs = ref("unlinked", "unlinked_survey_designs") %}
    {% set responses, columns = unlinked.create_survey_responses() %}
    {% set scored = create("scored", "view", unlinked.select_scored_responses(responses, designs)) %}

    {% set repeat_keys = create("repeat_keys", "table", unlinked.select_repeat_keys(scored)) %}
    {% set repeated_reports = create(
        "repeated_reports", "table", unlinked.select_repeated_reports(scored, repeat_keys)
    ) %}
    {% set respondents = create(
        "respondents", "table",
        unlinked.select_repeating_respondents(scored, repeat_keys, repeated_reports, columns),
    ) %}
    {% set reports = create(
        "reports", "view",
        unlinked.select_survey_reports(scored, repeat_keys, respondents, repeated_reports, columns),
    ) %}

    {% set defer = unlinked.create_deferred_survey_step %}
    {% set partitions = create("partitions", "table", unlinked.select_no_survey_partitions()) %}
    {% set arrivals = defer("arrivals", unlinked.select_survey_arrivals(scored, partitions)) %}
    {% set labelled = create("labelled", "view", unlinked.select_labelled_reports(reports, arrivals)) %}
    {% do defer("id_sums", unlinked.select_survey_id_sums(arrivals)) %}
    {% do defer("moments", unlinked.select_survey_moments(labelled, columns)) %}
    {% do defer("covariate_groups", unlinked.select_survey_covariate_groups(labelled, designs, columns)) %}
    {% do create("wave_pairs", "table", unlinked.select_survey_wave_pairs(respondents, repeated_reports, designs)) %}
    {% do create("repeat_summary", "table", unlinked.select_survey_repeat_summary(respondents)) %}

    {# Release 0.1.0 left two views that show counts below unlinked_min_group_size. #}
    {% for name in ["unlinked_survey_moments", "unlinked_survey_counts"] if execute %}
        {% do run_query("drop view if exists " ~ this.incorporate(path={"identifier": name})) %}
    {% endfor %}
{% endmacro %}
