{#
    The assignment rows, typed. `event_unit_column` is the events column that their ids will be joined to.
    Events that have only a date can't be split within a day, so units are then measured from midnight.
#}
{% macro select_exposures(context, event_unit_column, segment_names=[]) %}
    {% set columns, offsets = context.assignment_columns, context.utc_offsets %}
    select
        experiment_text,
        variant_text,
        unit_id,
        assigned_at,
        {{ unlinked.is_readable_time("assigned_at") }}
        and {{ unlinked.is_readable_time("loaded_at") }} as is_readable,
        {{ unlinked.convert_micros_to_day(offsets, "loaded_at") }} as arrival_day
        {% for name in segment_names %}, segment_{{ loop.index }}{% endfor %}
    from
        (
            select
                {{ unlinked.cast_column_text(columns.experiment_id) }} as experiment_text,
                {{ unlinked.cast_column_text(columns.variant) }} as variant_text,
                {{ unlinked.cast_unit_id(columns.unit_id, event_unit_column) }} as unit_id,
                {{ unlinked.parse_instant(offsets, columns.assigned_at) }} as assigned_at,
                {{ unlinked.parse_instant(offsets, columns.loaded_at) }} as loaded_at
                {% for name in segment_names %}
                    , {{ unlinked.cast_column_text(columns[name]) }} as segment_{{ loop.index }}
                {% endfor %}
            from {{ context.assignments }}
            where {{ unlinked.has_unit(columns.unit_id) }}
        ) as typed
{% endmacro %}

{#
    Assignment rows by experiment, variant and arrival day. The checksum adds four keyed bits a row. It only
    tells a run that rolled days' assignments have changed, so that it need not hash every unit to find out.
#}
{% macro select_assignment_days(context, plan) %}
    {% set segment_names = plan.segment_names %}
    {% set hashed = ["unit_id", "variant_text"] %}
    {% for name in segment_names %} {% do hashed.append("segment_" ~ loop.index) %} {% endfor %}
    select
        experiments.experiment_id,
        counted.*,
        trim(variant_text) as variant,
        variants.variant is not null as is_declared,
        {{ unlinked.convert_micros_to_day(context.utc_offsets, "first_assigned_at") }}
        as first_assigned_day
    from
        (
            select
                experiment_text,
                variant_text,
                arrival_day,
                is_readable,
                count(*) as row_count,
                min(assigned_at) as first_assigned_at,
                sum(
                    {{ unlinked.compute_noncryptographic_hash([unlinked.compute_noncryptographic_hash(hashed, 2 ** 31 - 1), context.checksum_salt], 16) }}
                ) as checksum
            from
                (
                    {{ unlinked.select_exposures(context, context.assignment_columns.unit_id, segment_names) }}
                ) as exposures
            group by experiment_text, variant_text, arrival_day, is_readable
        ) as counted
    inner join
        {{ context.experiments }} as experiments
        on trim(experiment_text) = experiments.experiment_id
    left join
        (select distinct experiment_id, variant from {{ context.variants }}) as variants
        on experiments.experiment_id = variants.experiment_id
        and trim(variant_text) = variants.variant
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
    {% set segment_names = unlinked.fetch_rows(
        "select distinct segment_name from (" ~ unlinked.select_segment_names(context.experiments) ~ ") as segments order by 1"
    ) | map(attribute="segment_name") | select("in", unlinked.list_segment_columns(context)) | list %}
    {{ return(segment_names) }}
{% endmacro %}
