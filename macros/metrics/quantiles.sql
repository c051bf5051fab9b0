{#
    A quantile is read from a histogram whose buckets are 1% wide. Bucket numbers sort as their values do:
    0 holds zero, and the others are offset so that magnitudes from 1e-100 keep their sign.
#}
{% macro get_bucket_offset() %} {{ return(24000) }} {% endmacro %}

{% macro convert_value_to_bucket(value) -%}
    case
        when {{ unlinked.is_readable_value(value) }}
        then
            cast(
                sign({{ value }}) * (
                    floor(ln(greatest(abs({{ value }}), 1e-100)) / ln(1.01e0) + 1e-9)
                    + {{ unlinked.get_bucket_offset() }}
                ) as int
            )
    end
{%- endmacro %}

{# The lower edge of a positive bucket. #}
{% macro get_bucket_edge(bucket) -%}
    power(1.01e0, {{ bucket }} - {{ unlinked.get_bucket_offset() }})
{%- endmacro %}

{# A pass's outcome events by cluster and bucket. Each unit spreads a `unit_share` of 1 over its buckets. #}
{% macro select_bucket_counts(context, pass, measure, events, unit_buckets) %}
    {% set lacks_history = unlinked.lacks_history(context, pass, pass.specs[0], measure) or "false" %}
    with
        unit_counts as (
            select
                unit_key,
                batch_day,
                if(matches_0, {{ unlinked.convert_value_to_bucket("value_0") }}, 0) as bucket,
                count(case when matches_0 then 1 end) as events,
                sum(if(matches_0, value_0, 0)) as value_total,
                sum(if(matches_0, value_0 * value_0, 0)) as value_squares,
                count(case when matches_0 and occurred_day < batch_day then 1 end) as late,
                max(cast({{ lacks_history }} as int)) as incomplete
            from ({{ events }}) as events
            where
                is_outcome
                and {{ unlinked.is_in_window(measure) }}
                and batch_day >= {{ pass.first_day }}
            group by all
        ),

        shares as (
            select *, count(*) over unit as bucket_count, sum(events) over unit as unit_events
            from unit_counts
            where events > 0 or incomplete > 0
            window unit as (partition by unit_key, batch_day)
        )

    select
        population,
        {{ pass.specs[0].spec_index }} as spec_index,
        batch_day,
        cluster,
        bucket,
        {% for name in ["events", "late", "incomplete"] %}
            cast(sum({{ name }}) as bigint) as {{ name }},
        {% endfor %}
        count(*) as unit_count,
        sum(1e0 / bucket_count) as unit_share,
        sum(1e0 * unit_events * unit_events / bucket_count) as unit_squares,
        sum(value_total) as value_total,
        sum(value_squares) as value_squares,
        cast(max(unit_events) as bigint) as max_events
    from shares
    inner join {{ unit_buckets }} using (unit_key)
    group by population, batch_day, cluster, bucket
{% endmacro %}

{#
    A quantile's cells, for its variance: a cluster's events at or below the whole arm's quantile of the batch,
    less the share of them that the arm has there. An unreadable value, which has no bucket, makes them NaN.
#}
{% macro select_quantile_cells(steps) %}
    {% set key = "arm_index, spec_index, batch_day" %}
    with
        counts as (
            select counts.*, arm_index, segmentation
            from {{ steps.bucket_counts }} as counts
            inner join {{ steps.populations }} using (population)
        ),

        cumulative as (
            select
                {{ key }},
                bucket,
                sum(sum(events)) over (partition by {{ key }} order by bucket)
                / (1e0 * sum(sum(events)) over (partition by {{ key }})) as share
            from counts
            where events > 0 and segmentation = 0
            group by {{ key }}, bucket
        ),

        quantiles as (
            select {{ key }}, min(bucket) as quantile_bucket, min(share) as share
            from cumulative
            inner join {{ steps.batches }} as batches using (spec_index, batch_day)
            where share >= quantile_level - 1e-12
            group by {{ key }}
        )

        {% set values = {
        "total": "coalesce(sum(events * (cast(bucket <= quantile_bucket as int) - share)), 0)", "events": "sum(events)",
        "contributors": "round(sum(unit_share))", "absolute_total": "sum(events)", "unit_squares": "sum(unit_squares)",
        "event_deviations": "case when count(bucket) < count(*) then cast('NaN' as double) else 0 end",
        "late": "sum(late)", "incomplete": "sum(incomplete)", "max_events": "max(max_events)",
    } %}
    select
        population,
        spec_index,
        batch_day,
        cast(0 as tinyint) as period,
        cluster
        {% for name, type in unlinked.get_cell_sums().items() %}
            , cast({{ values.get(name, 0) }} as {{ type }}) as {{ name }}
        {% endfor %}
    from counts
    left join quantiles using ({{ key }})
    group by population, spec_index, batch_day, cluster
{% endmacro %}
