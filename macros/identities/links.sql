{# The optional identities input: an event whose id is alias_id counts for unit_id (docs/tracker.md). #}
{# Each alias's first link, and the links by day. #}
{% macro add_link_steps(context, plan) %}
    {% do unlinked.add_step(context, plan, "links", unlinked.select_links(context), "sensitive") %}
    {% set days = "select link_day, count(*) as link_count from " ~ plan.links ~ " group by link_day" %}
    {% do unlinked.add_step(context, plan, "link_days", days) %}
    {% if unlinked.count_rows(plan.link_days, "link_day is null") %}
        {% do unlinked.raise_error(
            "in " ~ unlinked.get_input_label("identities") ~ ", loaded_at is unreadable: " ~ unlinked.get_time_advice()
        ) %}
    {% endif %}
{% endmacro %}

{% macro select_links(context) %}
    {% set columns = context.identity_columns %}
    select
        alias_id,
        unit_id,
        case
            when {{ unlinked.is_readable_time("loaded_at") }}
            then {{ unlinked.convert_micros_to_day(context.utc_offsets, "loaded_at") }}
        end as link_day
    from
        (
            select
                {{ unlinked.cast_column_text(columns.alias_id) }} as alias_id,
                {{ unlinked.cast_column_text(columns.unit_id) }} as unit_id,
                {{ unlinked.parse_instant(context.utc_offsets, columns.loaded_at) }} as loaded_at
            from {{ context.identities }}
        ) as typed
    where alias_id not in ('', unit_id) and unit_id <> ''
    qualify row_number() over (partition by alias_id order by loaded_at nulls first, unit_id) = 1
{% endmacro %}

{# The aliases that `experiments` enroll themselves, or none. Each keeps its events there, from its `arrival_day`. #}
{% macro build_enrolled_aliases(context, links, experiments) %}
    {% set query %}
        select experiment_index, alias_id, min(arrival_day) as arrival_day, greatest(min(arrival_day), min(link_day)) as ignored_day
        from {{ unlinked.read_exposures(context) }} as exposures
        inner join {{ experiments }} as experiments on trim(experiment_text) = experiment_id
        inner join {{ links }} as links on exposures.unit_id = alias_id
        where {{ unlinked.convert_micros_to_day(context.utc_offsets, "assigned_at") }} <= least(end_day, enrollment_end_day)
        group by experiment_index, alias_id
    {% endset %}
    {% set aliases = unlinked.build_step(context, "enrolled_aliases", query, "sensitive") %}
    {{ return(aliases if unlinked.count_rows(aliases) else none) }}
{% endmacro %}

{# Gives `group` its links, and for each day that has links to earlier events, the first of those. #}
{% macro add_group_links(context, plan, group, steps) %}
    {% set names, first_day = unlinked.list_event_names(group), [group.first_read_day, 0] | max %}
    {% set query %}
        select
            link_day as batch_day,
            min(source_day) as linked_from_day,
            {{ unlinked.convert_micros_to_day(context.utc_offsets, "min(occurred_at)") }} as linked_day
        from ({{ unlinked.select_source_scan(context, group, names, [], first_day, group.last_day - 1) }}) as events
        inner join {{ plan.links }} as links on events.unit_id = alias_id
        where link_day between {{ group.first_day }} and {{ group.last_day }} and source_day < link_day
        group by link_day
    {% endset %}
    {% do unlinked.add_step(context, steps, "link_reads", query) %}
    {% do group.update(
        links=plan.links,
        link_reads=unlinked.fetch_rows("select * from " ~ steps.link_reads),
        enrolled_aliases=unlinked.build_enrolled_aliases(context, plan.links, steps.experiments),
    ) %}
{% endmacro %}

{# `select_source_scan` with each alias's events under its unit, in the later of their own batch and the link's. #}
{% macro select_linked_scan(context, group, names, measures, first_day, last_day, condition) %}
    {% set columns = (unlinked.list_measure_columns(measures) + ["event_id", "occurred_at", "loaded_at"]) | join(", ") %}
    {% set own_days = unlinked.select_source_scan(context, group, names, measures, first_day, last_day, condition) %}
    {% set linked_from_day = group.link_reads | selectattr("batch_day", "le", last_day)
        | selectattr("batch_day", "ge", first_day) | map(attribute="linked_from_day") | min | default(first_day) %}
    select
        coalesce(links.unit_id, events.unit_id) as unit_id,
        alias_id,
        greatest(source_day, link_day) as source_day,
        {{ columns }}
    from ({{ own_days }}) as events
    left join {{ group.links }} as links on events.unit_id = alias_id
    where coalesce(link_day <= {{ last_day }}, true)
    {% if linked_from_day < first_day %}
        union all
        select links.unit_id, alias_id, link_day, {{ columns }}
        from
            (
                {{ unlinked.select_source_scan(context, group, names, measures, linked_from_day, first_day - 1, condition) }}
            ) as events
        inner join {{ group.links }} as links on events.unit_id = alias_id
        where link_day between {{ first_day }} and {{ last_day }}
    {% endif %}
    {% if group.enrolled_aliases %}
        union all
        select unit_id, null, source_day, {{ columns }}
        from ({{ own_days }}) as events
        where unit_id in (select alias_id from {{ group.enrolled_aliases }})
    {% endif %}
{% endmacro %}

{# Whether the alias of a row of `rows` is enrolled in the experiment of `units` by `day`. #}
{% macro is_ignored_link(group, rows, day) %}
    {{ return(
        "exists (select 1 from " ~ group.enrolled_aliases ~ " as enrolled where enrolled.experiment_index = units.experiment_index"
        ~ " and enrolled.alias_id = " ~ rows ~ ".alias_id and enrolled.arrival_day <= " ~ day ~ ")" if group.enrolled_aliases else "false"
    ) }}
{% endmacro %}
