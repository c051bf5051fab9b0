{# Queries for a broken or changed experiment, a missing key, or a damaged store. They read `open_experiments`. #}
{% macro list_experiment_errors(context, steps) %}
    {% set select, open = unlinked.select_errors, "open_experiments where " %}
    {% set restart = "or give up the stored days with `dbt run-operation unlinked.drop_experiment`." %}
    {% set columns = unlinked.quote_literals(context.event_columns) %}
    {# A phase that is declared earlier than it is stored only gets a notice. #}
    {% set moved_phases %}
        {{ steps.phases }} semi join open_experiments using (experiment_id)
        anti join (select * from {{ steps.restatements }} where is_for_assignments and is_possible) using (experiment_id)
        where coalesce(declared_micros > stored_micros, declared_micros is null)
    {% endset %}
    {% set queries = [
        select("definition", steps.experiments ~ " where validation_error is not null", "{validation_error}"),
        select("definition", "open_experiments anti join " ~ steps.metrics ~ " using (experiment_id)",
            "No row of the metrics input applies to this experiment. Add one."),
        select("definition", open ~ "definition_changes is not null",
            "Its definition or settings changed after days were stored: {definition_changes}. Change them back, " ~ restart),
        select("definition", open ~ "unit_id_column not in (" ~ columns ~ ")",
            "unit_id_column is {unit_id_column}, which is not a column of the events input. Add the column, or correct the name."),
        select("definition", "(" ~ unlinked.select_removed_segments(context.store, "open_experiments") ~ ")",
            "segment_by no longer names {segment_name}, whose sums are stored. Put it back, or delete them with "
            '`dbt run-operation unlinked.drop_segments --args "{experiment_id: {experiment_id}, confirm: true}"`.'),
        select("definition", moved_phases,
            "A stored phase was removed or now starts later, and the events of {changed_day:date} are gone, "
            "so its units stay in it. Change phase_starts_at back."),
        select("key", open ~ "not has_key",
            "The key it started with (fingerprint {key_fingerprint}) is not in the key ring. Put it back in "
            "DBT_ENV_SECRET_UNLINKED_KEYS, before any newer key." if context.key_fingerprints else
            "The key ring is empty. Set DBT_ENV_SECRET_UNLINKED_KEYS, and pass it to the engine in profiles.yml "
            "(on DuckDB, as `variable unlinked_keys` under `settings`)."),
        select("store", open ~ "lost_days > 0",
            "The store has lost {lost_days} of its enrollment days. Restore it from a backup, " ~ restart, "lost_days"),
    ] %}
    {% for name, day in [("ends_on", "end_day"), ("enrollment_ends_on", "enrollment_end_day")] %}
        {% do queries.extend([
            select("definition", open ~ "{0} <> stored_{0} and enrolled_through > stored_{0}".format(day),
                name ~ " changed after it had passed. Change it back to {stored_" ~ day ~ ":date}."),
            select("definition", open ~ "enrolled_through between {0} + 1 and stored_{0}".format(day),
                name ~ " is before days that are already stored. Set it to {enrolled_through:date} or later."),
        ]) %}
    {% endfor %}
    {{ return(queries) }}
{% endmacro %}

{# Queries for a broken or changed metric, or one that needs more history than the policy allows. They read `open_metrics`. #}
{% macro list_metric_errors(context, steps) %}
    {% set select, open = unlinked.select_errors, "open_metrics where " %}
    {% set over_policy %}(
        select *, replace(concat_ws('|', prior_funnel_steps, event_name), '|', ': ' || history_days || ', ') as names
        from open_metrics where history_days > retention_days and not (is_closed and stored_days > 0)
    ){% endset %}
    {% set queries = [
        select("definition", "(select distinct experiment_id, metric, validation_error from " ~ context.metrics 
            ~ " where validation_error is not null)", "{validation_error}", metric="metric"),
        select("definition", open ~ "is_stale_spec",
            "The staged definition is not the stored one. Run `dbt run` with the model unlinked_metrics.", metric="metric"),
        select("store", open ~ "has_lost_batches",
            "The store has lost batches of this metric that its sums include. Restore it from a backup, "
            "or run `dbt run-operation unlinked.restart_metric`.", metric="metric"),
        select("retention", over_policy,
            "It needs {history_days} days of its events, and unlinked_event_retention_days allows {retention_days}. Set "
            "`unlinked_event_retention_days: {{names}: {history_days}}`, or give the metric a shorter window_end.",
            "history_days", "metric"),
    ] %}
    {% for name, cause in [("cap", "neither the pre-period nor the first day has"), ("unit_total_cap", "the pre-period lacks")] %}
        {% do queries.append(select(
            "cap", open ~ name ~ "_percentile is not null and " ~ name ~ " is null"
            " and greatest(first_day, start_day) <= least(last_day, " ~ context.through_day ~ ")",
            name ~ " is a percentile, which needs " ~ context.min_group_size ~ " units above it, and " ~ cause
            ~ " that many. Give a lower percentile, or a number.", metric="metric",
        )) %}
    {% endfor %}
    {% for spec in steps.specs.values() if spec.error %}
        {% set rows = "(select *, " ~ unlinked.quote_literal(spec.error) ~ " as reason from open_metrics)" %}
        {% do queries.append(select(spec.check_name, rows ~ " where metric_spec_id = '" ~ spec.metric_spec_id ~ "'", "{reason}", metric="metric")) %}
    {% endfor %}
    {{ return(queries) }}
{% endmacro %}
