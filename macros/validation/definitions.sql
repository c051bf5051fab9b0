{# Blocking errors for a broken or changed experiment, a missing key, or a damaged store. #}
{% macro select_experiment_errors(context, experiments, open_experiments, metrics) %}
    {% set restart = "or start the experiment again with `dbt run-operation unlinked.drop_experiment`." %}
    {% set key_message = "'The key it started with (fingerprint ' || key_fingerprint || ') is not in the key ring. Put it back in "
        ~ "DBT_ENV_SECRET_UNLINKED_KEYS, before any newer key.'" if context.key_fingerprints else
        "'The key ring is empty. Set DBT_ENV_SECRET_UNLINKED_KEYS, and pass it to the engine in profiles.yml "
        ~ "(on DuckDB, as `variable unlinked_keys` under `settings`).'" %}
    {% set checks = [
        ("definition", "experiment_id not in (select experiment_id from " ~ metrics ~ ")",
            "'No row of the metrics input applies to this experiment. Add one.'", "null"),
        ("definition", "definition_changes is not null",
            "'Its definition or settings changed after days were stored: ' || definition_changes || '. Change them back, " ~ restart ~ "'", "null"),
        ("definition", "coalesce(unit_id_column, 'unit_id') not in (" ~ unlinked.quote_literals(context.event_columns) ~ ")",
            "'unit_id_column is ' || unit_id_column || ', which is not a column of the events input. Add the column, or correct the name.'", "null"),
        ("key", "not has_key", key_message, "null"),
        ("store", "lost_days > 0",
            "'The store has lost ' || " ~ unlinked.format_integer("lost_days") ~ " || ' of its enrollment days. Restore it from a backup, " ~ restart ~ "'",
            "lost_days"),
    ] %}
    {% for name, day in [("ends_on", "end_day"), ("enrollment_ends_on", "enrollment_end_day")] %}
        {% do checks.append((
            "definition",
            day ~ " <> stored_" ~ day ~ " and enrolled_through > least(" ~ day ~ ", stored_" ~ day ~ ")",
            "case when enrolled_through > stored_" ~ day ~ " then '" ~ name ~ " changed after it had passed. Change it back to ' || "
            ~ unlinked.format_date("stored_" ~ day) ~ " else '" ~ name ~ " is before days that are already stored. Set it to ' || "
            ~ unlinked.format_date("enrolled_through") ~ " || ' or later' end || ', " ~ restart ~ "'",
            "null",
        )) %}
    {% endfor %}

    select {{ unlinked.select_error_columns("definition", "validation_error") }}
    from {{ experiments }}
    where validation_error is not null
    {% for check_name, condition, message, value in checks %}
        union all
        select {{ unlinked.select_error_columns(check_name, message, value) }}
        from {{ open_experiments }}
        where {{ condition }}
    {% endfor %}

    -- A phase that began on a stored day must be stored, and a stored one must still be declared.
    union all
    select
        {{ unlinked.select_error_columns(
        "definition", "'phase_starts_at changed for days that are already stored. Declare a phase before its first day is rolled. Change it back, " ~ restart ~ "'"
    ) }}
    from
        (
            select distinct phases.experiment_id
            from
                (
                    select experiment_id, phase, phase_start_micros, 1 as side
                    from {{ context.variants }}
                    where phase > 0
                    union all
                    select experiment_id, phase, phase_start_micros, 2
                    from {{ context.store }}
                    where kind = 'enrollment' and phase > 0
                ) as phases
            inner join
                {{ open_experiments }} as experiments
                on phases.experiment_id = experiments.experiment_id
                and is_stored
            group by phases.experiment_id, phase, phase_start_micros, enrolled_through
            having
                min(side) = 2
                or max(side) = 1
                and {{ unlinked.convert_micros_to_day(context.utc_offsets, "phase_start_micros") }}
                <= enrolled_through
        ) as changed
{% endmacro %}

{# Blocking errors for a broken or changed metric, or one that needs more history than the policy allows. #}
{% macro select_metric_errors(context, open_metrics, spec_errors) %}
    {% set days = unlinked.format_integer("history_days") %}
    select distinct
        {{ unlinked.select_error_columns("definition", "validation_error", metric="metric") }}
    from {{ context.metrics }}
    where validation_error is not null

    union all
    select
        {{ unlinked.select_error_columns(
        "definition",
        "'The metric definition changed after days were stored: ' || definition_changes || '. Change it back, and declare the new definition under a new name.'",
        metric="metric",
    ) }}
    from {{ open_metrics }}
    where definition_changes is not null

    union all
    select
        {{ unlinked.select_error_columns(
        "store", "'The store has lost batches of this metric that its sums include. Restore it from a backup, or declare the metric under a new name.'",
        metric="metric",
    ) }}
    from {{ open_metrics }}
    where has_lost_batches

    union all
    select
        {{ unlinked.select_error_columns(
        "retention",
        "'It needs ' || " ~ days ~ " || ' days of its events, and unlinked_event_retention_days allows ' || "
        ~ unlinked.format_integer("retention_days") ~ " || '. Set `unlinked_event_retention_days: {' || replace("
        ~ "concat_ws('|', prior_funnel_steps, event_name), '|', ': ' || " ~ days ~ " || ', ') || ': ' || " ~ days
        ~ " || '}`, or give the metric a shorter window_end.'",
        "history_days", "metric",
    ) }}
    from {{ open_metrics }}
    where history_days > retention_days and not (is_closed and stored_days > 0)

    {% for error in spec_errors %}
        union all
        select
            {{ unlinked.select_error_columns(error.check_name, unlinked.quote_literal(error.error), metric="metric") }}
        from {{ open_metrics }}
        where metric_spec_id = '{{ error.metric_spec_id }}'
    {% endfor %}
{% endmacro %}
