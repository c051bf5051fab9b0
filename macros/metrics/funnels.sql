{#
    Keeps `matches_0` on an outcome event only if distinct other events fill the steps in order, within the
    window and not later than it. Its batch becomes the first one by which all of those events had arrived.

    Each of a unit's batches is tried in turn, taking the earliest event for each step. Events that share a
    name and a time are told apart by counting them.
#}
{% macro select_funnel_events(events, pass, measure) %}
    {% set steps = unlinked.list_funnel_steps(pass) %}
    {% set has_repeats = (steps + pass.specs[0].names) | unique(case_sensitive=true) | list | length < steps | length + pass.specs[0].names | length %}
    {% set columns = "unit_key, entry_day, event_name, occurred_at, occurred_day, measure_from, is_outcome" ~ (", value_0" if measure.value else "") %}
    {% set unit_batch = "partition by unit_key, as_of_day" %}
    with
        funnel_events as (
            select * from ({{ events }}) as attributed where {{ unlinked.is_in_window(measure) }}
        ),

        step_0 as (
            select
                numbered.*,
                as_of_day,
                cast({{ -(2 ** 62) }} as bigint) as time_0,
                {{ "count(*) over (" ~ unit_batch ~ ", event_name, occurred_at)" if has_repeats else 1 }}
                as copy_count
            from
                (
                    select
                        *,
                        row_number() over (partition by unit_key order by occurred_at) as event_rank
                    from funnel_events
                    where is_outcome
                ) as numbered
            inner join
                (
                    select distinct
                        unit_key as batch_unit_key,
                        greatest(batch_day, {{ pass.first_day - 1 }}) as as_of_day
                    from funnel_events
                    where is_outcome
                ) as batches
                on unit_key = batch_unit_key
                and batch_day <= as_of_day
        ),

        {% for step in steps %}
            step_{{ loop.index }} as (
                select
                    *,
                    min(
                        case
                            when
                                event_name = {{ unlinked.quote_literal(step) }}
                                and {{ unlinked.can_follow_steps(steps[:loop.index0]) }}
                            then occurred_at
                        end
                    ) over ({{ unit_batch }}) as time_{{ loop.index }}
                from step_{{ loop.index0 }}
            ),
        {% endfor %}

        completed as (
            select
                {{ columns }},
                min(batch_day) as own_batch_day,
                min(
                    case
                        when matches_0 and {{ unlinked.can_follow_steps(steps) }} then as_of_day
                    end
                ) as completed_day
            from step_{{ steps | length }}
            group by event_rank, {{ columns }}
        )

    select
        {{ columns }},
        coalesce(completed_day, own_batch_day) as batch_day,
        completed_day is not null as matches_0
    from completed
    union all
    select {{ columns }}, batch_day, matches_0
    from funnel_events
    where not is_outcome
{% endmacro %}

{# Whether an event is no earlier than the last of `steps`, and is not needed to fill one of them. #}
{% macro can_follow_steps(steps) -%}
    occurred_at >= time_{{ steps | length }} and copy_count > 0
    {%- for step in steps %}
        + cast(
            event_name = {{ unlinked.quote_literal(step) }}
            and occurred_at = time_{{ loop.index }} as int
        )
    {% endfor %}
{%- endmacro %}
