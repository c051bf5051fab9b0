{# The column of the inputs behind a definition field. #}
{% macro get_input_column_name(field) %} {{ return(field | replace("_micros", "")) }} {% endmacro %}

{# SQL for the `value` of a definition field as a user writes it: 7d for a window, 2% for a margin. #}
{% macro format_definition_value(field, value) %}
    {% if field.endswith("_micros") %}
        case
            {% for unit, seconds in [("d", 86400), ("h", 3600), ("m", 60)] %}
                when {{ value }} % {{ seconds }}000000 = 0
                then {{ unlinked.format_decimal(value ~ " / " ~ seconds ~ "e6") }} || '{{ unit }}'
            {% endfor %}
            else {{ unlinked.format_decimal(value ~ " / 1e6") }} || 's'
        end
    {% elif field in ["target_lift", "non_inferiority_margin"] or field.endswith("_percentile") %}
        {{ unlinked.format_decimal("100 * " ~ value) }} || '%'
    {% elif field in ["goal_metrics", "guardrail_metrics"] %}
        nullif(
            {{ unlinked.join_array("array_sort(" ~ unlinked.split_string(value, "|") ~ ")", "'|'") }},
            ''
        )
    {% elif field == "alpha" or unlinked.get_metric_spec_fields().get(field) == "double" %}
        {{ unlinked.format_decimal(value) }}
    {% else %} {{ unlinked.cast_text(value) }}
    {% endif %}
{% endmacro %}

{# A number without an exponent or trailing zeros, and the same on every engine. #}
{% macro format_decimal(number) %}
    {{ return(unlinked.replace_all(unlinked.cast_text("try_cast(" ~ number ~ " as decimal(38, 9))"), "[.]?0*$", "")) }}
{% endmacro %}

{# One row for the declared value of each of `fields` in each row of `rows`, which has experiment_id and metric. #}
{% macro select_field_values(rows, fields) %}
    {% set spec_fields = unlinked.get_metric_spec_fields() %}
    select
        experiment_id,
        metric,
        field_name,
        case
            field_name
            {% for field in fields %}
                when '{{ unlinked.get_input_column_name(field) }}'
                then
                    {{ unlinked.format_definition_value(field, unlinked.get_declared_value(field, "declared_spec." if field in spec_fields else "")) }}
            {% endfor %}
        end as field_value,
        cast(null as bigint) as write_id
    from {{ rows }}
    cross join
        (values ('{{ unlinked.get_input_column_name(fields | join("'), ('")) }}')) as fields(
            field_name
        )
{% endmacro %}

{#
    The `definition` records to append: each field of a started experiment whose value differs from its last
    record. An experiment's first records are its baseline. An invalid definition is neither recorded nor removed.
#}
{% macro select_definition_records(context) %}
    {% set experiment_fields = unlinked.get_experiment_fields() | list + [
        "description", "ends_on", "enrollment_ends_on", "goal_metrics", "guardrail_metrics", "min_days", "target_lift", "alpha",
        "control_variant", "allocation",
    ] %}
    {% set metric_fields = unlinked.get_metric_spec_fields() | reject("eq", "entry_offset_micros") | list + [
        "metric", "denominator", "desired_change", "non_inferiority_margin", "design", "p_sensitive", "p_forced_yes", "p_innocuous",
    ] %}
    {% set arm = "variant || ' ' || " ~ unlinked.format_decimal("round(100 * allocation, 2)")
        ~ " || '%' || case when phase > 0 then ' in phase ' || " ~ unlinked.format_integer("phase + 1") ~ " else '' end" %}
    with
        stored as (
            select experiment_id, max(batch_date) as last_date
            from {{ context.ledger }}
            group by experiment_id
        ),

        arms as (
            select
                experiment_id,
                min(case when is_control then variant end) as control_variant,
                {{ unlinked.join_array("array_sort(array_agg(" ~ arm ~ "))", "', '") }}
                as allocation
            from {{ context.variants }}
            group by experiment_id
            having count(validation_error) = 0
        ),

        started as (
            select *, {{ unlinked.cast_text("null") }} as metric
            from {{ context.experiments }}
            inner join stored using (experiment_id)
            inner join arms using (experiment_id)
            where validation_error is null
        ),

        valid_metrics as (
            select * from {{ context.metrics }} where validation_error is null and not is_hidden
        ),

        -- The declared value has no write_id.
        versions as (
            {{ unlinked.select_field_values("started", experiment_fields) }}
            union all
            {{ unlinked.select_field_values("valid_metrics", metric_fields) }}
            union all
            select experiment_id, metric, field_name, field_value, write_id
            from {{ context.store }}
            where kind = 'definition'
        ),

        compared as (
            select
                experiment_id,
                metric,
                field_name,
                max(case when write_id is null then field_value end) as field_value,
                max_by(coalesce(field_value, ''), write_id) as recorded_value,
                max(max(write_id)) over (partition by experiment_id) is null as is_baseline
            from versions
            group by experiment_id, metric, field_name
        )

    select
        {{ unlinked.select_records("definition", {
        "experiment_id": "compared.experiment_id",
        "metric": "compared.metric",
        "batch_date": "case when is_baseline then starts_on else greatest(last_date, " ~ unlinked.convert_day_to_date(context.through_day) ~ ") end",
    }, ["field_name", "field_value"]) }}
    from compared
    inner join started on compared.experiment_id = started.experiment_id
    anti join
        {{ context.metrics }} as invalid
        on invalid.validation_error is not null
        and {{ unlinked.match_columns("invalid", "compared", ["experiment_id", "metric"]) }}
    where
        coalesce(field_value, '') <> coalesce(recorded_value, '')
        and (last_date >= starts_on or not is_baseline)
{% endmacro %}

{% macro record_definitions(context) %}
    {% set records = unlinked.build_step(context, "definition_records", unlinked.select_definition_records(context)) %}
    {% if unlinked.count_rows(records) %}
        {% do unlinked.append_records(context.store, "select * from " ~ records) %}
    {% endif %}
{% endmacro %}
