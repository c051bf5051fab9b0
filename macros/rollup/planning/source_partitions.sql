{#
    A partition is the rows of one loaded day and event name that one batch counts. This compares the stored
    partitions with the source, and gives each as it is now. `is_changed` marks those to store.

    A partition that has grown, or whose content has changed, keeps its batch, which is then restated. Rows that appear where a partition
    was deleted form a new one, which joins the next batch.
#}
{% macro select_source_partitions(context, steps, bounds, request) %}
    {% set counts = ["events_without_unit", "unreadable_rows", "first_minute", "last_minute", "occurred_from", "checksum"] %}
    {% set details = ["has_event_ids", "repeated_rows", "is_at_midnight", "occurred_days", "occurred_counts"] + unlinked.get_profile_columns() %}
    {% set carried = counts + details + ["checksum_version", "gap_rows", "is_partial_load"] %}
    {% set next_batch_day, write_id = bounds.high_watermark + 1, "cast(" ~ steps.write_id ~ " as bigint)" %}
    with
        -- Each counted day has a row for every known name, so that a name that is declared later
        -- shows by having none.
        counted_names as (
            select distinct loaded_day, names.*
            from {{ steps.source_counts }}
            cross join
                (
                    select *
                    from {{ steps.known_names }}
                    union all
                    select null, false
                ) as names
            where loaded_day is not null
        ),

        observed as (
            select
                names.*,
                counts.* except (loaded_day, event_name, events_read),
                coalesce(events_read, 0) as events_read,
                {{ steps.content.checksum_version }} as checksum_version,
                sum(events_read) over day as source_rows,
                if(
                    names.event_name is null, sum(if(is_new_name, events_read, 0)) over day, 0
                ) as renamed_rows
            from counted_names as names
            left join
                {{ steps.source_counts }} as counts
                on {{ unlinked.match_partitions("names", "counts") }}
            window day as (partition by names.loaded_day)
        ),

        compared as (
            select
                stored.*,
                is_purged
                or is_live
                and case
                    when stored.loaded_day >= {{ bounds.count_from }}
                    then
                        coalesce(observed.events_read + renamed_rows, 0) = 0
                        or coalesce(
                            observed.first_minute > stored.last_minute
                            and observed.events_read <> stored.events_read,
                            false
                        )
                    else
                        {{ "stored.loaded_day in (select loaded_day from " ~ steps.day_counts ~ " where row_count = 0)" if steps.day_counts else "false" }}
                end as is_newly_deleted
            from {{ steps.stored_partitions }} as stored
            left join observed on {{ unlinked.match_partitions("stored", "observed") }}
        ),

        -- Rows that were added beside erased ones show in their hours.
        grown as (
            select distinct loaded_day, event_name
            from
                (
                    select *, 1 as direction
                    from {{ unlinked.read_hourly_arrivals("observed") }}
                    union all
                    select *, -1
                    from {{ unlinked.read_hourly_arrivals("compared where is_live") }}
                ) as versions
            group by loaded_day, event_name, occurred_hour
            having sum(direction * row_count) > 0
        ),

        rolled as (
            select names.event_name, max(batch_day) as through_day
            from {{ context.ledger }} as ledger
            inner join {{ steps.metric_event_names }} as names using (experiment_id, metric)
            group by names.event_name
        ),

        -- A day that no metric has rolled can be repaired, as long as its first rows are still
        -- there, or were those of an earlier day.
        matched as (
            select
                observed.*,
                latest.batch_day as stored_batch_day,
                latest.events_read as stored_events,
                latest.lost_rows,
                latest.grown_write_id,
                latest.lost_write_id,
                latest.last_minute as stored_last_minute,
                latest.gap_rows,
                latest.is_partial_load,
                coalesce(
                    observed.events_read = latest.events_read
                    and observed.checksum_version = latest.checksum_version
                    and observed.checksum <> latest.checksum
                    or grown.event_name is not null
                    and latest.arrival_hours is not null
                    or observed.events_read - observed.events_without_unit
                    > latest.events_read - latest.events_without_unit,
                    false
                ) as is_rewritten,
                coalesce(latest.is_live and not latest.is_newly_deleted, false) as is_continued,
                greatest(
                    latest.events_read - observed.events_read - renamed_rows, 0
                ) as missing_rows,
                observed.events_read is distinct from latest.events_read
                {% for name in counts + ["checksum_version"] %}
                    or observed.{{ name }} is distinct from latest.{{ name }}
                {% endfor %} as is_different,
                observed.loaded_day > coalesce(rolled.through_day, -1) as is_unrolled,
                coalesce(
                    observed.loaded_day > coalesce(rolled.through_day, -1)
                    and observed.event_name is not null
                    and observed.events_read < latest.events_read
                    and (
                        observed.first_minute = latest.first_minute
                        or observed.occurred_from > latest.occurred_from
                    )
                    {% if request and request.accepts_loss %}
                        or observed.loaded_day = {{ request.day }}
                    {% endif %},
                    false
                ) as is_accepted
            from observed
            left join grown on {{ unlinked.match_partitions("observed", "grown") }}
            left join rolled on observed.event_name = rolled.event_name
            left join
                compared as latest
                on {{ unlinked.match_partitions("observed", "latest") }}
                and is_latest
        ),

        -- A few missing rows are erasures. More are a loss, and one that isn't a deletion of the
        -- oldest rows may hide new rows.
        classified as (
            select
                *,
                is_continued
                and missing_rows > 0
                and lost_rows + missing_rows > greatest(
                    {{ context.min_group_size }}, (stored_events + lost_rows) / 10
                ) as is_lossy
            from matched
            where events_read > 0 or is_continued or stored_events is null
        ),

        partitions as (
            select
                2 as priority,
                loaded_day,
                event_name,
                case
                    when is_continued
                    then stored_batch_day
                    when
                        events_read = 0
                        or stored_events = 0
                        and is_unrolled
                        and event_name is not null
                    then loaded_day
                    when stored_events > 0
                    then greatest({{ next_batch_day }}, stored_batch_day + 1)
                    when is_new_name or not has_losses or loaded_day < {{ bounds.first_batch_day }}
                    then loaded_day
                    else greatest({{ next_batch_day }}, loaded_day)
                end as batch_day,
                events_read,
                source_rows,
                {{ carried | join(", ") }},
                if(is_continued and not is_accepted, lost_rows + missing_rows, 0) as lost_rows,
                false as is_deleted,
                case
                    when not is_continued
                    then case when events_read > 0 then {{ write_id }} end
                    when
                        events_read > stored_events
                        or is_rewritten
                        or is_accepted
                        and missing_rows > 0
                        or is_lossy
                        and (last_minute <> stored_last_minute or first_minute = 0)
                    then {{ write_id }}
                    else grown_write_id
                end as grown_write_id,
                case
                    when not is_continued or is_accepted
                    then null
                    when is_lossy
                    then {{ write_id }}
                    else lost_write_id
                end as lost_write_id,
                is_different or is_rewritten or not is_continued or is_accepted as is_changed
            from classified
            cross join
                (
                    select count(*) > 0 as has_losses
                    from compared
                    where is_newly_deleted or lost_write_id is not null
                ) as losses
            union all
            select
                3,
                loaded_day,
                event_name,
                batch_day,
                events_read,
                source_rows,
                {{ carried | join(", ") }},
                coalesce(lost_rows, 0),
                is_newly_deleted or is_deleted,
                grown_write_id,
                case when is_newly_deleted then {{ write_id }} else lost_write_id end,
                is_newly_deleted
            from compared
        ),

        -- A new name's history starts after the undeclared names' last loss, unless it has
        -- earlier rows.
        history_starts as (
            select names.event_name, max(lost.loaded_day) as loaded_day
            from {{ steps.known_names }} as names
            cross join partitions as lost
            anti join
                observed
                on names.event_name = observed.event_name
                and observed.events_read > 0
                and observed.loaded_day <= lost.loaded_day
            where is_new_name and lost.event_name is null and lost_write_id is not null
            group by names.event_name
        ),

        versions as (
            select *
            from partitions
            union all
            select
                1,
                loaded_day,
                event_name,
                loaded_day,
                0,
                0,
                {{ "null, " * carried | length }} 0,
                true,
                null,
                {{ write_id }},
                true
            from history_starts
        )

    select *
    from versions
    qualify row_number() over (partition by loaded_day, event_name, batch_day order by priority) = 1
{% endmacro %}

{# The partitions to store. A time zone that was changed by mistake stores none. #}
{% macro select_source_records(context, plan) %}
    {% set values = {
        "batch_date": unlinked.convert_day_to_date("batch_day"),
        "loaded_date": unlinked.convert_day_to_date("loaded_day"),
        "timezone": unlinked.quote_literal(context.timezone),
        "checksum": "case when not is_deleted then checksum end",
    } %}
    select {{ unlinked.select_records("source", values, unlinked.get_record_schemas().source) }}
    from {{ plan.partitions }}
    where
        is_changed
        and not exists (
            select 1 from {{ plan.experiments }} where not is_closed and not is_same_timezone
        )
{% endmacro %}

{% macro store_partitions(context, plan) %}
    {% if not plan.keeps_partitions and unlinked.count_rows(plan.partitions, "is_changed") %}
        {% do unlinked.append_records(context.store, unlinked.select_source_records(context, plan), plan.write_id) %}
    {% endif %}
{% endmacro %}
