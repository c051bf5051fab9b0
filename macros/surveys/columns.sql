{# The probabilities that a response may set for itself. #}
{% macro get_survey_override_columns() %}
    {{ return(["p_sensitive", "p_forced_yes", "p_innocuous"]) }}
{% endmacro %}

{# The columns of survey_questions that each name one column of the responses. #}
{% macro get_survey_design_columns() %}
    {{ return(["weight_column", "stratum_column", "cluster_column", "wave_column", "group_column"]) }}
{% endmacro %}

{# A cell such as `Age band | region`, as an array of column names. #}
{% macro parse_column_names(text) -%}
    coalesce(string_split({{ unlinked.parse_column_name(unlinked.parse_list(text)) }}, '|'), [])
{%- endmacro %}

{#
    The response columns that any question names, sorted, by the parameter that names them.
    The steps call them segment_1, covariate_1 and so on, and Python numbers them the same way.
#}
{% macro get_survey_response_columns(questions) %}
    {% set columns = {} %}
    {% for parameter in ["segment_by", "covariates"] + unlinked.get_survey_design_columns() %}
        {% set names = "[" ~ parameter ~ "]" if parameter.endswith("_column") else parameter %}
        {% set query = "select distinct unnest(" ~ names ~ ") from " ~ questions ~ " order by 1" %}
        {% do columns.update({parameter: unlinked.fetch_column(query) | select | list if execute else []}) %}
        {% for name in columns[parameter] if name in ("all", "answer", "respondent_id")
            and (parameter, name) != ("cluster_column", "respondent_id") %}
            {% do unlinked.raise_error(
                parameter ~ " in survey_questions names " ~ name ~ ", which can't be a segment, a "
                ~ "covariate or a design column. Name a column that describes the respondents."
            ) %}
        {% endfor %}
    {% endfor %}
    {{ return(columns) }}
{% endmacro %}
