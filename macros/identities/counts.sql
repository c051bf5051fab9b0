{# What the ledger records of the links, and what that shows. #}
{# The links to units that were enrolled already, by the day on which their measurement started. #}
{% macro select_link_delays(context, group, units) %}
    select
        experiment_index,
        link_day,
        {{ unlinked.convert_micros_to_day(context.utc_offsets, "measure_from") }} as start_day,
        count(*) as link_count
    from {{ units }} as units
    inner join {{ group.links }} as links on units.unit_id = links.unit_id
    where
        link_day >= {{ group.first_day }}
        and link_day > arrival_day
        and not {{ unlinked.is_ignored_link(group, "links", "link_day") }}
    group by 1, 2, 3
{% endmacro %}

{# The ledger's counts of links, as expressions over `batches`. #}
{% macro get_link_counts(plan, group, steps) %}
    {% set is_own = " where experiment_index = batches.experiment_index and " %}
    {{ return({
        "link_rows": unlinked.count_links_through(plan, "batches.batch_day"),
        "late_links": "(select sum(link_count) from " ~ steps.link_delays ~ is_own ~ "link_day = batches.batch_day and start_day < batches.available_from)",
        "ignored_links": "(select count(*) from " ~ group.enrolled_aliases ~ is_own ~ "ignored_day = batches.batch_day)" if group.enrolled_aliases else "0",
    }) }}
{% endmacro %}

{% macro count_links_through(plan, day) %}
    {{ return("(select coalesce(sum(link_count), 0) from " ~ plan.link_days ~ " where link_day <= " ~ day ~ ")") }}
{% endmacro %}

{# The stored batches of open experiments, with `backdated_links`: how many more the input now has through their day. #}
{% macro select_linked_batches(context, plan) %}
    select *, if(is_closed, null, current_rows - coalesce(link_rows, 0)) as backdated_links
    from
        (
            select *, {{ unlinked.count_links_through(plan, "ledger.batch_day") }} as current_rows
            from {{ context.ledger }} as ledger
        ) as counted
    inner join
        (select experiment_id, start_day, is_closed from {{ plan.experiments }}) as experiments
        using (experiment_id)
{% endmacro %}

{# Nothing says whose the deleted events were. So a late link counts as a loss, unless every event has found its unit. #}
{% macro select_link_notices(context, plan) %}
    {% set totals %}(
        select experiment_id, metric,
            coalesce(sum(late_links), 0) + greatest(max(backdated_links), 0) as late_count,
            sum(ignored_links) as ignored_count,
            sum(if(batch_day >= start_day, events_read - events_without_unit, 0)) > sum(events_attributed) as has_unattributed
        from ({{ unlinked.select_linked_batches(context, plan) }}) as batches
        group by experiment_id, metric
    ){% endset %}
    {{ unlinked.select_errors("late_links", totals ~ " where late_count > 0 and has_unattributed",
        "{late_count} links arrived after some of the measured days of their units were deleted, so events of their aliases "
        "may be missing. Raise unlinked_event_retention_days to cover the delay of a login.", "late_count", "metric", is_hold=false) }}
    union all
    {{ unlinked.select_errors("ignored_links", totals ~ " where ignored_count > 0",
        "{ignored_count} links are ignored, since their alias_id is enrolled itself, and keeps its events.",
        "ignored_count", "metric", is_hold=false) }}
{% endmacro %}
