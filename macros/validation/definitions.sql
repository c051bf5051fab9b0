{# Blocking errors for a broken or changed experiment, a missing key, or a damaged store. #}
{% macro select_experiment_errors(context, steps, open_experiments) %}
    {% set restart = "or give up the stored days with `dbt run-operation unlinked.drop_experiment`." %}
    {% set key_message = "'The key it started with (fingerprint ' || key_fingerprint || ') is not in the key ring. Put it back in "
        ~ "DBT_ENV_SECRET_UNLINKED_KEYS, before any newer key.'" if context.key_fingerprints else
        "'The key ring is empty. Set DBT_ENV_SECRET_UNLINKED_KEYS, and pass it to the engine in profiles.yml "
        ~ "(on DuckDB, as `variable unlinked_keys` under `settings`).'" %}
    {% set checks = [
        ("definition", "experiment_id not in (select experiment_id from " ~ steps.metrics ~ ")",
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
            ~ unlinked.format_date("enrolled_through") ~ " || ' or later' end || '.'",
            "null",
        )) %}
    {% endfor %}

    select {{ unlinked.select_error_columns("definition", "validation_error") }}
    from {{ steps.experiments }}
    where validation_error is not null
    {% for check_name, condition, message, value in checks %}
        union all
        select {{ unlinked.select_error_columns(check_name, message, value) }}
        from {{ open_experiments }}
        where {{ condition }}
    {% endfor %}

    union all
    select
        {{ unlinked.select_error_columns(
            "definition",
            "'segment_by no longer names ' || segment_name || ', whose sums are stored. Put it back, or delete them with "
            ~ "`dbt run-operation unlinked.drop_segments --args \"{experiment_id: ' || experiment_id || ', confirm: true}\"`.'",
        ) }}
    from ({{ unlinked.select_removed_segments(context.store, open_experiments) }}) as removed
    -- A phase that is declared earlier than it is stored only gets a notice.
    union all
    select
        {{ unlinked.select_error_columns(
        "definition", "'A stored phase was removed or now starts later, and the events of ' || " ~ unlinked.format_date("changed_day")
        ~ " || ' are gone, so its units stay in it. Change phase_starts_at back.'"
    ) }}
    from {{ steps.phases }} as phases
    semi join {{ open_experiments }} as experiments using (experiment_id)
    anti join
        (
            select * from {{ steps.restatements }} where is_for_assignments and is_possible
        ) as restated using (experiment_id)
    where coalesce(declared_micros > stored_micros, declared_micros is null)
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
        "'The staged definition is not the stored one. Run `dbt run` with the model unlinked_metrics.'", metric="metric",
    ) }}
    from {{ open_metrics }}
    where is_stale_spec

    {% for name in unlinked.get_cap_fields() %}
        union all
        select
            {{ unlinked.select_error_columns(
            "cap", "'" ~ name ~ " is a percentile, which needs " ~ context.min_group_size ~ " units above it, and "
            ~ ("neither the pre-period nor the first day has" if name == "cap" else "the pre-period lacks")
            ~ " that many. Give a lower percentile, or a number.'", metric="metric",
        ) }}
        from {{ open_metrics }}
        where
            {{ name }}_percentile is not null
            and {{ name }} is null
            and greatest(first_day, start_day) <= least(last_day, {{ context.through_day }})
    {% endfor %}

    union all
    select
        {{ unlinked.select_error_columns(
        "store", "'The store has lost batches of this metric that its sums include. Restore it from a backup, or run `dbt run-operation unlinked.restart_metric`.'",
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
