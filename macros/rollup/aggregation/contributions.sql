{# `value` within limits, each of which may be none. #}
{% macro apply_limits(value, upper_limits, lower_limit=none) %}
    {% set limits = [] %}
    {% for limit in upper_limits if limit %}
        {% do limits.append("cast('" ~ limit ~ "' as double)") %}
    {% endfor %}
    {% set capped = "least(" ~ value ~ ", " ~ limits | join(", ") ~ ")" if limits else value %}
    {{ return(capped if lower_limit is none else "greatest(" ~ capped ~ ", cast('" ~ lower_limit ~ "' as double))") }}
{% endmacro %}

{# What a row adds to a limited running total: f(rows through this batch) - f(rows through the previous one). #}
{% macro compute_increment(value, partition, upper_limits, lower_limit=none) %}
    {% set earlier = "coalesce(sum(" ~ value ~ ") over (partition by " ~ partition
        ~ " order by batch_day, period rows between unbounded preceding and 1 preceding), 0)" %}
    {{ return(
        unlinked.apply_limits(earlier ~ " + " ~ value, upper_limits, lower_limit) ~ " - " ~ unlinked.apply_limits(earlier, upper_limits, lower_limit)
    ) }}
{% endmacro %}

{#
    What each unit adds to each spec, by batch and period. Returns the query and, per spec, the expressions over
    it for `total`, `day_squares`, `events` and the rest. Equal expressions are aggregated only once.
#}
{% macro define_contributions(pass, measures, sums, unit_days) %}
    {% set day_totals, increments, outputs = {}, {}, [] %}
    {% for measure in measures %}
        {% set index = measure.index %}
        {% for spec in pass.specs if spec.spec_index in measure.spec_indexes %}
            {% set is_sum, suffix = spec.aggregate == "sum", "_" ~ spec.spec_index %}
            {% set raw = "sum_" ~ index if is_sum else "cast(count_" ~ index ~ " as double)" %}
            {% set day_limits, unit_limits = [spec.day_limit, spec.cap] | select | list, [spec.unit_limit, spec.unit_total_cap] | select | list %}
            {% set day_total = unlinked.compute_increment(raw, "unit_key, period = 0, occurred_day", day_limits)
                if day_limits and pass.lookback != "none" and (pass.has_late_rows or spec.prior_funnel_steps)
                else unlinked.apply_limits(raw, day_limits) %}
            {% set output = {
                "spec_index": spec.spec_index, "total": day_total, "day_squares": day_total ~ " * " ~ day_total, "events": "count_" ~ index,
                "event_total": "sum_" ~ index if is_sum, "event_squares": "squares_" ~ index if is_sum, "pivot": "pivot_" ~ index if is_sum,
                "negative": "negative_" ~ index if is_sum and spec.cap, "incomplete": "least(incomplete" ~ suffix ~ ", 1)" if "incomplete" ~ suffix in sums,
            } %}
            {% if pass.has_multiple_days %}
                {% do day_totals.update({suffix: day_total}) %}
                {% do output.update({"total": "total" ~ suffix, "day_squares": "day_squares" ~ suffix, "late": "late_" ~ index}) %}
            {% endif %}
            {% if unit_limits or spec.unit_total_min is not none %}
                {% do increments.update({
                    suffix: unlinked.compute_increment("total" ~ suffix, "unit_key, period = 0", unit_limits, spec.unit_total_min)
                }) %}
                {% do output.update({"total": "increment" ~ suffix, "day_squares": "increment" ~ suffix ~ " * increment" ~ suffix}) %}
            {% endif %}
            {% do outputs.append(output) %}
        {% endfor %}
    {% endfor %}

    {% set query %}
        {% if pass.has_multiple_days %}
            select *
            from (
                select *{% for suffix, increment in increments.items() %}, {{ increment }} as increment{{ suffix }}{% endfor %}
                from (
                    select
                        unit_key, batch_day, period
                        {% for name in sums %}, {{ "sum(%s)" % name if sums[name].value else "cast(sum(%s) as bigint)" % name }} as {{ name }}{% endfor %}
                        {% for measure in measures %},
                        cast(sum(case when occurred_day < batch_day then count_{{ measure.index }} else 0 end) as bigint) as late_{{ measure.index }}
                        {% endfor %}
                        {% for suffix in day_totals %},
                        sum(day_total{{ suffix }}) as total{{ suffix }}, sum(day_total{{ suffix }} * day_total{{ suffix }}) as day_squares{{ suffix }}
                        {% endfor %}
                    from (
                        select *{% for suffix, total in day_totals.items() %}, {{ total }} as day_total{{ suffix }}{% endfor %} from ({{ unit_days }}) as unit_days
                    ) as limited_days
                    group by unit_key, batch_day, period
                ) as unit_batches
            ) as limited_batches
            where batch_day >= {{ pass.first_day }}
        {% else %} {{ unit_days }}
        {% endif %}
    {% endset %}
    {{ return({"query": query, "outputs": outputs}) }}
{% endmacro %}

{# Contributions with their units' populations, clusters and buckets, in place of the unit. #}
{% macro select_bucketed_contributions(contributions, unit_buckets) %}
    select *
    from ({{ contributions }}) as contributions
    inner join {{ unit_buckets }} using (unit_key)
{% endmacro %}
