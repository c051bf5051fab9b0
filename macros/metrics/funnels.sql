{#
    Keeps an outcome event only if distinct other events fill the steps in order, within the window and
    not later than it. Its batch becomes the first one by which all of those events had arrived. Each
    batch in which a unit has a step is tried as an `as_of_day`, taking the earliest event for each step.
#}
{% macro select_funnel_events(context, events, pass, measure) %}
    {% set steps = unlinked.list_funnel_steps(pass) %}
    {% set has_repeats = unlinked.list_event_names(pass) | length < (steps + pass.specs[0].names) | length %}
    {% set columns = "unit_key, entry_day, occurred_at, occurred_day, measure_from, is_outcome"
        ~ (", value_0" if measure.value else "") %}
    with
        funnel_events as (
            select
                *
                {% for number in range(1, steps | length + 1) if has_repeats %}
                    ,
                    nth_value(batch_day, {{ number + 1 }}) over (
                        partition by unit_key, event_name, occurred_at
                        order by batch_day
                        rows between unbounded preceding and unbounded following
                    ) as copy_day_{{ number }}
                {% endfor %}
            from ({{ events }}) as attributed
            where {{ unlinked.is_in_window(measure) }}
        ),

        step_1 as (
            select
                unit_key,
                as_of_day,
                min(min(first_time)) over (partition by unit_key order by as_of_day) as time_1
            from
                (
                    select
                        unit_key,
                        greatest(batch_day, {{ pass.first_day - 1 }}) as as_of_day,
                        case
                            when event_name = {{ unlinked.quote_literal(steps[0]) }}
                            then occurred_at
                        end as first_time
                    from funnel_events
                    where is_outcome and event_name in ({{ unlinked.quote_literals(steps) }})
                ) as step_events
            group by unit_key, as_of_day
        ),

        {% for number in range(2, steps | length + 1) %}
            step_{{ number }} as (
                select reached.*, min(occurred_at) as time_{{ number }}
                from step_{{ number - 1 }} as reached
                inner join funnel_events on reached.unit_key = funnel_events.unit_key
                where
                    event_name = {{ unlinked.quote_literal(steps[number - 1]) }}
                    and batch_day <= as_of_day
                    and {{ unlinked.can_follow_steps(steps[:number - 1], has_repeats) }}
                group by all
            ),
        {% endfor %}

        completed as (
            select
                *,
                lag(as_of_day) over (partition by unit_key order by as_of_day) as previous_as_of_day
                {% for step in steps %}
                    ,
                    lag(time_{{ loop.index }}) over (
                        partition by unit_key order by as_of_day
                    ) as previous_time_{{ loop.index }}
                {% endfor %}
            from step_{{ steps | length }}
        )

    select {{ columns }}, greatest(batch_day, as_of_day) as batch_day, matches_0
    from funnel_events
    inner join completed using (unit_key)
    where
        matches_0
        and {{ unlinked.can_follow_steps(steps, has_repeats) }}
        and not coalesce({{ unlinked.can_follow_steps(steps, has_repeats, "previous_") }}, false)
    -- A pre-period has no funnel. A step whose earlier events are gone counts as incomplete.
    union all
    select {{ columns }}, batch_day, matches_0 and not is_outcome
    from funnel_events
    where
        not is_outcome
        or {{ unlinked.lacks_history(context, pass, pass.specs[0], measure) or "false" }}
{% endmacro %}

{#
    Whether an event is no earlier than the last of `steps`. If n of those have its name and time, a
    further copy must have arrived by the `as_of_day`, which it did on `copy_day_<n>`.
#}
{% macro can_follow_steps(steps, has_repeats, prefix="") -%}
    is_outcome and occurred_at >= {{ prefix }}time_{{ steps | length }}
    {% if has_repeats %}
        and {{ prefix }}as_of_day >= case
            0
            {% for step in steps %}
                + cast(
                    event_name = {{ unlinked.quote_literal(step) }}
                    and occurred_at = {{ prefix }}time_{{ loop.index }} as int
                )
            {% endfor %}
            when 0
            then 0
            {% for step in steps %}
                when {{ loop.index }} then copy_day_{{ loop.index }}
            {% endfor %}
        end
    {% endif %}
{%- endmacro %}
