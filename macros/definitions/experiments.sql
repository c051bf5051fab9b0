{# One row per experiment, typed. `validation_error` says why a broken one can't be rolled. #}
{% macro select_experiment_definitions() %}
    {% set limits = unlinked.get_limits() %}
    {% set date_columns = ["starts_on", "ends_on", "enrollment_ends_on"] %}
    with
        cells as (
            {{ unlinked.select_text_rows(
                "experiments",
                ["experiment_id", "starts_on"],
                [
                    "ends_on", "enrollment_ends_on", "weights", "clusters", "subsets", "pre_period_days",
                    "assigned_before_launch", "segment_by", "unit_id_column", "goal_metrics",
                    "guardrail_metrics", "min_days", "target_lift", "description", "baseline_experiment_id", "expected_daily_units",
                ],
            ) }}
        ),

        parsed as (
            select
                *,
                count(*) over (partition by experiment_id) as row_count,
                row_number() over (partition by experiment_id order by starts_on) as row_index,
                {% for name in date_columns %}
                    {{ unlinked.parse_date(name) }} as parsed_{{ name }},
                {% endfor %}
                coalesce({{ unlinked.parse_keyword("weights") }}, 'poisson') as parsed_weights,
                {{ unlinked.parse_integer("clusters") }} as parsed_clusters,
                {{ unlinked.parse_integer("subsets") }} as parsed_subsets,
                {{ unlinked.parse_integer("coalesce(pre_period_days, '14')") }}
                as parsed_pre_period_days,
                {{ unlinked.parse_integer("coalesce(min_days, '7')") }} as parsed_min_days,
                {{ unlinked.parse_boolean("coalesce(assigned_before_launch, 'no')") }}
                as parsed_assigned_before_launch,
                {{ unlinked.parse_column_name(unlinked.parse_list("segment_by")) }}
                as parsed_segment_by,
                {{ unlinked.parse_number("target_lift") }} as parsed_target_lift
            from cells
        )

    select
        coalesce(experiment_id, '(blank)') as experiment_id,
        {% for name in date_columns + [
            "weights", "clusters", "subsets", "pre_period_days", "assigned_before_launch", "segment_by", "min_days"
        ] %}
            parsed_{{ name }} as {{ name }},
        {% endfor %}
        description,
        baseline_experiment_id,
        {{ unlinked.parse_number("expected_daily_units") }} as expected_daily_units,
        nullif({{ unlinked.parse_column_name("unit_id_column") }}, 'unit_id') as unit_id_column,
        {{ unlinked.parse_list("goal_metrics") }} as goal_metrics,
        {{ unlinked.parse_list("guardrail_metrics") }} as guardrail_metrics,
        'In the experiments input, ' || case
            when experiment_id is null
            then 'a row has no experiment_id. Fill it in, or remove the row.'
            when row_count > 1
            then
                'this experiment_id has ' || row_count || ' rows. Remove the duplicate definitions.'
            when starts_on is null
            then 'starts_on is blank. Write it as YYYY-MM-DD.'
            {% for name in date_columns %}
                when parsed_{{ name }} is null and {{ name }} like '%:%'
                then
                    '{{ name }} has a time of day, but experiments are measured in whole days of unlinked_timezone. '
                    || 'Write it as YYYY-MM-DD.'
                    {%- if name == "starts_on" %}
                        || ' To launch in the middle of a day, also set assigned_at to the launch time for the units assigned before it.'
                    {%- endif %}
                when
                    {{ name }} is not null
                    and coalesce(year(parsed_{{ name }}), 0) not between 1970
                    and {{ 2199 if name == "starts_on" else 9999 }}
                then '{{ name }} is not a date that reads only one way. Write it as YYYY-MM-DD.'
            {% endfor %}
            when parsed_ends_on < parsed_starts_on
            then 'ends_on is before starts_on. Correct one of them.'
            when
                parsed_enrollment_ends_on < parsed_starts_on
                or parsed_enrollment_ends_on > parsed_ends_on
            then
                'enrollment_ends_on must lie from starts_on to ends_on. Correct it, or leave it blank.'
            when parsed_weights not in ('poisson', 'half_sample')
            then 'weights must be poisson or half_sample.'
            {% for name in ["clusters", "subsets"] %}
                when
                    {{ name }} is not null
                    and coalesce(parsed_{{ name }}, 0)
                    not in ({{ unlinked.list_powers_of_two(2, limits[name]) | join(", ") }})
                then '{{ name }} must be a power of two from 2 to {{ limits[name] }}, or blank.'
            {% endfor %}
            {% for name, limit in [("pre_period_days", limits.pre_period_days), ("min_days", limits.days)] %}
                when coalesce(parsed_{{ name }}, -1) not between 0 and {{ limit }}
                then '{{ name }} must be a whole number from 0 to {{ limit }}.'
            {% endfor %}
            when
                expected_daily_units is not null
                and coalesce({{ unlinked.parse_number("expected_daily_units") }}, 0) <= 0
            then
                'expected_daily_units must be a positive number without a thousands separator, or blank.'
            when parsed_assigned_before_launch is null
            then 'assigned_before_launch must be true, false or blank.'
            when {{ unlinked.count_list_items("parsed_segment_by") }} > {{ limits.segment_columns }}
            then
                'segment_by names more than {{ limits.segment_columns }} columns. Keep the ones that matter most.'
            when
                target_lift is not null
                and not (
                    {{ unlinked.is_relative_change("target_lift", "parsed_target_lift") }}
                    and parsed_target_lift > 0
                )
            then
                'target_lift must be a positive relative change such as 2% or 0.02, or blank. A metric gives the direction in desired_change.'
        end as validation_error,
        {{ unlinked.get_min_group_size() }} as min_group_size,
        {{ unlinked.quote_literal(unlinked.get_timezone()) }} as timezone,
        cast({{ unlinked.get_fraction_setting("alpha") }} as double) as alpha,
        coalesce(
            parsed_target_lift, cast({{ unlinked.get_fraction_setting("target_lift") }} as double)
        ) as target_lift,
        '{{ unlinked.get_package_version() }}' as package_version
    from parsed
    where row_index = 1
{% endmacro %}
