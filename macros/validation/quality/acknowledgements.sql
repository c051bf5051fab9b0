{# The acknowledgements, each with the dates that it covers: its own `day`, or also the `earlier_days` or `later_days`. #}
{% macro select_acknowledgements(records) %}
    select
        accepted.*,
        case
            acknowledgement when 'earlier_days' then date '1970-01-01' else batch_date
        end as covered_from,
        case
            acknowledgement when 'later_days' then date '2200-01-01' else batch_date
        end as covered_through
    from ({{ unlinked.select_record_type(records, "acknowledgement") }}) as accepted
    left join ({{ unlinked.select_checks(["acknowledgement"]) }}) as checks using (check_name)
{% endmacro %}

{# Whether a row of `incidents`, which has experiment_id, metric and check_name, is acknowledged for `day`. #}
{% macro is_acknowledged(store, incidents, day) -%}
    exists (
        select 1
        from ({{ unlinked.select_acknowledgements(store) }}) as accepted
        where
            accepted.check_name = {{ incidents }}.check_name
            and coalesce(accepted.experiment_id = {{ incidents }}.experiment_id, true)
            and (accepted.metric is null or accepted.metric = {{ incidents }}.metric)
            and {{ unlinked.convert_day_to_date(day) }} between covered_from and covered_through
    )
{%- endmacro %}
