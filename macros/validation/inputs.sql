{# Blocking errors for assignments and events that can't be read, or that have changed. #}
{% macro get_time_advice() %}
    {{ return(
        "blank, infinite, before 1970, or text that is not an ISO timestamp (a zone abbreviation "
        "such as BST is ambiguous: give an offset). Correct them or filter them out in the view."
    ) }}
{% endmacro %}

{% macro list_segment_columns(context) %}
    {{ return(context.assignment_columns | reject("in", ["all", "unit_id"]) | list) }}
{% endmacro %}

{# Queries that read `open_experiments` and `open_metrics`. #}
{% macro list_input_errors(context, steps) %}
    {% set select, advice, day_limit = unlinked.select_errors, unlinked.get_time_advice(), unlinked.get_limits().days %}
    {% set unknown_segments %}
        ({{ unlinked.select_segment_names("open_experiments") }})
        where segment_name not in ({{ unlinked.quote_literals(unlinked.list_segment_columns(context)) }})
    {% endset %}
    {% set read_partitions %}
        (
            select experiment_id, metric, min(lookback_start_day) as first_day, max(batch_day) as last_day
            from {{ steps.pending_batches }} where batch_day <= {{ context.through_day }} group by all
        )
        inner join {{ steps.metric_event_names }} using (experiment_id, metric)
        inner join {{ steps.partitions }} using (event_name)
        where batch_day between first_day and last_day and unreadable_rows > 0 and not is_deleted
        group by experiment_id, metric
    {% endset %}
    {% set undated_rows %}
        {{ steps.metric_event_names }} semi join open_metrics using (experiment_id, metric)
        inner join {{ steps.source_counts }} using (event_name)
        where loaded_day is null group by experiment_id, metric
    {% endset %}
    {{ return([
        select("unreadable_input", "open_experiments where unreadable_rows > 0",
            "In the assignments input, assigned_at or loaded_at is unreadable on {unreadable_rows} rows: " ~ advice,
            "unreadable_rows"),
        select("unreadable_input", "open_experiments where undeclared_rows > 0",
            "In the assignments input, variant is blank or not in the variants input on {undeclared_rows} rows. "
            "Letter case matters. Declare that arm, or filter the rows out in the view.", "undeclared_rows"),
        select("unreadable_input", "open_experiments where last_day - first_day >= " ~ day_limit,
            "Its first assignment was loaded on {first_day:date}, and an experiment can span at most " ~ day_limit
            ~ " days. Correct loaded_at in the assignments input, or set ends_on."),
        select("definition", unknown_segments,
            "segment_by names {segment_name}, which is not a segment column of the assignments input. "
            "Add the column, or correct the name."),
        select("unreadable_input", read_partitions,
            "In the events input, occurred_at is unreadable on {sum(unreadable_rows)} rows, first loaded on "
            "{min(loaded_day):date}: " ~ advice, "sum(unreadable_rows)", "metric", "min(batch_day)"),
        select("unreadable_input", undated_rows,
            "In the events input, loaded_at is unreadable on {sum(events_read)} rows: over a week in the future, "
            ~ advice, "sum(events_read)", "metric"),
    ]) }}
{% endmacro %}

{# An unreadable value is NaN or huge, so it shows in the sums of the batch that reads it. #}
{% macro select_value_errors(steps) %}
    {% set rows %}(
        select experiment_id, metric, min(batch_day) as day, coalesce(min(value_column), 'value') as name
        from {{ steps.moments }} inner join {{ steps.batches }} using (experiment_id, metric, batch_day)
        where has_unreadable_values group by experiment_id, metric
    ){% endset %}
    {{ unlinked.select_errors(
        "unreadable_input", rows,
        "In the events input, {name} is unreadable on rows that the batch of {day:date} reads: text, NaN, infinite or "
        "beyond " ~ unlinked.get_limits().value ~ ". Correct them, or make them null in the view.",
        metric="metric", from_day="day",
    ) }}
{% endmacro %}

{#
    A deleted assignment is a unit that left. A loss of over 5%, or as many units appearing as vanishing, is a
    rewrite of the assignments, which blocks the experiment until the operator accepts it. Ending the experiment on
    its last stored day accepts a loss too, so that late events don't block it again.
#}
{% macro select_assignment_changes(context, steps) %}
    with
        totals as (
            select
                population,
                sum(deleted_units) as deleted_units,
                sum(backdated_units) as backdated_units
            from {{ steps.reconciled }}
            group by population
        ),

        segmentations as (
            select
                experiment_index,
                coalesce(sum(deleted_units), 0) as deleted_units,
                coalesce(sum(backdated_units), 0) as backdated_units,
                sum(stored_units) as stored_units
            from {{ steps.populations }}
            left join totals using (population)
            group by experiment_index, segmentation
        ),

        changes as (
            select
                experiment_index,
                'assignments_changed' as check_name,
                {{ unlinked.cast_text("null") }} as metric,
                max(deleted_units) as deleted_units,
                max(backdated_units) as backdated_units,
                max(deleted_units) > greatest(
                    max(stored_units) / 20, {{ context.min_group_size }} / 2
                ) as is_large_loss,
                max(least(deleted_units, backdated_units))
                > greatest(sqrt(max(stored_units)), 2) as is_swap
            from segmentations
            group by experiment_index
        ),

        classified as (
            select
                *,
                (
                    is_swap
                    or is_large_loss
                    and not (end_day <= enrolled_through and end_day < stored_end_day)
                )
                and
                not {{ unlinked.is_acknowledged(context.store, "compared", "compared.enrolled_through + 1") }}
                as is_rewritten
            from
                (
                    select *
                    from changes
                    inner join {{ steps.experiments }} using (experiment_index)
                ) as compared
        )

        {{ unlinked.select_errors(
        "assignments_changed", "classified where is_rewritten and (end_day > enrolled_through or has_batches)",
        "At least {deleted_units:count} units that were counted in have vanished from the assignments input, or changed "
        "their id, arm or segment. Restore them, set ends_on to {enrolled_through:date} to end the experiment, "
        "or accept the loss with `dbt run-operation unlinked.acknowledge`.", "deleted_units", from_day="first_new_day",
    ) }}
    union all
    {{ unlinked.select_errors(
        "pending_units", "classified where not is_rewritten and backdated_units > 0 and enroll_through < first_new_day",
        "{backdated_units:count} units have turned up for days already rolled. They join the next batch.",
        "backdated_units", from_day="first_new_day", is_hold=false,
    ) }}
{% endmacro %}
