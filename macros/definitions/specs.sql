{# A metric's spec: what it computes, and so what it stores. #}
{# The spec's fields, with their types. #}
{% macro get_metric_spec_fields() %}
    {{ return({
        "event_name": "string",
        "aggregation": "string",
        "cap": "double",
        "value_column": "string",
        "event_filter": "string",
        "window_start_micros": "bigint",
        "window_end_micros": "bigint",
        "entry_offset_micros": "bigint",
        "prior_funnel_steps": "string",
        "unit_total_cap": "double",
        "unit_total_min": "double",
        "quantile_level": "double",
        "cap_percentile": "double",
        "unit_total_cap_percentile": "double",
    }) }}
{% endmacro %}

{# The limits that may be percentiles. Each then has its level in <name>_percentile. #}
{% macro get_cap_fields() %} {{ return(["cap", "unit_total_cap"]) }} {% endmacro %}

{# A spec field as it was declared. The cap that a percentile gave is not part of that. #}
{% macro get_declared_value(name, prefix="") %}
    {% set is_cap = name in unlinked.get_cap_fields() %}
    {{ return("case when " ~ prefix ~ name ~ "_percentile is null then " ~ prefix ~ name ~ " end" if is_cap else prefix ~ name) }}
{% endmacro %}

{# A digest of the spec fields in scope, or of their declared values. Null fields are left out, so a new field changes no id. #}
{% macro compute_metric_spec_id(is_declared=false) %}
    {# One name that contains `|` differs from two names. #}
    {% set parts = [unlinked.join_array("event_names", "'||'")] %}
    {% for name, type in unlinked.get_metric_spec_fields().items() %}
        {% set value = unlinked.get_declared_value(name) if is_declared else name %}
        {# The engines print doubles differently. #}
        {% do parts.append("'" ~ name ~ "=' || " ~ ("try_cast(round(" ~ value ~ " * 1e9) as decimal(38, 0))" if type == "double" else value)) %}
    {% endfor %}
    {{ return("left(" ~ unlinked.sha256("concat_ws(chr(10), " ~ parts | join(", ") ~ ")") ~ ", 16)") }}
{% endmacro %}

{# Each stored metric's spec. The store is built from the definitions, so `ref` would be a cycle. A spec is null until a migration. #}
{% macro select_stored_metrics() %}
    {% set store = execute and unlinked.find_model_relation("unlinked_store") %}
    {% set columns = unlinked.list_columns(store) if store else [] %}
    {% set is_current = "event_names" in columns %}
    select
        experiment_id,
        metric,
        min(batch_date) as first_date,
        {{ "coalesce(max(entry_offset_micros), 0)" if "entry_offset_micros" in columns else 0 }}
        as stored_offset_micros
        {% for name, type in dict(unlinked.get_metric_spec_fields(), event_names=unlinked.get_array_type("string")).items() %}
            , cast({{ "max(" ~ name ~ ")" if is_current else "null" }} as {{ type }}) as {{ name }}
        {% endfor %}
    from {{ store or "(" ~ unlinked.select_empty_store() ~ ")" }} as records
    where kind = 'ledger'
    group by experiment_id, metric
{% endmacro %}

{#
    `series` with the spec that is rolled. A valid metric that is stored keeps its stored spec, and
    `definition_changes` says how the `declared_spec` differs. `caps` are the limits that percentiles have just given.
#}
{% macro select_effective_specs(series, stored, caps, other_columns) %}
    {% set fields, declared = unlinked.get_metric_spec_fields(), {"event_names": "series.event_names"} %}
    {% set is_stored = "stored.aggregation is not null" %}
    {% for name in fields %} {% do declared.update({name: "series." ~ name}) %} {% endfor %}
    select
        series.{{ other_columns | join(", series.") }},
        {{ unlinked.build_struct(declared) }} as declared_spec,
        case
            when {{ is_stored }} then {{ unlinked.describe_changes(fields, "stored", "series") }}
        end as definition_changes,
        case
            when coalesce(stored.event_name = series.event_name, true)
            then series.event_names
            when array_contains(stored.event_names, stored.event_name)
            then {{ unlinked.build_array(["stored.event_name"]) }}
            else {{ unlinked.split_string("stored.event_name", "|") }}
        end as event_names
        {% for name in fields %}
            ,
            case
                when {{ is_stored }}
                then stored.{{ name }}
                {% for cap in caps if cap.name == name %}
                    when
                        (series.experiment_id, series.metric)
                        = ({{ unlinked.quote_literals([cap.experiment_id, cap.metric]) }})
                    then cast('{{ cap.value }}' as double)
                {% endfor %}
                {% if name in unlinked.get_cap_fields() %}
                    when series.{{ name }}_percentile is not null then null
                {% endif %}
                else series.{{ name }}
            end as {{ name }}
        {% endfor %}
    from {{ series }} as series
    left join
        {{ stored }} as stored
        on {{ unlinked.match_columns("series", "stored", ["experiment_id", "metric"]) }}
        and validation_error is null
{% endmacro %}

{# SQL for a message that lists the fields whose stored and declared values differ. Null if none does. #}
{% macro describe_changes(fields, stored, declared) %}
    {% set changes = [] %}
    {% for name in fields if name != "entry_offset_micros" %}
        {% set old, new = unlinked.get_declared_value(name, stored ~ "."), unlinked.get_declared_value(name, declared ~ ".") %}
        {# Format 1 kept six decimals of a cap. #}
        {% set differs = "round(" ~ old ~ ", 6) is distinct from round(" ~ new ~ ", 6)" if name == "cap" else old ~ " is distinct from " ~ new %}
        {% do changes.append(
            "case when " ~ differs ~ " then '" ~ unlinked.get_input_column_name(name) ~ " was ' || coalesce(" ~ unlinked.format_definition_value(name, old)
            ~ ", 'blank') || ' and is now ' || coalesce(" ~ unlinked.format_definition_value(name, new) ~ ", 'blank') end"
        ) %}
    {% endfor %}
    coalesce(
        nullif(concat_ws('; ', {{ changes | join(", ") }}), '')
        {% if "entry_offset_micros" in fields %}
            ,
            case
                when
                    {{ stored }}.entry_offset_micros
                    is distinct from {{ declared }}.entry_offset_micros
                then 'its denominator has another window'
            end
        {% endif %}
    )
{% endmacro %}
