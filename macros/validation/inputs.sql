{# Blocking errors for assignments and events that can't be read. #}
{% macro get_time_advice() %}
    {{ return("blank, infinite, before 1970, or text that is not an ISO timestamp (a zone abbreviation such as BST is ambiguous: give an offset). Correct them or filter them out in the view.") }}
{% endmacro %}

{% macro select_assignment_errors(context, open_experiments) %}
    {% set day_limit = unlinked.get_limits().days %}
    {% for condition, message, value in [
        ("unreadable_rows > 0",
            "'In the assignments input, assigned_at or loaded_at is unreadable on ' || " ~ unlinked.format_integer("unreadable_rows")
            ~ " || ' rows: " ~ unlinked.get_time_advice() ~ "'", "unreadable_rows"),
        ("undeclared_rows > 0",
            "'In the assignments input, variant is blank or not in the variants input on ' || " ~ unlinked.format_integer("undeclared_rows")
            ~ " || ' rows. Letter case matters. Declare that arm, or filter the rows out in the view.'", "undeclared_rows"),
        ("last_day - first_day >= " ~ day_limit,
            "'Its first assignment was loaded on ' || " ~ unlinked.format_date("first_day") ~ " || ', and an experiment can span at most "
            ~ day_limit ~ " days. Correct loaded_at in the assignments input, or set ends_on.'", "null"),
    ] %}
        select {{ unlinked.select_error_columns("unreadable_input", message, value) }}
        from {{ open_experiments }}
        where {{ condition }}
        union all
    {% endfor %}
    select
        {{ unlinked.select_error_columns(
        "definition",
        "'segment_by names ' || segment_name || ', which is not a segment column of the assignments input. Add the column, or correct the name.'",
    ) }}
    from ({{ unlinked.select_segment_names(open_experiments) }}) as segments
    where
        segment_name not in ({{ unlinked.quote_literals(unlinked.list_segment_columns(context)) }})
{% endmacro %}

{% macro list_segment_columns(context) %}
    {{ return(context.assignment_columns | reject("in", ["all", "unit_id"]) | list) }}
{% endmacro %}

{% macro select_event_errors(context, steps, open_metrics) %}
    {% set key = ["experiment_id", "metric"] %}
    select
        {{ unlinked.select_error_columns(
        "unreadable_input",
        "'In the events input, occurred_at is unreadable on ' || " ~ unlinked.format_integer("sum(unreadable_rows)") ~ " || ' rows, first loaded on ' || "
        ~ unlinked.format_date("min(loaded_day)") ~ " || ': " ~ unlinked.get_time_advice() ~ "'",
        "sum(unreadable_rows)", "pending.metric", "min(batch_day)", experiment_id="pending.experiment_id",
    ) }}
    from
        (
            select
                experiment_id,
                metric,
                min(lookback_start_day) as first_day,
                max(batch_day) as last_day
            from {{ steps.pending_batches }}
            where batch_day <= {{ context.through_day }}
            group by experiment_id, metric
        ) as pending
    inner join
        {{ steps.metric_event_names }} as names
        on {{ unlinked.match_columns("pending", "names", key) }}
    inner join
        {{ steps.partitions }} as partitions
        on names.event_name = partitions.event_name
        and batch_day between first_day and last_day
    where unreadable_rows > 0 and not is_deleted
    group by pending.experiment_id, pending.metric

    union all
    select
        {{ unlinked.select_error_columns(
        "unreadable_input",
        "'In the events input, loaded_at is unreadable on ' || " ~ unlinked.format_integer("sum(events_read)")
        ~ " || ' rows: over a week in the future, " ~ unlinked.get_time_advice() ~ "'",
        "sum(events_read)", "metrics.metric", experiment_id="metrics.experiment_id",
    ) }}
    from {{ open_metrics }} as metrics
    inner join
        {{ steps.metric_event_names }} as names
        on {{ unlinked.match_columns("metrics", "names", key) }}
    inner join
        {{ steps.source_counts }} as counts
        on names.event_name = counts.event_name
        and loaded_day is null
    group by metrics.experiment_id, metrics.metric
{% endmacro %}

{# An unreadable value is NaN or huge, so it shows in the sums of the batch that reads it. #}
{% macro select_value_errors(moments, batches) %}
    select
        {{ unlinked.select_error_columns(
        "unreadable_input",
        "'In the events input, ' || coalesce(min(value_column), 'value') || ' is unreadable on rows that the batch of ' || "
        ~ unlinked.format_date("min(moments.batch_day)") ~ " || ' reads: text, NaN, infinite or beyond " ~ unlinked.get_limits().value
        ~ ". Correct them, or make them null in the view.'",
        "null", "batches.metric", "min(moments.batch_day)", experiment_id="batches.experiment_id",
    ) }}
    from {{ moments }} as moments
    inner join
        {{ batches }} as batches
        on {{ unlinked.match_columns("moments", "batches", ["metric_index", "batch_day"]) }}
    where has_unreadable_values
    group by batches.experiment_id, batches.metric
{% endmacro %}

{#
    A deleted assignment is a unit that left. A loss of over 5%, or as many units appearing as vanishing, is
    a rewrite of the assignments, which blocks the experiment until the operator accepts it. Ending the
    experiment on its last stored day accepts a loss too, so that late events don't block it again.
#}
{% macro select_assignment_changes(context, steps) %}
    with
        changes as (
            select
                experiment_index,
                max(deleted_units) as deleted_units,
                max(backdated_units) as backdated_units,
                max(least(deleted_units, backdated_units)) as swapped_units,
                max(stored_units) as stored_units
            from
                (
                    select
                        experiment_index,
                        coalesce(sum(deleted_units), 0) as deleted_units,
                        coalesce(sum(backdated_units), 0) as backdated_units,
                        sum(stored_units) as stored_units
                    from {{ steps.populations }} as populations
                    left join
                        (
                            select
                                population,
                                sum(deleted_units) as deleted_units,
                                sum(backdated_units) as backdated_units
                            from {{ steps.reconciled }}
                            group by population
                        ) as totals
                        on populations.population = totals.population
                    group by experiment_index, segmentation
                ) as by_segmentation
            group by experiment_index
        ),

        compared as (
            select
                experiments.*,
                'assignments_changed' as check_name,
                {{ unlinked.cast_text("null") }} as metric,
                deleted_units,
                backdated_units,
                (
                    deleted_units > greatest(stored_units / 20, {{ context.min_group_size }} / 2)
                    and not (end_day <= enrolled_through and end_day < stored_end_day)
                    or swapped_units > greatest(sqrt(stored_units), 2)
                ) as is_bulk_change
            from changes
            inner join
                {{ steps.experiments }} as experiments
                on changes.experiment_index = experiments.experiment_index
        ),

        classified as (
            select
                *,
                is_bulk_change
                and
                not {{ unlinked.is_acknowledged(context.store, "compared", "compared.enrolled_through + 1") }}
                as is_rewritten
            from compared
        )

    select
        {{ unlinked.select_error_columns(
        "assignments_changed",
        "'At least ' || " ~ unlinked.format_integer("deleted_units") ~ " || ' units that were counted in have vanished from the assignments input, "
        ~ "or changed their id, arm or segment. Restore them, set ends_on to ' || " ~ unlinked.format_date("enrolled_through")
        ~ " || ' to end the experiment, or accept the loss with `dbt run-operation unlinked.acknowledge`.'",
        "deleted_units", from_day="first_new_day",
    ) }}
    from classified
    where is_rewritten and (end_day > enrolled_through or has_batches)
    union all
    select
        {{ unlinked.select_error_columns(
        "pending_units",
        unlinked.format_integer("backdated_units") ~ " || ' units have turned up for days already rolled. They join the next batch.'",
        "backdated_units", from_day="first_new_day", is_hold="false",
    ) }}
    from classified
    where not is_rewritten and backdated_units > 0 and enroll_through < first_new_day
{% endmacro %}
