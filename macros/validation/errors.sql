{#
    A row of the run report for each of `rows`, a from clause with experiment_id. A blocking error (`is_hold`) stops
    one experiment, or one metric from one day on, and everything else is stored. Other rows are notices.
    `check_name` and `message` are templates for `render_text`.
#}
{% macro select_errors(check_name, rows, message, value="null", metric="null", from_day=0, is_hold=true) %}
    select
        experiment_id,
        {{ unlinked.cast_text(metric) }} as metric,
        cast({{ from_day }} as int) as from_day,
        {{ is_hold }} as is_hold,
        {{ unlinked.render_text(check_name) }} as check_name,
        cast({{ value }} as double) as value,
        {{ unlinked.render_text(message) }} as message
    from {{ rows }}
{% endmacro %}

{# SQL for the package's own text, with expressions as {column}, {number:count} and {day:date}. #}
{% macro render_text(template) %}
    {% set parts, formats = [], {"count": unlinked.format_integer, "date": unlinked.format_date} %}
    {% for part in modules.re.split("{([^{} ]+)}", template) %}
        {% set expression, _, format = part.partition(":") %}
        {% do parts.append(unlinked.quote_literal(part) if loop.index is odd else formats.get(format, unlinked.cast_text)(expression)) %}
    {% endfor %}
    {{ return(parts | join(" || ")) }}
{% endmacro %}

{% macro union_queries(queries) %}
    {{ return("(" ~ queries | select | join(") union all (") ~ ")") }}
{% endmacro %}

{% macro format_integer(number) %}
    {{ return(unlinked.cast_text("cast(" ~ number ~ " as bigint)")) }}
{% endmacro %}

{% macro format_date(day) %}
    {{ return(unlinked.cast_text(unlinked.convert_day_to_date(day))) }}
{% endmacro %}

{# The errors that planning finds. Closed experiments are checked only if they have pending batches. #}
{% macro select_planning_errors(context, steps) %}
    with
        open_experiments as (
            select *
            from {{ steps.experiments }}
            where
                validation_error is null
                and (
                    not is_closed
                    or experiment_id in (select experiment_id from {{ steps.pending_batches }})
                )
        ),

        open_metrics as (
            select *
            from {{ steps.metrics }}
            where
                validation_error is null
                and experiment_id in (select experiment_id from open_experiments)
        )

        {{ unlinked.union_queries(
        unlinked.list_experiment_errors(context, steps)
        + unlinked.list_metric_errors(context, steps)
        + unlinked.list_input_errors(context, steps)
    ) }}
{% endmacro %}

{# The blocking errors of a report as text, or nothing if there are none. #}
{% macro describe_blocking_errors(report) %}
    {% set errors = unlinked.fetch_rows(
        "select message, count(*) as n, min(experiment_id || coalesce(', metric ' || metric, '')) as first_name from "
        ~ report ~ " where is_hold group by message order by first_name, message"
    ) %}
    {% set lines = [] %}
    {% for error in errors[:20] %}
        {% do lines.append(
            "- Experiment " ~ error.first_name ~ (" (and " ~ (error.n - 1) ~ " more)" if error.n > 1 else "") ~ ": " ~ error.message
        ) %}
    {% endfor %}
    {% if errors | length > 20 %}
        {% do lines.append("- More are in unlinked_run_report.") %}
    {% endif %}
    {{ return(lines | join("\n")) }}
{% endmacro %}

{% macro raise_blocking_errors() %}
    {% set errors = execute and unlinked.describe_blocking_errors(ref("unlinked", "unlinked_run_report")) %}
    {% if errors %}
        {% do unlinked.raise_error(
            "these were not rolled. Everything else was stored, and rolled_through keeps their days from being purged.\n" ~ errors
        ) %}
    {% endif %}
{% endmacro %}

{# Whether a blocking error that meets `condition` covers the metric of a row of `rows`. #}
{% macro is_held(plan, rows, condition) -%}
    exists (
        select 1
        from {{ plan.errors }} as errors
        where
            is_hold
            and errors.experiment_id = {{ rows }}.experiment_id
            and coalesce(errors.metric = {{ rows }}.metric, true)
            and {{ condition }}
    )
{%- endmacro %}
