{# The phases whose declared start is not the stored one, or that are not stored yet. `changed_day` is the first day that differs. #}
{% macro select_changed_phases(context) %}
    select
        experiment_id,
        phase,
        declared_micros,
        stored_micros,
        {{ unlinked.convert_micros_to_day(context.utc_offsets, "least(declared_micros, stored_micros)") }}
        as changed_day
    from
        (
            select distinct experiment_id, phase, phase_start_micros as declared_micros
            from {{ context.variants }}
            where phase > 0
        ) as declared
    full join
        (
            select experiment_id, phase, max_by(phase_start_micros, batch_date) as stored_micros
            from {{ context.store }}
            where kind = 'enrollment' and phase > 0
            group by experiment_id, phase
        ) as stored using (experiment_id, phase)
    where declared_micros is distinct from stored_micros
{% endmacro %}

{# The start under which a phase is rolled. One that was declared too late for its days to be restated starts with the first new day. #}
{% macro get_effective_phase_start(utc_offsets) -%}
    case
        when changed_day < first_new_day
        then
            coalesce(
                stored_micros, {{ unlinked.convert_day_to_micros(utc_offsets, "first_new_day") }}
            )
        else phase_start_micros
    end
{%- endmacro %}
