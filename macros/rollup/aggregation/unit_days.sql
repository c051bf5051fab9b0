{#
    The sums of a unit's events of one day, by column name. Each counts events, or adds up their `value`.
    `matches` is its condition on the event alone, and `applies` that on the event's time and unit.
#}
{% macro define_event_sums(context, pass, measures) %}
    {% set sums = {} %}
    {% for measure in measures %}
        {% set index, value = measure.index, "value_" ~ measure.index %}
        {% set counted = {"matches": "matches_" ~ index, "applies": unlinked.is_in_window(measure)} %}
        {% do sums.update({"count_" ~ index: counted}) %}
        {% if measure.value %}
            {% set deviation = "(" ~ value ~ " - pivot_" ~ index ~ ")" %}
            {% do sums.update({"sum_" ~ index: dict(counted, value=value), "squares_" ~ index: dict(counted, value=deviation ~ " * " ~ deviation)}) %}
        {% endif %}
        {% if measure.counts_negatives %}
            {% do sums.update({"negative_" ~ index: dict(counted, matches=counted.matches ~ " and " ~ value ~ " < 0")}) %}
        {% endif %}
        {% for spec in pass.specs if spec.spec_index in measure.spec_indexes %}
            {% set lacks_history = unlinked.lacks_history(context, pass, spec, measure) %}
            {% if lacks_history %}
                {% do sums.update({"incomplete_" ~ spec.spec_index: {"matches": "true" if spec.prior_funnel_steps else counted.matches, "applies": lacks_history}}) %}
            {% endif %}
        {% endfor %}
    {% endfor %}
    {{ return(sums) }}
{% endmacro %}

{% macro aggregate_events(event_sum, condition) %}
    {{ return(
        "sum(case when " ~ condition ~ " then " ~ event_sum.value ~ " else 0 end)" if event_sum.value else "count(case when " ~ condition ~ " then 1 end)"
    ) }}
{% endmacro %}

{# Whether a unit entered before the pass's days, and no period or window of it starts or ends within them. #}
{% macro is_stable_unit(context, pass, measures) %}
    {% set first_micros = unlinked.get_day_start_micros(context.utc_offsets, pass.first_day) + 1 %}
    {% set last_micros = unlinked.get_day_start_micros(context.utc_offsets, pass.last_day + 1) - 1 %}
    {% set offsets = [pass.lead_micros] + measures | map(attribute="window_start") | list + measures | map(attribute="window_end") | select | list %}
    {% set bounds = ["pre_from", "pre_to"] %}
    {% for offset in offsets | unique %}
        {% do bounds.append("measure_from + (" ~ offset ~ ")") %}
    {% endfor %}
    {% set is_outside = " not between " ~ first_micros ~ " and " ~ last_micros %}
    {{ return("(" ~ unlinked.get_pass_entry_day(context, pass) ~ " < " ~ pass.first_day ~ " and " ~ bounds | join(is_outside ~ " and ") ~ is_outside ~ ")") }}
{% endmacro %}

{# A scan's events that occurred on the day of their batch, summed by id and day, and dated at that day's start. #}
{% macro select_shared_sums(context, scan, ids, sums, pivots) %}
    select
        unit_id,
        source_day,
        {{ unlinked.convert_day_to_micros(context.utc_offsets, "source_day") }} as occurred_at
        {% for name, event_sum in sums.items() %}
            , {{ unlinked.aggregate_events(event_sum, event_sum.matches) }} as {{ name }}
        {% endfor %}
    from ({{ scan }}) as events
    cross join {{ pivots }} as pivots
    where
        {{ unlinked.convert_micros_to_day(context.utc_offsets, "occurred_at") }} = source_day
        and unit_id in (select unit_id from {{ ids }})
    group by unit_id, source_day
{% endmacro %}

{#
    `sums` by unit, batch, period and day. With `pass.shares_sums`, an id's events of one day are summed once
    for all the experiments in which it is stable. Only its other events are joined to each experiment.
#}
{% macro select_unit_days(context, group, steps, pass, measures, sums, pivots) %}
    {% set scans = unlinked.list_pass_scans(context, group, pass, measures) %}
    {% set own_days, has_entered = scans[0] %}
    {% if pass.shares_sums %}
        {% set is_stable = unlinked.is_stable_unit(context, pass, measures) %}
        {% set shared_scan = (unlinked.select_shared_sums(context, own_days, steps.digests, sums, pivots), is_stable) %}
        {% set is_late = unlinked.convert_micros_to_day(context.utc_offsets, "occurred_at") ~ " <> source_day" %}
        {% set late_scans = [(own_days, is_stable ~ " and " ~ is_late)] if pass.has_late_rows or group.daily_names else [] %}
        {% set scans = [(own_days, has_entered ~ " and not " ~ is_stable)] + late_scans + scans[1:] %}
    {% endif %}
    {% set is_one_batch = pass.first_day == pass.last_day and pass.lookback == "none" %}
    {# Day and period share one narrow key, because this is the costliest step. #}
    {% set key %}
        unit_key, {% if not is_one_batch %} greatest(batch_day, {{ pass.first_day - 1 }}) as batch_day, {% endif %}
        occurred_day * 4 + case when is_outcome then 0 when batch_day = entry_day then 1 else 2 end as day_and_period
    {% endset %}
    select
        *,
        {% if is_one_batch %} {{ pass.first_day }} as batch_day, {% endif %}
        cast({{ unlinked.mask_low_bits("day_and_period", 4) }} as tinyint) as period,
        {{ unlinked.shift_right("day_and_period", 2) }} as occurred_day
    from
        (
            select
                {{ key }}
                {% for name, event_sum in sums.items() %}
                    ,
                    {{ unlinked.aggregate_events(event_sum, event_sum.matches ~ " and " ~ event_sum.applies) }}
                    as {{ name }}
                {% endfor %}
            from
                (
                    {{ unlinked.select_pass_events(context, group, steps, pass, measures, scans) }}
                ) as events
            cross join {{ pivots }} as pivots
            group by all
            {% if pass.shares_sums %}
                union all
                select
                    {{ key }}
                    {% for name, event_sum in sums.items() %}
                        , case when {{ event_sum.applies }} then {{ name }} else 0 end
                    {% endfor %}
                from
                    (
                        {{ unlinked.select_attributed_events(context, group, steps, pass, [shared_scan], sums) }}
                    ) as shared
            {% endif %}
        ) as packed_days
{% endmacro %}
