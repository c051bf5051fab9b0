{# Per experiment: its definition, what is stored of it, what its assignments hold, and its last day to roll. #}
{% macro select_experiment_progress(context, steps, last_counted_day) %}
    {% set fields, grace_days = unlinked.get_experiment_fields(), unlinked.get_limits().grace_days %}
    {% set fingerprints = context.key_fingerprints %}
    {% set key = "coalesce(key_fingerprint, " ~ unlinked.quote_literals(fingerprints[-1:]) ~ ")" %}
    with
        stored_days as (
            select
                experiment_id,
                batch_day,
                {% for name in fields | list + ["key_fingerprint", "hash_version"] %}
                    max({{ name }}) as {{ name }},
                {% endfor %}
                max({{ unlinked.convert_end_to_day("ends_on") }}) as stored_end_day,
                max(
                    {{ unlinked.convert_end_to_day("enrollment_ends_on") }}
                ) as stored_enrollment_end_day,
                max(assignment_rows) as stored_rows,
                coalesce(max(assignment_checksum), -1) as stored_checksum
            from {{ context.enrollments }}
            group by experiment_id, batch_day
        ),

        stored as (
            select
                *,
                batch_day as enrolled_through,
                min(batch_day) over experiment as first_day,
                count(*) over experiment as day_count
            from stored_days
            window experiment as (partition by experiment_id)
            qualify batch_day = max(batch_day) over experiment
        ),

        assigned as (
            select
                experiment_id,
                sum(row_count) as assignment_rows,
                sum(if(arrival_day <= enrolled_through, row_count, 0)) as rolled_rows,
                sum(if(arrival_day <= enrolled_through, checksum, 0)) as rolled_checksum,
                sum(if(is_readable, 0, row_count)) as unreadable_rows,
                sum(
                    if(not is_declared and arrival_day <= {{ context.through_day }}, row_count, 0)
                ) as undeclared_rows,
                min(arrival_day) filter (where is_readable) as first_arrival_day
            from {{ steps.assignment_days }}
            left join stored using (experiment_id)
            group by experiment_id
        ),

        backdated_days as (
            select
                experiment_id,
                batch_day,
                sum(if(arrival_day <= batch_day, row_count, 0)) > max(stored_rows) as has_grown
            from stored_days
            inner join {{ steps.assignment_days }} using (experiment_id)
            where
                experiment_id in (
                    select experiment_id
                    from assigned
                    inner join stored using (experiment_id)
                    where rolled_rows > stored_rows
                )
            group by experiment_id, batch_day
        ),

        -- The day after the last one up to which no assignment has been added since.
        additions as (
            select
                experiment_id,
                coalesce(
                    max(batch_day) filter (where not has_grown) + 1, min(batch_day)
                ) as added_from
            from backdated_days
            group by experiment_id
        ),

        -- The first day from which all of an experiment's metrics can be rolled again.
        restatable as (
            select experiment_id, max(if(is_pending, 0, batch_day + 1)) as from_day
            from {{ unlinked.read_pending_flags(context) }} as ledger
            semi join {{ context.metrics }} using (experiment_id, metric)
            group by experiment_id
        ),

        redefinitions as (
            select experiment_id, changed_day
            from {{ steps.phases }}
            inner join restatable using (experiment_id)
            where changed_day >= from_day
            union all
            select experiment_id, greatest(from_day, first_day)
            from ({{ unlinked.select_segment_names(context.experiments) }}) as named
            anti join {{ context.store }} using (experiment_id, segment_name)
            inner join restatable using (experiment_id)
            inner join stored using (experiment_id)
        ),

        declared as (
            select
                *,
                {{ unlinked.convert_date_to_day("starts_on") }} as start_day,
                {{ unlinked.convert_end_to_day("ends_on") }} as end_day,
                {{ unlinked.convert_end_to_day("enrollment_ends_on") }} as enrollment_end_day
            from {{ context.experiments }}
        ),

        source_days as (
            select
                if(event_name is null, loaded_day, batch_day) as day,
                min({{ unlinked.convert_date_to_day("occurred_from") }}) as occurred_day
            from {{ steps.partitions }}
            where events_read > 0
            group by 1
        ),

        arrivals as (
            select experiment_id, day, end_day, occurred_day
            from declared
            cross join source_days
            union all
            select experiment_id, arrival_day, end_day, first_assigned_day
            from declared
            inner join {{ steps.assignment_days }} using (experiment_id)
            {% if context.identities %}
                union all
                select experiment_id, link_day, end_day, end_day
                from declared
                cross join {{ steps.link_days }}
            {% endif %}
        ),

        -- After ends_on, only late rows make a day pending.
        late_arrivals as (
            select experiment_id, max(day) as late_day
            from arrivals
            where day between end_day + 1 and end_day + {{ grace_days }} and occurred_day <= end_day
            group by experiment_id
        ),

        arms as (
            select
                experiment_id,
                count(distinct variant) as arm_count,
                count(*) as population_count,
                min(validation_error) as arm_error
            from {{ context.variants }}
            group by experiment_id
        ),

        progress as (
            select
                declared.* except (validation_error),
                arm_count,
                population_count,
                coalesce(
                    validation_error,
                    arm_error,
                    case
                        when arm_count is null
                        then 'The variants input has no row for this experiment. Add its arms.'
                    end
                ) as validation_error,
                day_count is not null as is_stored,
                case
                    when day_count is not null
                    then
                        {{ unlinked.describe_changes(fields | reject("eq", "segment_by") | list, "stored", "declared") }}
                end as definition_changes,
                coalesce(stored.timezone = declared.timezone, true) as is_same_timezone,
                stored_end_day,
                stored_enrollment_end_day,
                {{ key }} as key_fingerprint,
                coalesce(
                    {{ key }} in ({{ unlinked.quote_literals(fingerprints) }}), false
                ) as has_key,
                coalesce(hash_version, 2) as hash_version,
                coalesce(enrolled_through - first_day + 1 - day_count, 0) as lost_days,
                coalesce(first_day, first_arrival_day) as first_day,
                coalesce(enrolled_through, first_arrival_day - 1) as enrolled_through,
                -- A day stays open until a later one has events.
                least(watermark_day, coalesce(late_day, end_day)) as last_day,
                coalesce(assignment_rows, 0) as assignment_rows,
                unreadable_rows,
                undeclared_rows,
                coalesce(rolled_rows, 0) < stored_rows as has_fewer_assignments,
                coalesce(
                    coalesce(rolled_rows, 0) <> stored_rows
                    or coalesce(rolled_checksum, 0) <> stored_checksum
                    or day_count is not null
                    and stored.segment_by is distinct from declared.segment_by,
                    false
                ) as has_changed_assignments,
                added_from,
                if(changed_day <= enrolled_through, changed_day, null) as redefined_from
            from declared
            {% for name in ["arms", "stored", "assigned", "additions", "late_arrivals"] %}
                left join {{ name }} using (experiment_id)
            {% endfor %}
            left join
                (
                    select experiment_id, min(changed_day) as changed_day
                    from redefinitions
                    group by 1
                ) as changes using (experiment_id)
            cross join
                (select coalesce(max(day), -1) as watermark_day from source_days) as watermark
        )

    -- A closed experiment needs neither its key nor its assignments. Without them it is immutable.
    select
        *,
        coalesce(
            {{ last_counted_day }} >= end_day + {{ grace_days }}
            and coalesce(enrolled_through, last_day) >= last_day
            and (
                end_day = coalesce(stored_end_day, end_day)
                or enrolled_through <= least(end_day, stored_end_day)
            ),
            false
        ) as is_closed,
        -- Units are enrolled again from this day, if the source allows.
        least(if(is_closed, null, added_from), redefined_from) as backdated_from,
        is_closed
        and not coalesce(
            has_key and not has_fewer_assignments and definition_changes is null, false
        ) as is_immutable
    from progress
{% endmacro %}
