{#
    Each aggregation's properties:
      predicate  the events that it reads: "any", or only those with a "value"
      aggregate  a unit's total for a day: the "sum" of their values, their "count", or a "histogram"
      day_limit, unit_limit  what it allows a unit for one day, and in all
      lookback   the earlier events that a batch needs: "none", those of the same "day", or the whole "window"

    An event_mean is its numerator. Staging adds a hidden value_count as its denominator.
#}
{% macro get_aggregations() %}
    {{ return({
        "sum": {"predicate": "any", "aggregate": "sum", "lookback": "none"},
        "count": {"predicate": "any", "aggregate": "count", "lookback": "none"},
        "active_days": {"predicate": "any", "aggregate": "count", "day_limit": 1, "lookback": "day"},
        "conversion": {"predicate": "any", "aggregate": "count", "unit_limit": 1, "lookback": "window"},
        "event_mean": {"predicate": "value", "aggregate": "sum", "lookback": "none"},
        "value_count": {"predicate": "value", "aggregate": "count", "lookback": "none"},
        "event_quantile": {"predicate": "value", "aggregate": "histogram", "lookback": "none"},
    }) }}
{% endmacro %}

{# A metric's lookback in SQL, over the spec fields. Funnels and limits widen that of its aggregation. #}
{% macro get_lookback() %}
    {% set names = {"none": [], "day": [], "window": []} %}
    {% for name, aggregation in unlinked.get_aggregations().items() %}
        {% do names[aggregation.lookback].append(name) %}
    {% endfor %}
    {{ return(
        "case when aggregation in ('" ~ names.window | join("', '") ~ "') or prior_funnel_steps is not null"
        ~ " or coalesce(unit_total_cap, unit_total_cap_percentile, unit_total_min) is not null then 'window'"
        ~ " when aggregation in ('" ~ names.day | join("', '") ~ "') or coalesce(cap, cap_percentile) is not null then 'day' else 'none' end"
    ) }}
{% endmacro %}

{# The most that one unit can add to a metric, in SQL over the spec fields. Null if there is no limit. #}
{% macro get_unit_limit() -%}
    least(
        unit_total_cap,
        case
            aggregation
            {% for name, aggregation in unlinked.get_aggregations().items() if aggregation.unit_limit %}
                when '{{ name }}' then {{ aggregation.unit_limit }}
            {% endfor %}
        end
    )
{%- endmacro %}
