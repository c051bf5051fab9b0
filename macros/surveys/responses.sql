{#
    The responses without empty rows, as trimmed text, with the columns that their question names.
    Of the rows that share a response_id, only the first answer is kept.
    `input` is the result of get_typed_input, and `columns` that of get_survey_response_columns.
#}
{% macro select_survey_responses(input, questions, columns) %}
    {% set has_response_ids = input.columns.response_id.type != "absent" %}
    with
        questions as (
            select
                survey_id,
                question_id,
                {% for name in columns.segment_by %}
                    -- Disclosure control also needs the covariates that are segments elsewhere.
                    list_contains(
                        segment_by || covariates, {{ unlinked.quote_literal(name) }}
                    ) as has_segment_{{ loop.index }},
                {% endfor %}
                {% for name in columns.covariates %}
                    list_contains(
                        covariates, {{ unlinked.quote_literal(name) }}
                    ) as has_covariate_{{ loop.index }},
                {% endfor %}
                {{ unlinked.get_survey_design_columns() | join(", ") }}
            from {{ questions }}
        ),

        responses as (
            select
                {% for name in columns.segment_by %}
                    {{ unlinked.trim_to_null(input.columns[name]) }} as segment_{{ loop.index }},
                {% endfor %}
                {% for name in columns.covariates %}
                    {{ unlinked.parse_survey_number(input.columns[name]) }}
                    as number_{{ loop.index }},
                    {{ unlinked.trim_to_null(input.columns[name]) }} as text_{{ loop.index }},
                {% endfor %}
                {% for parameter in unlinked.get_survey_design_columns() %}
                    {% for name in columns[parameter] %}
                        {{ unlinked.parse_survey_number(input.columns[name])
                            if parameter in ("weight_column", "group_column") else unlinked.trim_to_null(input.columns[name]) }}
                        as {{ parameter }}_{{ loop.index }},
                    {% endfor %}
                {% endfor %}
                {% for name in unlinked.get_survey_override_columns() %}
                    coalesce({{ unlinked.trim_to_null(input.columns[name]) }}, '') as {{ name }},
                {% endfor %}
                {% for name in ["survey_id", "question_id", "respondent_id", "response_id", "answer"] %}
                    {{ unlinked.trim_to_null(input.columns[name]) }} as {{ name }},
                {% endfor %}
                -- An unreadable time sorts last. A wrong order only fails the checksums.
                {{ unlinked.parse_instant([{"offset_micros": 0}], input.columns.responded_at) }}
                as response_time,
                row_number() over () as row_index
            from {{ input["from"] }}
        )

    select
        survey_id,
        question_id,
        respondent_id,
        coalesce(respondent_id, chr(31) || response_id) as person_id,
        response_time,
        row_index,
        answer,
        {{ unlinked.get_survey_override_columns() | join(", ") }},
        {% for index in range(1, columns.segment_by | length + 1) %}
            case when has_segment_{{ index }} then segment_{{ index }} end as segment_{{ index }},
        {% endfor %}
        {% for index in range(1, columns.covariates | length + 1) %}
            case
                when has_covariate_{{ index }} then number_{{ index }}
            end as covariate_number_{{ index }},
            case
                when has_covariate_{{ index }} and number_{{ index }} is null then text_{{ index }}
            end as covariate_text_{{ index }},
        {% endfor %}
        {{ unlinked.pick_design_value(columns, "weight_column", "cast(1 as double)") }} as weight,
        {{ unlinked.pick_design_value(columns, "stratum_column", "''") }} as stratum,
        {{ unlinked.pick_design_value(columns, "cluster_column", "''") }} as cluster,
        {{ unlinked.pick_design_value(columns, "group_column", "1") }} as design_group,
        coalesce({{ unlinked.pick_design_value(columns, "wave_column", "''") }}, '(blank)') as wave,
        {% if has_response_ids %}
            min(hash(respondent_id, lower(answer))) over copies
            != max(hash(respondent_id, lower(answer))) over copies
        {% else %} false
        {% endif %} as has_conflicting_copies
    from responses
    left join questions using (survey_id, question_id)
    where coalesce(survey_id, question_id, answer) is not null
    {% if has_response_ids %}
        window
            copies as (
                partition by
                    survey_id,
                    question_id,
                    lower(wave),
                    response_id,
                    case when response_id is null then row_index end
                order by answer is null, response_time, row_index
                rows between unbounded preceding and unbounded following
            )
        qualify row_number() over copies = 1
    {% endif %}
{% endmacro %}

{# The value in the column that the question's `parameter` names, or `default` if it names none. #}
{% macro pick_design_value(columns, parameter, default) %}
    {% if columns[parameter] %}
        case
            {{ parameter }}
            {% for name in columns[parameter] %}
                when {{ unlinked.quote_literal(name) }} then {{ parameter }}_{{ loop.index }}
            {% endfor %}
            else {{ default }}
        end
    {% else %} {{ default }}
    {% endif %}
{% endmacro %}

{# A column as a double. Null if it is not a number, or too large to square and sum. #}
{% macro parse_survey_number(column) %}
    {% set is_numeric = modules.re.match("double|float|real|decimal|u?[a-z]*int(eger)?$", column.type) %}
    {% set number = "try_cast(" ~ (column.sql if is_numeric else unlinked.trim_to_null(column)) ~ " as double)" %}
    case when abs({{ number }}) < {{ unlinked.get_limits().value }} then {{ number }} end
{% endmacro %}

{# Responses counted by question, wave, probabilities and answer as typed, for validation. #}
{% macro select_survey_counts(responses, columns) %}
    with
        counts as materialized(
            select
                survey_id,
                question_id,
                lower(wave) as wave,
                {{ unlinked.get_survey_override_columns() | join(", ") }},
                answer,
                count(*) as response_count,
                count(*) filter (weight is null or weight < 0) as invalid_weight_count,
                count(*) filter (stratum is null) as blank_stratum_count,
                count(*) filter (cluster is null) as blank_cluster_count,
                count(*) filter (coalesce(design_group, 0) not in (1, 2)) as invalid_group_count,
                bool_or(has_conflicting_copies) as has_conflicting_copies
            from {{ responses }}
            group by all
        ),

        -- An error may quote a short unknown answer, but never one of these.
        ids_among_answers as (
            select distinct respondent_id
            from {{ responses }} as responses
            semi join counts on responses.respondent_id = counts.answer
        )

    select
        counts.*,
        {{ unlinked.parse_boolean("answer") }} is not null as is_boolean,
        respondent_id is not null as is_respondent_id,
        (
            select
                approx_count_distinct(
                    hash(
                        0
                        {% for name in columns.segment_by -%}, segment_{{ loop.index }} {% endfor %}
                    )
                )
            from {{ responses }}
        ) as approximate_combination_count
    from counts
    left join ids_among_answers on answer = respondent_id
{% endmacro %}
