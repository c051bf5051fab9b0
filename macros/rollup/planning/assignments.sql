{#
    A relation of the assignment rows, typed. `event_unit_column` is the events column that their ids will be joined to.
    Events that have only a date can't be split within a day, so units are then measured from midnight.
#}
{% macro read_exposures(context, event_unit_column=none, segment_names=[]) %}
    {% set columns, offsets = context.assignment_columns, context.utc_offsets %}
    (
        select
            *,
            {{ unlinked.is_readable_time("assigned_at") }}
            and {{ unlinked.is_readable_time("loaded_at") }} as is_readable,
            {{ unlinked.convert_micros_to_day(offsets, "loaded_at") }} as arrival_day

        from
            (
                select
                    {{ unlinked.cast_column_text(columns.experiment_id) }} as experiment_text,
                    {{ unlinked.cast_column_text(columns.variant) }} as variant_text,
                    {{ unlinked.cast_unit_id(columns.unit_id, event_unit_column or columns.unit_id) }}
                    as unit_id,
                    {{ unlinked.parse_instant(offsets, columns.assigned_at) }} as assigned_at,
                    {{ unlinked.parse_instant(offsets, columns.loaded_at) }} as loaded_at
                    {% for name in segment_names %}
                        , {{ unlinked.cast_column_text(columns[name]) }} as segment_{{ loop.index }}
                    {% endfor %}
                from {{ context.assignments }}
                where {{ unlinked.has_unit(columns.unit_id) }}
            ) as typed
    )
{% endmacro %}

{#
    Assignment rows by experiment, variant and arrival day. The checksum adds four keyed bits a row. It only
    tells a run that rolled days' assignments have changed, so that it need not hash every unit to find out.
#}
{% macro select_assignment_days(context, plan) %}

    {% set hashed = ["unit_id", "variant_text"] %}
    {% for name in plan.segment_names %}
        {% do hashed.append("segment_" ~ loop.index) %}
    {% endfor %}
    {% set row_hash = unlinked.compute_noncryptographic_hash(hashed, 2 ** 31 - 1) %}
    with
        counted as (
            select
                experiment_text,
                variant_text,
                trim(experiment_text) as experiment_id,
                trim(variant_text) as variant,
                arrival_day,
                is_readable,
                count(*) as row_count,
                {{ unlinked.convert_micros_to_day(context.utc_offsets, "min(assigned_at)") }}
                as first_assigned_day,
                sum(
                    {{ unlinked.compute_noncryptographic_hash([row_hash, context.checksum_salt], 16) }}
                ) as checksum
            from {{ unlinked.read_exposures(context, segment_names=plan.segment_names) }}
            group by experiment_text, variant_text, arrival_day, is_readable
        )

    select * except (is_listed), is_listed is not null as is_declared
    from counted
    left join
        (
            select distinct experiment_id, variant, true as is_listed from {{ context.variants }}
        ) as variants using (experiment_id, variant)
    semi join {{ context.experiments }} using (experiment_id)
{% endmacro %}

{% macro select_segment_names(experiments) %}
    select distinct experiment_id, segment_name
    from
        (
            select
                experiment_id,
                {{ unlinked.unnest_array(unlinked.split_string("segment_by", "|")) }}
                as segment_name
            from {{ experiments }}
        ) as named
{% endmacro %}

{# The segment columns that some experiment declares and the assignments have. #}
{% macro fetch_segment_names(context) %}
    {% set query = "select distinct segment_name from (" ~ unlinked.select_segment_names(context.experiments) ~ ") order by 1" %}
    {{ return(unlinked.fetch_column(query) | select("in", unlinked.list_segment_columns(context)) | list) }}
{% endmacro %}
