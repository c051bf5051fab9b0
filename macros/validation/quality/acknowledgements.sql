{#
    The acknowledgements, each with the dates of the incidents that it covers. By its check's rule, those are
    its own `day`, or also the `earlier_days` or the `later_days`.
#}
{% macro select_acknowledgements(records) %}
    select
        *,
        {% for column, rule, unbounded_day in [
            ("covered_from", "earlier_days", 0), ("covered_through", "later_days", unlinked.get_last_readable_day())
        ] %}
            case
                when check_name in {{ unlinked.list_check_names("acknowledgement", rule) }}
                then {{ unlinked.convert_day_to_date(unbounded_day) }}
                else batch_date
            end as {{ column }}{{ "," if not loop.last }}
        {% endfor %}
    from ({{ unlinked.select_record_type(records, "acknowledgement") }}) as acknowledgements
{% endmacro %}

{# Whether a row of `incidents`, which has experiment_id, metric and check_name, is acknowledged for `day`. #}
{% macro is_acknowledged(store, incidents, day) -%}
    exists (
        select 1
        from ({{ unlinked.select_acknowledgements(store) }}) as accepted
        where
            accepted.check_name = {{ incidents }}.check_name
            and (
                accepted.experiment_id is null
                or accepted.experiment_id = {{ incidents }}.experiment_id
            )
            and (accepted.metric is null or accepted.metric = {{ incidents }}.metric)
            and {{ unlinked.convert_day_to_date(day) }} between covered_from and covered_through
    )
{%- endmacro %}
