{# Brings a store to the current format, in one atomic rewrite. Returns its last write id. #}
{% macro migrate_store(context) %}
    {% set store = context.store %}
    {% set state = unlinked.validate_store_format(store) %}
    {% if state.needs_migration %}
        {% do unlinked.validate_format_1_load_dates(context) %}
        {% do unlinked.rewrite_table(store, unlinked.select_migrated_format_1(store)) %}
        {% do unlinked.log_info(
            "migrated " ~ store.identifier ~ " to format " ~ unlinked.get_format_version()
            ~ ". Its old cells are unchanged until you run `dbt run-operation unlinked.coarsen_store`."
        ) %}
    {% endif %}
    {{ return(state.write_id) }}
{% endmacro %}

{% macro validate_store_format(store) %}
    {% set state = unlinked.fetch_rows(
        "select coalesce(max(format_version), 0) as version, coalesce(max(write_id), 0) as write_id from " ~ store
    )[0] %}
    {% if state.version > unlinked.get_format_version() %}
        {% do unlinked.raise_error(
            store ~ " is in format " ~ state.version ~ ", and this release reads up to format "
            ~ unlinked.get_format_version() ~ ". Upgrade the package."
        ) %}
    {% endif %}
    {# Migrated records keep their format_version, so the columns tell whether the table was migrated. #}
    {{ return({
        "write_id": state.write_id,
        "needs_migration": state.version < 2 and "definition" in run_query("select * from " ~ store ~ " limit 0").column_names,
    }) }}
{% endmacro %}

{# Format 1 read a text date as UTC's midnight. West of UTC its rows would now move a day on, and count again. #}
{% macro validate_format_1_load_dates(context) %}
    {% for role, column in [("assignments", context.assignment_columns.loaded_at), ("events", context.event_columns.loaded_at)]
        if context.utc_offsets | map(attribute="offset_micros") | min < 0 and not unlinked.has_typed_times(column) %}
        {% if unlinked.fetch_rows("select 1 as n from " ~ context[role] ~ " where " ~ unlinked.is_date_text(unlinked.cast_text(column.sql)) ~ " limit 1") %}
            {% do unlinked.raise_error(
                "loaded_at of " ~ unlinked.get_input_label(role) ~ " has text dates. Release 0.1.0 counted each on the day before in "
                ~ context.timezone ~ ", and this release would count it again on its own day. Nothing was changed. "
                ~ "Cast loaded_at to a timestamp without a zone in that view, which keeps the stored days as they are."
            ) %}
        {% endif %}
    {% endfor %}
{% endmacro %}

{# Format 1 kept definitions as `name=value; ` text, and each population's sizes on its enrolment records. #}
{% macro select_migrated_format_1(store) %}
    {% set settings = {} %}
    {% for name in ["starts_on", "weights", "pre_period_days", "assigned_before_launch", "min_group_size", "timezone"] %}
        {% do settings.update({name: "regexp_extract(definition, '(^|; )" ~ name ~ "=([^;]*)', 2)"}) %}
    {% endfor %}
    {% set is_frozen = "batch_date >= frozen_on" %}
    {% set values = {
        "enrolment": dict(settings, **{
            "segment_by": "nullif(regexp_extract(definition, '; segment_by=(.*); timezone=', 1), '')",
            "hash_version": "1", "phase": "0", "departed_units": "0",
        }),
        "ledger": {
            "aggregation": "regexp_extract(definition, '; aggregation=([a-z_]+); cap=[0-9.]*$', 1)",
            "cap": "nullif(regexp_extract(definition, '; cap=([0-9.]*)$', 1), '')",
        },
        "moments": {
            "phase": "0",
            "clusters": "case when " ~ is_frozen ~ " then frozen_clusters else 1 end",
            "subsets": "case when period <> 'outcome' then null when " ~ is_frozen ~ " and unit_squares is null then frozen_subsets else 0 end",
            "event_deviations": "greatest(event_squares - event_total * event_total / nullif(events, 0), 0)",
        },
        "source": {
            "loaded_date": "batch_date", "timezone": "definition", "lost_rows": "0", "is_deleted": "false",
            "grown_write_id": "min(write_id) over (partition by kind, definition, batch_date, event_name, events_read)",
        },
    } %}
    {% set kept = [
        "moment_id", "experiment_id", "metric", "batch_date", "period", "variant", "segment_name", "segment_value", "units",
        "newcomers", "turned_up", "unseen", "clusters", "subsets", "keeps_covariates", "reserve", "conflicted_units",
        "assignment_rows", "key_fingerprint", "ends_on", "event_name", "source_rows", "first_minute", "last_minute",
        "occurred_from", "events_read", "events_without_unit", "events_attributed", "events_withheld", "events_late",
        "total", "events", "event_total", "event_squares", "day_squares", "unit_squares", "cluster_rows", "subset_rows",
        "cluster_cells", "subset_cells",
    ] %}
    {% set schemas = unlinked.get_record_schemas() %}
    {% set population = "partition by experiment_id, variant, segment_name, segment_value" %}
    with
        sized as (
            select
                *,
                max(clusters) over ({{ population }}) as frozen_clusters,
                max(subsets) over ({{ population }}) as frozen_subsets,
                min(case when clusters is not null then batch_date end) over (
                    {{ population }}
                ) as frozen_on
            from {{ store }}
        )
    {% for kind, mapped in values.items() %}
        select
            format_version,
            write_id,
            write_rows,
            {{ unlinked.select_records(kind, mapped, kept | select("in", schemas[kind]) | reject("in", mapped) | list) }}
        from sized
        where kind = '{{ kind }}' {{ "union all" if not loop.last }}
    {% endfor %}
{% endmacro %}
