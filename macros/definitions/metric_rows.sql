{# The columns of the metrics input that reach the readout as text. #}
{% macro get_metric_text_columns() %}
    {{ return(["design", "p_sensitive", "p_forced_yes", "p_innocuous", "innocuous_is_secret", "display_unit"]) }}
{% endmacro %}

{# The rows of the metrics input, typed, each with the error that it has on its own. #}
{% macro select_metric_rows() %}
    {% set limits = unlinked.get_limits() %}
    {% set caps = unlinked.get_cap_fields() %}
    {% set number_columns = caps + ["unit_total_min", "non_inferiority_margin"] %}
    {% set window_columns = ["window_start", "window_end"] %}
    with
        cells as (
            {{ unlinked.select_text_rows(
                "metrics",
                ["metric", "aggregation"],
                [
                    "event_name", "event_names", "denominator", "experiment_id", "value_column", "event_filter",
                    "prior_funnel_steps", "quantile_level", "desired_change", "include_open_windows",
                    "is_daily_total",
                ] + number_columns + window_columns + unlinked.get_metric_text_columns(),
            ) }}
        ),

        normalized as (
            select
                *,
                {{ unlinked.parse_list("event_names") }} as event_name_list
                {% for name in caps + ["quantile_level"] %}
                    ,
                    case
                        when lower({{ name }}) like 'p%'
                        then substr({{ name }}, 2) || '%'
                        else {{ name }}
                    end as {{ name }}_text
                {% endfor %}
            from cells
        ),

        parsed as (
            select
                *,
                {{ unlinked.parse_keyword("aggregation") }} as parsed_aggregation,
                {# event_name is one name, even if it contains `|`. #}
                case
                    when event_name is not null
                    then {{ unlinked.extract_matches("event_name", "(?s).+") }}
                    else
                        array_sort(
                            array_distinct(
                                {{ unlinked.extract_matches("event_name_list", "[^|]+") }}
                            )
                        )
                end as parsed_event_names,
                {% for name in number_columns %}
                    {{ unlinked.parse_number(name ~ "_text" if name in caps else name) }}
                    as parsed_{{ name }},
                {% endfor %}
                {% for name in window_columns %}
                    {{ unlinked.parse_duration(name) }} as parsed_{{ name }},
                {% endfor %}
                {# Rounding makes p99.9 and 0.999 the same double. #}
                round(
                    {{ unlinked.parse_number("quantile_level_text") }}, 9
                ) as parsed_quantile_level,
                {{ unlinked.parse_list("prior_funnel_steps") }} as parsed_prior_funnel_steps,
                coalesce(lower(desired_change), 'increase') as parsed_desired_change,
                {{ unlinked.parse_boolean("coalesce(include_open_windows, 'no')") }}
                as parsed_include_open_windows
            from normalized
        )

    select
        experiment_id,
        coalesce(metric, '(blank)') as metric,
        denominator,
        parsed_event_names as event_names,
        {{ unlinked.join_array("parsed_event_names", "'|'") }} as event_name,
        {% for name in number_columns + ["aggregation", "quantile_level", "prior_funnel_steps", "desired_change", "include_open_windows"] %}
            parsed_{{ name }} as {{ name }},
        {% endfor %}
        {% for name in caps %}
            case
                when right({{ name }}_text, 1) = '%' then round(parsed_{{ name }}, 9)
            end as {{ name }}_percentile,
        {% endfor %}
        nullif({{ unlinked.parse_column_name("value_column") }}, 'value') as value_column,
        {{ unlinked.normalize_event_filter("event_filter") }} as event_filter,
        nullif(parsed_window_start, 0) as window_start_micros,
        parsed_window_end as window_end_micros,
        coalesce({{ unlinked.parse_boolean("is_daily_total") }}, false) as is_daily_total,
        {{ unlinked.get_metric_text_columns() | join(", ") }},
        case
            when metric is null
            then 'a row has no metric name. Fill it in, or remove the row.'
            when event_name is null and event_name_list is null
            then 'event_name is blank. Name the event to measure, or several in event_names.'
            when event_name <> event_name_list
            then 'event_name and event_names are both filled in. Keep one of them.'
            when {{ unlinked.count_list_items("event_name_list") }} > {{ limits.event_names }}
            then
                'event_names has more than {{ limits.event_names }} names. Group them in the events input.'
                {% set aggregations = unlinked.get_aggregations() | reject("eq", "value_count") | list %}
            when coalesce(parsed_aggregation, '') not in ('{{ aggregations | join("', '") }}')
            then
                'aggregation must be {{ aggregations[:-1] | join(", ") }} or {{ aggregations[-1] }}.'
            {% for name in caps %}
                when
                    {{ name }} is not null
                    and coalesce(parsed_{{ name }}, 0) <= 0
                    or right({{ name }}_text, 1) = '%'
                    and parsed_{{ name }} >= 1
                then
                    '{{ name }} must be a positive number, a percentile below 100 such as p99, or blank.'
            {% endfor %}
            when unit_total_min is not null and coalesce(parsed_unit_total_min, 1) > 0
            then
                'unit_total_min must be 0, a negative number or blank, since a unit with no events has a total of 0.'
            {% for name in window_columns %}
                when {{ name }} is not null and parsed_{{ name }} is null
                then
                    '{{ name }} must be a number with a unit (s, m, h, d or w), such as 30m, 72h or 7d.'
                when abs(parsed_{{ name }}) > {{ limits.days * unlinked.get_day_micros() }}
                then
                    '{{ name }} is longer than {{ limits.days }} days. Shorten it, or leave it blank.'
            {% endfor %}
            when parsed_window_end <= greatest(parsed_window_start, 0)
            then
                'window_end must be positive and later than window_start. It is excluded, so day 7 is from 7d to 8d.'
            when
                {{ unlinked.count_list_items("parsed_prior_funnel_steps") }}
                > {{ limits.funnel_steps }}
            then
                'prior_funnel_steps has more than {{ limits.funnel_steps }} steps. Keep the ones that matter most.'
            when length(event_filter) > {{ limits.filter_length }}
            then
                'event_filter is longer than {{ limits.filter_length }} characters. Compute a column for it in the events input.'
            when parsed_include_open_windows is null
            then 'include_open_windows must be true, false or blank.'
            when
                is_daily_total is not null
                and {{ unlinked.parse_boolean("is_daily_total") }} is null
            then 'is_daily_total must be true, false or blank.'
            when parsed_desired_change not in ('increase', 'decrease')
            then 'desired_change must be increase, decrease or blank.'
            when
                non_inferiority_margin is not null
                and
                not {{ unlinked.is_relative_change("non_inferiority_margin", "parsed_non_inferiority_margin") }}
            then
                'non_inferiority_margin must be a relative change such as 2% or 0.02, without a minus sign, or blank.'
            when
                parsed_aggregation = 'event_quantile'
                and not coalesce(parsed_quantile_level > 0 and parsed_quantile_level < 1, false)
            then
                'event_quantile needs a quantile_level between 0 and 1, written as 0.95, 95% or p95.'
            when parsed_aggregation <> 'event_quantile' and quantile_level is not null
            then
                'quantile_level applies only to event_quantile. Change aggregation, or leave quantile_level blank.'
            when
                parsed_aggregation in ('conversion', 'event_mean', 'event_quantile')
                and coalesce(cap, unit_total_cap, unit_total_min) is not null
            then
                'cap, unit_total_cap and unit_total_min apply to sum, count and active_days, not to '
                || parsed_aggregation
                || '. Leave them blank. For a capped mean, declare a capped sum with a count as its denominator.'
            when
                parsed_aggregation in ('count', 'active_days', 'conversion')
                and lower(value_column) <> 'value'
            then
                parsed_aggregation
                || ' reads no value. Leave value_column blank. To skip events without a value, '
                || 'set event_filter to `'
                || value_column
                || ' is not null`.'
            when parsed_aggregation in ('event_mean', 'event_quantile') and denominator is not null
            then
                parsed_aggregation
                || ' takes no denominator. Leave it blank, or change aggregation to sum.'
            when parsed_aggregation = 'event_quantile' and design is not null
            then
                'a quantile of randomized answers cannot be debiased. Leave design blank, or use event_mean.'
        end as validation_error
    from parsed
{% endmacro %}
