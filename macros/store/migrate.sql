{#
    Brings a store of format 1 or 2 to the current one, and returns its last write id. Its days become pending
    days and noisy running sums, as new days do. Only the last statement changes the store.
#}
{% macro migrate_store(context) %}
    {% set store = context.store %}
    {% set state = unlinked.validate_store_format(store) %}
    {% if not state.needs_migration %} {{ return(state.write_id) }} {% endif %}
    {% if "definition" in state.columns %}
        {% do unlinked.validate_format_1_load_dates(context) %}
    {% endif %}

    {% set legacy = unlinked.read_legacy_store(context, state.columns) %}
    {% set moments = unlinked.build_step(context, "legacy_moments", unlinked.select_legacy_moments(context, legacy.rows), "parts") %}
    {% set records = unlinked.build_step(context, "migrated_records", unlinked.select_migrated_records(context, legacy, moments), "parts") %}
    {% set empty_store = "(" ~ unlinked.select_empty_store() ~ ")" %}
    {% set assigned = "(select trim(experiment_text) as experiment_id, 1 as row_count from ("
        ~ unlinked.read_exposures(context) ~ ") as exposures)" %}
    {% set steps = unlinked.build_update_steps(context, {
        "stored": empty_store, "pending": "(" ~ unlinked.select_empty_pending() ~ ")", "records": records,
        "budgets": unlinked.build_budgets(dict(context, store=empty_store), unlinked.select_stored_spans(records), assigned, "true"),
    }) %}

    {% do unlinked.rewrite_table(unlinked.get_pending_table(store), unlinked.select_new_pending_days(steps, state.write_id, true)) %}
    {% for table in unlinked.list_moment_tables() + [unlinked.find_model_relation("unlinked_readout")] | select | list %}
        {% do adapter.drop_relation(table) %}
    {% endfor %}
    {% do unlinked.rewrite_table(store, unlinked.select_stamped_records("select * from " ~ steps.updated, state.write_id)) %}
    {% do unlinked.log_info(
        "migrated " ~ store.identifier ~ " to format " ~ unlinked.get_format_version()
        ~ ". Earlier backups, exports and copies still hold daily sums without noise, so replace them."
    ) %}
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
    {% set columns = unlinked.list_columns(store) %}
    {{ return({"write_id": state.write_id, "columns": columns, "needs_migration": "write_rows" in columns}) }}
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

{# The `rows` of an earlier store in the columns of format 2, and the names of those `columns`. #}
{% macro read_legacy_store(context, columns) %}
    {% set values = dict(
        unlinked.get_format_1_values() if "definition" in columns else {},
        cap_percentile="cast(null as double)", unit_total_cap_percentile="cast(null as double)",
    ) %}
    {% set batch = "partition by experiment_id, metric, batch_date" %}
    {% set query %}
        select {{ columns | reject("in", values) | join(", ") }}{% for name, value in values.items() %}, {{ value }} as {{ name }}{% endfor %}
        from (
            select *, max(case when is_whole then write_id end) over ({{ batch }}) as last_write_id
            from (select *, count(*) over ({{ batch }}, write_id) = write_rows as is_whole from {{ context.store }}) as counted
        ) as stored
        {# Without transactions, a crash could leave part of a batch, or two versions of it. #}
        where {{ unlinked.has_transactions() }} or is_whole and (write_id = last_write_id or kind in ('source', 'acknowledgement'))
    {% endset %}
    {% set names = columns | reject("in", values) | list + values | list %}
    {% set rows = unlinked.extend_sensitive_temp_table("legacy", unlinked.select_with_own_denominators(context, query, names), false) %}
    {{ return({"rows": rows, "columns": names}) }}
{% endmacro %}

{# `rows`, and for each ratio that began after its denominator, a copy of the denominator's days since. #}
{% macro select_with_own_denominators(context, rows, columns) %}
    {% set moment_id = unlinked.parse_hex_digits(unlinked.sha256("hidden_metric || " ~ unlinked.cast_text("moment_id")), 1) %}
    {% set renamed = {"metric": "hidden_metric", "moment_id": moment_id} %}
    with
        legacy as ({{ rows }}),

        first_dates as ({{ unlinked.select_stored_metrics() }}),

        stored as (
            select metrics.*, first_date
            from {{ context.metrics }} as metrics
            inner join first_dates using (experiment_id, metric)
        ),

        copies as (
            select
                experiment_id,
                hidden.metric as hidden_metric,
                ratios.first_date,
                min(shared.metric) as metric
            from stored as ratios
            inner join
                (
                    select *
                    from {{ context.metrics }}
                    anti join first_dates using (experiment_id, metric)
                ) as hidden using (experiment_id)
            inner join stored as shared using (experiment_id)
            where
                hidden.is_hidden
                and ratios.denominator = hidden.metric
                and hidden.metric_spec_id = shared.metric_spec_id
                and shared.first_date < ratios.first_date
            group by all
        )

    select *
    from legacy
    union all
    select
        {% for name in columns %}
            {{ renamed.get(name, "legacy." ~ name) }}{{ "," if not loop.last }}
        {% endfor %}
    from legacy
    inner join copies using (experiment_id, metric)
    where batch_date >= first_date
{% endmacro %}

{# Format 1 kept definitions as `name=value; ` text, and each population's sizes on its enrollment records. #}
{% macro get_format_1_values() %}
    {% set population = "over (partition by experiment_id, variant, segment_name, segment_value)" %}
    {% set is_frozen = "batch_date >= min(case when clusters is not null then batch_date end) " ~ population %}
    {% set values = {
        "segment_by": "nullif(regexp_extract(definition, '; segment_by=(.*); timezone=', 1), '')",
        "aggregation": "regexp_extract(definition, '; aggregation=([a-z_]+); cap=[0-9.]*$', 1)",
        "cap": "cast(nullif(regexp_extract(definition, '; cap=([0-9.]*)$', 1), '') as double)",
        "clusters": "case when kind <> 'moments' then clusters when " ~ is_frozen ~ " then max(clusters) " ~ population ~ " else 1 end",
        "subsets": "case when kind <> 'moments' then subsets when " ~ is_frozen ~ " and unit_squares is null then max(subsets) " ~ population ~ " else 0 end",
        "event_deviations": "greatest(event_squares - event_total * event_total / nullif(events, 0), 0)",
        "grown_write_id": "min(write_id) over (partition by kind, definition, batch_date, event_name, events_read)",
        "hash_version": "1", "phase": "0", "departed_units": "0", "loaded_date": "batch_date", "lost_rows": "0", "is_deleted": "false",
        "departed_cells": "case when false then cluster_cells end",
    } %}
    {% for name, type in unlinked.get_experiment_fields().items() if name not in ["segment_by", "unit_id_column"] %}
        {% set setting = "nullif(regexp_extract(definition, '(^|; )" ~ name ~ "=([^;]*)', 2), '')" %}
        {% do values.update({name: "case kind when 'source' then definition else " ~ setting ~ " end" if name == "timezone" else "cast(" ~ setting ~ " as " ~ type ~ ")"}) %}
    {% endfor %}
    {% for name, type in dict(unlinked.get_metric_spec_fields(), contributors="bigint", incomplete_units="bigint", is_key_trusted="boolean").items()
        if name not in values and name != "event_name" %}
        {% do values.update({name: "cast(null as " ~ type ~ ")"}) %}
    {% endfor %}
    {{ return(values) }}
{% endmacro %}
