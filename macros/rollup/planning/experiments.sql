{# Per experiment: its definition, what is stored of it, what its assignments hold, and its last day to roll. #}
{% macro select_experiment_progress(context, steps, last_counted_day) %}
    {% set batch_day = unlinked.convert_date_to_day("batch_date") %}
    {% set fields = unlinked.get_experiment_fields() %}
    {% set grace_days = unlinked.get_limits().grace_days %}
    {% set key_fingerprint = "coalesce(stored.key_fingerprint, " ~ unlinked.quote_literals(context.key_fingerprints[-1:]) ~ ")" %}
    with
        stored_days as (
            select
                experiment_id,
                {{ batch_day }} as batch_day,
                max(key_fingerprint) as key_fingerprint,
                max(hash_version) as hash_version,
                {% for name in fields %} max({{ name }}) as {{ name }}, {% endfor %}
                max({{ unlinked.convert_end_to_day("ends_on") }}) as end_day,
                max({{ unlinked.convert_end_to_day("enrollment_ends_on") }}) as enrollment_end_day,
                max(assignment_rows) as assignment_rows,
                coalesce(max(assignment_checksum), -1) as assignment_checksum
            from {{ context.store }}
            where kind = 'enrollment'
            group by experiment_id, batch_date
        ),

        stored as (
            select *
            from
                (
                    select
                        *,
                        min(batch_day) over (partition by experiment_id) as first_day,
                        count(*) over (partition by experiment_id) as day_count,
                        max(batch_day) over (partition by experiment_id) as enrolled_through
                    from stored_days
                ) as spans
            where batch_day = enrolled_through
        ),

        assigned as (
            select
                days.experiment_id,
                sum(row_count) as assignment_rows,
                sum(case when arrival_day <= enrolled_through then row_count end) as rolled_rows,
                sum(case when arrival_day <= enrolled_through then checksum end) as rolled_checksum,
                sum(case when not is_readable then row_count end) as unreadable_rows,
                sum(
                    case
                        when not is_declared and arrival_day <= {{ context.through_day }}
                        then row_count
                    end
                ) as undeclared_rows,
                min(case when is_readable then arrival_day end) as first_arrival_day
            from {{ steps.assignment_days }} as days
            left join stored on days.experiment_id = stored.experiment_id
            group by days.experiment_id
        ),

        -- The last stored day up to which no assignment has been added since.
        unchanged as (
            select
                experiment_id,
                max(case when current_rows <= assignment_rows then batch_day end) as through_day
            from
                (
                    select
                        stored_days.experiment_id,
                        batch_day,
                        stored_days.assignment_rows,
                        coalesce(sum(row_count), 0) as current_rows
                    from stored_days
                    left join
                        {{ steps.assignment_days }} as days
                        on stored_days.experiment_id = days.experiment_id
                        and arrival_day <= batch_day
                    where
                        stored_days.experiment_id in (
                            select assigned.experiment_id
                            from assigned
                            inner join stored on assigned.experiment_id = stored.experiment_id
                            where rolled_rows > stored.assignment_rows
                        )
                    group by stored_days.experiment_id, batch_day, stored_days.assignment_rows
                ) as cumulative
            group by experiment_id
        ),

        -- The first day from which all of an experiment's metrics can be rolled again.
        restatable as (
            select
                experiment_id,
                coalesce(max(case when period is null then {{ batch_day }} end) + 1, 0) as from_day
            from
                (
                    select experiment_id, metric, batch_date, write_id
                    from {{ context.store }}
                    where kind = 'ledger'
                ) as ledger
            left join
                (
                    select *
                    from {{ unlinked.get_pending_table(context.store) }}
                    where moment_id is null and period = 'outcome'
                ) as pending using (experiment_id, metric, batch_date, write_id)
            semi join {{ context.metrics }} as metrics using (experiment_id, metric)
            group by experiment_id
        ),

        phases as (
            select experiment_id, min(changed_day) as changed_day
            from {{ steps.phases }} as phases
            inner join restatable using (experiment_id)
            where changed_day >= from_day
            group by experiment_id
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
                case when event_name is null then loaded_day else batch_day end as batch_day,
                min({{ unlinked.convert_date_to_day("occurred_from") }}) as occurred_day
            from {{ steps.partitions }}
            where events_read > 0
            group by 1
        ),

        -- After ends_on, only late rows make a day pending.
        late_arrivals as (
            select experiment_id, max(batch_day) as batch_day
            from
                (
                    select declared.experiment_id, batch_day, end_day, occurred_day
                    from declared
                    cross join source_days
                    union all
                    select declared.experiment_id, arrival_day, end_day, first_assigned_day
                    from declared
                    inner join
                        {{ steps.assignment_days }} as days
                        on declared.experiment_id = days.experiment_id
                    {% if context.identities %}
                        union all
                        select experiment_id, link_day, end_day, end_day
                        from declared
                        cross join {{ steps.link_days }}
                    {% endif %}
                ) as arrivals
            where
                batch_day between end_day + 1 and end_day + {{ grace_days }}
                and occurred_day <= end_day
            group by experiment_id
        ),

        arms as (
            select
                experiment_id,
                count(distinct variant) as arm_count,
                count(*) as population_count,
                min(validation_error) as validation_error
            from {{ context.variants }}
            group by experiment_id
        ),

        progress as (
            select
                declared.experiment_id,
                declared.start_day,
                declared.end_day,
                declared.enrollment_end_day,
                {% for name in fields %} declared.{{ name }}, {% endfor %}
                declared.ends_on,
                declared.enrollment_ends_on,
                declared.clusters,
                declared.subsets,
                arm_count,
                population_count,
                coalesce(
                    declared.validation_error,
                    arms.validation_error,
                    case
                        when arm_count is null
                        then 'The variants input has no row for this experiment. Add its arms.'
                    end
                ) as validation_error,
                stored.experiment_id is not null as is_stored,
                case
                    when stored.experiment_id is not null
                    then
                        {{ unlinked.describe_changes(fields | reject("eq", "segment_by") | list, "stored", "declared") }}
                end as definition_changes,
                coalesce(stored.timezone = declared.timezone, true) as is_same_timezone,
                stored.end_day as stored_end_day,
                stored.enrollment_end_day as stored_enrollment_end_day,
                {{ key_fingerprint }} as key_fingerprint,
                coalesce(
                    {{ key_fingerprint }}
                    in ({{ unlinked.quote_literals(context.key_fingerprints) }}),
                    false
                ) as has_key,
                coalesce(stored.hash_version, 2) as hash_version,
                coalesce(enrolled_through - first_day + 1 - day_count, 0) as lost_days,
                coalesce(first_day, first_arrival_day) as first_day,
                coalesce(enrolled_through, first_arrival_day - 1) as enrolled_through,
                -- A day stays open until a later one has events.
                least(
                    watermark.batch_day, coalesce(late_arrivals.batch_day, declared.end_day)
                ) as last_day,
                coalesce(assigned.assignment_rows, 0) as assignment_rows,
                unreadable_rows,
                undeclared_rows,
                coalesce(rolled_rows, 0) < stored.assignment_rows as has_fewer_assignments,
                coalesce(
                    coalesce(rolled_rows, 0) <> stored.assignment_rows
                    or coalesce(rolled_checksum, 0) <> assignment_checksum
                    or stored.experiment_id is not null
                    and stored.segment_by is distinct from declared.segment_by,
                    false
                ) as has_changed_assignments,
                case
                    when unchanged.experiment_id is not null
                    then coalesce(unchanged.through_day + 1, first_day)
                end as added_from,
                least(
                    case when changed_day <= enrolled_through then changed_day end,
                    case
                        when
                            segments.experiment_id is not null
                            and restatable.from_day <= enrolled_through
                        then greatest(restatable.from_day, first_day)
                    end
                ) as redefined_from
            from declared
            cross join
                (select coalesce(max(batch_day), -1) as batch_day from source_days) as watermark
            left join arms on declared.experiment_id = arms.experiment_id
            left join stored on declared.experiment_id = stored.experiment_id
            left join assigned on declared.experiment_id = assigned.experiment_id
            left join unchanged on declared.experiment_id = unchanged.experiment_id
            left join late_arrivals on declared.experiment_id = late_arrivals.experiment_id
            left join restatable on declared.experiment_id = restatable.experiment_id
            left join phases on declared.experiment_id = phases.experiment_id
            left join
                (
                    select distinct experiment_id
                    from ({{ unlinked.select_segment_names(context.experiments) }}) as named
                    anti join {{ context.store }} as records using (experiment_id, segment_name)
                ) as segments
                on declared.experiment_id = segments.experiment_id
        )

    -- A closed experiment needs neither its key nor its assignments. Without them it is immutable.
    select
        *,
        -- Units are enrolled again from this day, if the source allows.
        least(case when not is_closed then added_from end, redefined_from) as backdated_from,
        is_closed
        and not coalesce(
            has_key and not has_fewer_assignments and definition_changes is null, false
        ) as is_immutable
    from
        (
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
                ) as is_closed
            from progress
        ) as closed
{% endmacro %}
