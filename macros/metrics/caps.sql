{# A cap that is a percentile is fixed once, before its metric's first batch, from all arms together. #}
{% macro has_unresolved_cap() -%}
    (
        cap_percentile is not null
        and cap is null
        or unit_total_cap_percentile is not null
        and unit_total_cap is null
    )
{%- endmacro %}

{#
    The limits that can be fixed now, each with experiment_id, metric, name and value. They come from the
    units and events of the metric's first day, or of the launch day if that is later and the first has too few.
#}
{% macro resolve_caps(context, plan) %}
    {% set query %}
        select experiment_id, metric, metric_spec_id, metrics.first_day, greatest(metrics.first_day, metrics.start_day) as launch_day,
            coalesce(unit_id_column, 'unit_id') as unit_id_column,
            {{ unlinked.count_hash_partitions(context, "2 * assignment_rows") }} as partition_count
        from {{ plan.metrics }} as metrics
        inner join {{ plan.experiments }} as experiments using (experiment_id)
        semi join {{ plan.pending_batches }} as batches using (experiment_id, metric)
        where {{ unlinked.has_unresolved_cap() }} and not {{ unlinked.is_held(plan, "metrics", "check_name <> 'cap'") }}
    {% endset %}
    {% set caps = [] %}
    {% for metric in unlinked.fetch_rows(query) %}
        {% set spec, limits = plan.specs[metric.metric_spec_id], {} %}
        {% set names = unlinked.get_cap_fields() | select("in", spec.percentiles) | list %}
        {% for day in [metric.first_day, metric.launch_day] | unique if day <= context.through_day and limits | length < names | length %}
            {% set amounts = unlinked.build_cap_amounts(context, plan, metric, spec, day) %}
            {% for name in names if name not in limits %}
                {% for row in unlinked.fetch_rows(unlinked.select_cap(context, amounts, name, spec.percentiles[name], limits.cap or spec.cap)) %}
                    {% do limits.update({name: row.cap_value}) %}
                {% endfor %}
            {% endfor %}
            {% do unlinked.release_temp_tables([amounts, "unlinked__cap_units"]) %}
        {% endfor %}
        {% for name, value in limits.items() %}
            {% do caps.append(dict(metric, name=name, value=value)) %}
        {% endfor %}
    {% endfor %}
    {{ return(caps) }}
{% endmacro %}

{# Each unit's amounts by period and day, as loaded through `day`. If the units outgrow memory, those of one hash partition. #}
{% macro build_cap_amounts(context, plan, metric, spec, day) %}
    {% set group = dict(metric, partition_index=0, segment_names=[], late_partitions=[], daily_names=[], link_reads=[]) %}
    {% set experiment %}(
        select *, 1 as experiment_index, {{ day }} as enroll_through, 0 as first_new_day
        from {{ plan.experiments }} where experiment_id = {{ unlinked.quote_literal(metric.experiment_id) }}
    ){% endset %}
    {% if context.identities %}
        {% do group.update(links=plan.links, enrolled_aliases=unlinked.build_enrolled_aliases(context, plan.links, experiment)) %}
    {% endif %}
    {% set arms = unlinked.build_step(context, "cap_arms", unlinked.select_arms(context, experiment, plan.phases)) %}
    {% set steps = {"units": unlinked.build_step(context, "cap_units", unlinked.select_units(context, plan, group, arms, 0), "sensitive")} %}
    {% set first_day = unlinked.fetch_rows(unlinked.select_arrival_summary(context, steps.units)) | map(attribute="pre_day") | min | default(day) %}
    {% set pass = {"lead_micros": 0, "is_for_all_experiments": true} %}
    {% set measure = unlinked.list_measures(context, [dict(spec, spec_index=0)])[0] %}
    {% set scan = unlinked.select_distinct_events(context, group, spec.names, [measure], [first_day, 0] | max, day) %}
    {% set query %}
        select unit_key, is_outcome, {{ unlinked.apply_limits("sum(value_0)" if measure.value else "count(*)", [spec.day_limit]) }} as amount
        from ({{ unlinked.select_attributed_events(context, group, steps, pass, [(scan, "matches_0")], unlinked.list_measure_columns([measure])) }}) as events
        group by unit_key, is_outcome, occurred_day
    {% endset %}
    {{ return(unlinked.build_step(context, "cap_amounts", query, "sensitive")) }}
{% endmacro %}

{#
    The percentile `level` of the non-zero amounts, to two significant digits: of units' days for `cap`, and of their
    totals for `unit_total_cap`. There is no row unless min_group_size units lie at or above it.
#}
{% macro select_cap(context, amounts, name, level, day_cap) %}
    with
        amounts as (
            {% if name == "cap" %}select * from {{ amounts }}
            {% else %}
                select
                    unit_key,
                    is_outcome,
                    sum({{ unlinked.apply_limits("amount", [day_cap]) }}) as amount
                from {{ amounts }}
                where not is_outcome
                group by all
            {% endif %}
        ),

        readable as (
            select * from amounts where amount <> 0 and {{ unlinked.is_readable_value("amount") }}
        ),

        percentiles as (
            select
                is_outcome,
                percentile_cont({{ level }}) within group (
                    order by cast(amount as double)
                ) as percentile
            from readable
            group by is_outcome
        )

    select printf('%.1e', percentile) as cap_value
    from percentiles
    inner join readable using (is_outcome)
    where percentile > 0 and amount >= percentile
    group by is_outcome, percentile
    having count(distinct unit_key) >= {{ context.min_group_size }}
    order by is_outcome
    limit 1
{% endmacro %}
