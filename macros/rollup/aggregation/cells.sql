{# The exact sums of a cell, with their types. `absolute_total` and `unit_squares` are over units' totals in the batch. #}
{% macro get_cell_sums() %}
    {{ return({
        "total": "double", "events": "bigint", "day_squares": "double", "contributors": "bigint",
        "absolute_total": "double", "unit_squares": "double", "event_total": "double", "event_deviations": "double",
        "late": "bigint", "negative": "bigint", "incomplete": "bigint", "max_events": "bigint",
    }) }}
{% endmacro %}

{# Turns a wide row into one row per spec. `columns` maps spec indexes to expressions. #}
{% macro choose_by_spec(columns) -%}
    case
        spec_index
        {% for index, value in columns.items() %} when {{ index }} then {{ value }} {% endfor %}
    end
{%- endmacro %}

{% macro list_spec_rows(outputs) -%}
    (values ({{ outputs | map(attribute="spec_index") | join("), (") }})) as specs(spec_index)
{%- endmacro %}

{# A pass's sums by population, spec, batch, period and cluster. #}
{% macro select_cluster_sums(bucketed, outputs, pivots) %}
    {% set aliases, columns = {}, {} %}
    {% for output in outputs %}
        {% set total, events, day_squares = "(" ~ output.total ~ ")", "cast(" ~ output.events ~ " as double)", "(" ~ output.day_squares ~ ")" %}
        {% set aggregates = {
            "total": "sum(" ~ total ~ ")", "events": "sum((" ~ events ~ "))", "day_squares": "sum(" ~ day_squares ~ ")",
            "contributors": "count(case when " ~ total ~ " <> 0 then 1 end)", "absolute_total": "sum(abs" ~ total ~ ")",
            "unit_squares": "sum((" ~ output.total ~ " * " ~ output.total ~ "))",
            "max_events": "max(" ~ output.events ~ ")",
        } %}
        {% for name in ["event_total", "event_squares", "late", "negative", "incomplete"] if output.get(name) %}
            {% do aggregates.update({name: "sum(" ~ output[name] ~ ")"}) %}
        {% endfor %}
        {% set named = {"event_deviations": "0", "late": "0", "negative": "0", "incomplete": "0"} %}
        {% for name, aggregate in aggregates.items() %}
            {% do named.update({name: aliases.setdefault(aggregate, "aggregate_" ~ aliases | length)}) %}
        {% endfor %}
        {% if output.pivot %}
            {% set shifted = "(" ~ named.event_total ~ " - " ~ named.events ~ " * " ~ output.pivot ~ ")" %}
            {% do named.update({"event_deviations": named.event_squares ~ " - " ~ shifted ~ " * " ~ shifted ~ " / greatest(" ~ named.events ~ ", 1)"}) %}
        {% else %} {% do named.update({"event_total": named.events}) %}
        {% endif %}
        {% for name in unlinked.get_cell_sums() %}
            {% do columns.setdefault(name, {}).update({output.spec_index: named[name]}) %}
        {% endfor %}
    {% endfor %}

    select *
    from
        (
            select
                population,
                spec_index,
                batch_day,
                period,
                cluster
                {% for name, type in unlinked.get_cell_sums().items() %}
                    , cast({{ unlinked.choose_by_spec(columns[name]) }} as {{ type }}) as {{ name }}
                {% endfor %}
            from
                (
                    select
                        population,
                        batch_day,
                        period,
                        cluster
                        {% for aggregate, alias in aliases.items() %}
                            , {{ aggregate }} as {{ alias }}
                        {% endfor %}
                    from {{ bucketed }} as bucketed
                    group by population, batch_day, period, cluster
                ) as wide
            cross join {{ pivots }} as pivots
            cross join {{ unlinked.list_spec_rows(outputs) }}
        ) as long
    where events > 0 or total <> 0 or incomplete > 0
{% endmacro %}

{# A pass's outcome totals by subset, for populations whose units have weights of their own. #}
{% macro select_subset_totals(bucketed, outputs, steps) %}
    {% set totals, columns = {}, {} %}
    {% for output in outputs %}
        {% do totals.update({"weighted_" ~ output.spec_index: output.total}) %}
        {% do columns.update({output.spec_index: "weighted_" ~ output.spec_index}) %}
    {% endfor %}
    select
        population, spec_index, batch_day, subset, {{ unlinked.choose_by_spec(columns) }} as total
    from
        (
            {{ unlinked.select_subset_sums(bucketed, steps, ["population", "batch_day"], totals, "period = 0 and has_subsets") }}
        ) as wide
    cross join {{ unlinked.list_spec_rows(outputs) }}
{% endmacro %}
