{# A measure is the events that a spec reads and their value. Specs with equal measures share their sums. #}
{% macro list_measures(context, specs) %}
    {% set measures = {} %}
    {% for spec in specs %}
        {% set column = context.event_columns.get(spec.value_column or "value") %}
        {% set predicates = [unlinked.cast_column_text(context.event_columns.event_name) ~ " in (" ~ unlinked.quote_literals(spec.names) ~ ")"] %}
        {% if spec.filter_sql %} {% do predicates.append("(" ~ spec.filter_sql ~ ")") %} {% endif %}
        {% if spec.predicate == "value" %}
            {% do predicates.append((unlinked.trim_to_null(column) if column.type in ["varchar", "string"] else column.sql) ~ " is not null") %}
        {% endif %}
        {% set key = (predicates | join(" and "), spec.value_column, spec.window_start_micros or 0, spec.window_end_micros) %}
        {% set measure = measures.setdefault(key, {
            "index": measures | length, "predicate": key[0], "window_start": key[2], "window_end": key[3], "spec_indexes": [],
        }) %}
        {% do measure.spec_indexes.append(spec.spec_index) %}
        {% if spec.aggregate != "count" %}
            {% do measure.update({"value": unlinked.parse_event_value(column)}) %}
        {% endif %}
        {% if spec.aggregate == "sum" and spec.cap %}
            {% do measure.update({"counts_negatives": true}) %}
        {% endif %}
    {% endfor %}
    {{ return(measures.values() | list) }}
{% endmacro %}

{% macro list_funnel_steps(pass) %}
    {{ return(pass.specs[0].prior_funnel_steps.split("|") if pass.specs[0].prior_funnel_steps else []) }}
{% endmacro %}

{# The event names that a pass or a group reads. #}
{% macro list_event_names(pass) %}
    {% set steps = (pass.specs | map(attribute="prior_funnel_steps") | select | join("|")).split("|") | select | list %}
    {{ return((pass.specs | sum(attribute="names", start=[]) + steps) | unique(case_sensitive=true) | list) }}
{% endmacro %}

{# A scan of the events of the group's hash partition whose batch is from `first_day` to `last_day`. #}
{% macro select_event_scan(context, group, names, measures, first_day, last_day, condition="true") %}
    {% set select_scan = unlinked.select_linked_scan if group.links else unlinked.select_source_scan %}
    select *
    from
        (
            {{ select_scan(context, group, names, measures, first_day, last_day, condition) }}
        ) as scanned
    where {{ unlinked.is_in_partition("unit_id", group, group.partition_index) }}
{% endmacro %}

{#
    The events whose partition's batch is from `first_day` to `last_day`. A partition's batch
    is its loaded day, unless it is one of `group.late_partitions`. An unreadable value becomes NaN.
#}
{% macro select_source_scan(context, group, names, measures, first_day, last_day, condition="true") %}
    {% set columns, offsets = context.event_columns, context.utc_offsets %}
    {% set unit_id = unlinked.cast_unit_id(columns[group.unit_id_column], context.assignment_columns.unit_id) %}
    {% set late = group.late_partitions | selectattr("event_name", "in", names) | list %}
    {% set ranges = [unlinked.is_within_days(offsets, columns.loaded_at, first_day, last_day)] %}
    {% for day in late | selectattr("loaded_day", "lt", first_day) | selectattr("batch_day", "ge", first_day) | map(attribute="loaded_day") | unique %}
        {% do ranges.append(unlinked.is_within_days(offsets, columns.loaded_at, day, day)) %}
    {% endfor %}
    {% set loaded_day = unlinked.convert_micros_to_day(offsets, "loaded_at") %}
    select *
    from
        (
            select
                *,
                {{ unlinked.place_daily_totals(offsets, "occurred_micros", "event_name", group.daily_names) }}
                as occurred_at,
                {% if late %}
                    case
                        {% for partition in late %}
                            when
                                {{ loaded_day }} = {{ partition.loaded_day }}
                                and event_name = {{ unlinked.quote_literal(partition.event_name) }}
                            then {{ partition.batch_day }}
                        {% endfor %}
                        else {{ loaded_day }}
                    end
                {% else %} {{ first_day if first_day == last_day else loaded_day }}
                {% endif %} as source_day
            from
                (
                    {% for range in ranges %}
                        select
                            {{ unit_id }} as unit_id,
                            {{ unlinked.cast_column_text(columns.event_name) }} as event_name,
                            {{ unlinked.trim_to_null(columns.event_id) }} as event_id,
                            {{ unlinked.parse_occurred_at(offsets, columns.occurred_at) }}
                            as occurred_micros,
                            {{ unlinked.parse_instant(offsets, columns.loaded_at) }} as loaded_at
                            {% for measure in measures %}
                                ,
                                coalesce(
                                    {{ measure.predicate }}, false
                                ) as matches_{{ measure.index }}
                                {% if measure.value %}
                                    ,
                                    case
                                        when {{ unlinked.is_readable_value(measure.value) }}
                                        then {{ measure.value }}
                                        else cast('NaN' as double)
                                    end as value_{{ measure.index }}
                                {% endif %}
                            {% endfor %}
                        from {{ context.events }}
                        where
                            {{ range }}
                            and {{ condition }}
                            and {{ unlinked.cast_column_text(columns.event_name) }}
                            in ({{ unlinked.quote_literals(names) }})

                            {{ "union all" if not loop.last }}
                    {% endfor %}
                ) as typed
        ) as batched
    {% if late %} where source_day between {{ first_day }} and {{ last_day }} {% endif %}
{% endmacro %}

{# A scan without its repeats of an event_id, within the scan and in the days that the policy keeps before it. #}
{% macro select_distinct_events(context, group, names, measures, first_day, last_day, condition="true") %}
    {% set scan = unlinked.select_event_scan(context, group, names, measures, first_day, last_day, condition) %}
    {% if context.event_columns.event_id.type == "absent" %} {{ return(scan) }} {% endif %}
    {% set key = "unit_id, event_name, event_id" %}
    {% set kept_days = ([unlinked.get_limits().grace_days] + unlinked.get_retention_policy().values() | list) | max %}
    select *
    from
        (
            select
                *,
                row_number() over (
                    partition by {{ key }} order by source_day, loaded_at, occurred_at
                ) as copy_rank
            from ({{ scan }}) as scanned
        ) as ranked
    {% if first_day > 0 %}
            {% set restricted = unlinked.restrict_to_matches(context, group, names, "true", "event_id", first_day, last_day) %}
            {% set earlier = unlinked.select_event_scan(restricted, group, names, [], [first_day - kept_days, 0] | max, first_day - 1) %}
        anti join ({{ earlier }}) as earlier using ({{ key }})
    {% endif %}
    where event_id is null or copy_rank = 1
{% endmacro %}

{#
    For each summed measure, a value near its events' and no further from zero. Squares are taken about it,
    so that a variance keeps its precision when the values are large and close together.
#}
{% macro select_pivots(context, group, pass, measures) %}
    select
        1 as pivot_row
        {% for measure in measures if measure.value %}
            {% set names = pass.specs | selectattr("spec_index", "in", measure.spec_indexes) | map(attribute="names") | first %}
            {% set scan = unlinked.select_event_scan(context, group, names, [measure], pass.first_day, pass.last_day) %}
            {% set value = "value_" ~ measure.index %},
            (
                select coalesce(greatest(min({{ value }}), 0) + least(max({{ value }}), 0), 0)
                from
                    (
                        select *
                        from ({{ scan }}) as scanned
                        where
                            matches_{{ measure.index }} and {{ unlinked.is_readable_value(value) }}
                        limit 100
                    ) as sampled
            ) as pivot_{{ measure.index }}
        {% endfor %}
{% endmacro %}
