{# The stored format (docs/storage.md). #}
{% macro get_format_version() %} {{ return(3) }} {% endmacro %}

{# The fields of an experiment's definition that can't change once a day is stored. #}
{% macro get_experiment_fields() %}
    {{ return({
        "starts_on": "date", "weights": "string", "pre_period_days": "int", "assigned_before_launch": "boolean",
        "segment_by": "string", "unit_id_column": "string", "timezone": "string", "min_group_size": "int",
    }) }}
{% endmacro %}

{# A moment's running sums that carry no noise. A segment has only `total`, which does, and `pooled_deviation`. #}
{% macro get_moment_sums() %}
    {{ return({
        "total": "double", "events": "bigint", "contributors": "bigint", "later_contributors": "bigint",
        "absolute_total": "double", "unit_squares": "double", "batch_squares": "double", "batch_count": "bigint",
        "event_total": "double", "event_deviations": "double", "pooled_deviation": "double",
    }) }}
{% endmacro %}

{# A metric's running event counts, with the aggregate that combines two batches. #}
{% macro get_event_counters() %}
    {{ return({
        "events_attributed": "sum", "events_withheld": "sum", "events_late": "sum",
        "incomplete_units": "sum", "negative_events": "sum", "max_unit_events": "max",
    }) }}
{% endmacro %}

{# A moment's arrays of cells, each with the columns of its length and of its noise's variance. #}
{% macro get_cell_arrays() %}
    {{ return({
        "cluster_totals": {"length": "clusters", "variance": "noise_variance"},
        "cluster_squares": {"length": "square_cells", "variance": "square_noise_variance"},
        "subset_totals": {"length": "subsets", "variance": "subset_noise_variance"},
    }) }}
{% endmacro %}

{# A quantile's histogram: parallel arrays, by the name of one element. #}
{% macro get_bucket_arrays() %}
    {{ return({
        "lower_edge": "bucket_lowers", "upper_edge": "bucket_uppers",
        "events": "bucket_events", "total": "bucket_totals", "squares": "bucket_squares",
    }) }}
{% endmacro %}

{# The columns that identify a running moment. `moment_id` is their hash. #}
{% macro get_moment_key() %}
    {{ return(["experiment_id", "metric", "period", "variant", "phase", "segment_name", "segment_value"]) }}
{% endmacro %}

{# Each record type's columns. #}
{% macro get_record_schemas() %}
    {% set doubles, integers = unlinked.get_array_type("double"), unlinked.get_array_type("bigint") %}
    {% set metric = {"experiment_id": "string", "metric": "string"} %}
    {% set population = {
        "experiment_id": "string", "variant": "string", "phase": "int", "segment_name": "string", "segment_value": "string",
        "clusters": "int", "subsets": "int",
    } %}
    {% set unit_cells = {"newcomers": "bigint", "cluster_units": integers, "subset_units": integers, "unweighted_units": "bigint"} %}
    {% set counts = {"source_rows": "bigint", "events_read": "bigint", "events_without_unit": "bigint"} %}
    {% set schemas = {
        "enrollment": [population, unit_cells, unlinked.get_experiment_fields(), {
            "units": "bigint", "backdated_units": "bigint", "units_missing_history": "bigint", "deleted_units": "bigint",
            "deleted_cluster_units": integers, "value_units": "bigint", "conflicted_units": "bigint", "other_through": "bigint",
            "assignment_rows": "bigint", "assignment_checksum": "bigint", "ends_on": "date", "enrollment_ends_on": "date",
            "phase_start_micros": "bigint", "hash_version": "int", "key_fingerprint": "string",
        }],
        "window": [metric, population, unit_cells, {"closed_units": "bigint"}],
        "ledger": [metric, unlinked.get_metric_spec_fields(), counts, {}.fromkeys(unlinked.get_event_counters(), "bigint"), {
            "event_names": unlinked.get_array_type("string"), "outcome_reads_from": "date", "pre_reads_from": "date",
            "units_missing_history": "bigint", "has_few_contributors": "boolean",
            "link_rows": "bigint", "late_links": "bigint", "ignored_links": "bigint",
        }],
        "moments": [
            metric, population, unlinked.get_moment_sums(),
            {}.fromkeys(unlinked.get_cell_arrays() | list + unlinked.get_bucket_arrays().values() | list, doubles), {
                "moment_id": "bigint", "period": "string", "measured_from": "date", "units": "bigint", "square_cells": "int",
                "weights": "string", "quantile_level": "double", "unit_limit": "double",
                "noise_variance": "double", "square_noise_variance": "double", "subset_noise_variance": "double",
                "rho": "double", "metric_rho": "double", "max_unit_experiments": "int",
            },
        ],
        "source": [{"loaded_date": "date", "event_name": "string", "timezone": "string"}, counts, {
            "first_minute": "int", "last_minute": "int", "unreadable_rows": "bigint", "repeated_rows": "bigint",
            "has_event_ids": "boolean", "is_at_midnight": "boolean", "occurred_from": "date",
            "occurred_days": unlinked.get_array_type("int"), "occurred_counts": integers,
            "arrival_hours": unlinked.get_array_type("int"), "arrival_counts": integers,
            "value_columns": "string", "value_counts": integers, "value_scales": doubles,
            "checksum": "int", "checksum_version": "int", "gap_rows": "bigint", "is_partial_load": "boolean",
            "lost_rows": "bigint", "is_deleted": "boolean", "grown_write_id": "bigint", "lost_write_id": "bigint",
        }],
        "definition": [metric, {"field_name": "string", "field_value": "string"}],
        "acknowledgement": [metric, {"check_name": "string", "note": "string"}],
    } %}
    {% set merged = {} %}
    {% for kind, parts in schemas.items() %}
        {% do merged.update({kind: {"batch_date": "date"}}) %}
        {% for part in parts %} {% do merged[kind].update(part) %} {% endfor %}
    {% endfor %}
    {{ return(merged) }}
{% endmacro %}

{# What a writer may fill. `select_stamped_records` adds format_version. #}
{% macro get_store_columns(schemas=none) %}
    {% set columns = {"kind": "string", "write_id": "bigint"} %}
    {% for schema in (schemas or unlinked.get_record_schemas()).values() %}
        {% do columns.update(schema) %}
    {% endfor %}
    {{ return(columns) }}
{% endmacro %}

{#
    The table of pending days. A row with a moment_id has one day's exact cells, and the moment's sums before
    that day. A row without one marks a batch and period as pending, and has the metric's counters before it.
#}
{% macro get_pending_columns() %}
    {% set store = unlinked.get_store_columns() %}
    {% set columns = {"reads_from": "date", "migrated_by": "string"} %}
    {% for name in ["write_id", "experiment_id", "metric", "period", "batch_date", "event_names", "moment_id", "total"]
        + unlinked.get_cell_arrays() | list + unlinked.get_bucket_arrays().values() | list %}
        {% do columns.update({name: store[name]}) %}
    {% endfor %}
    {% for name in unlinked.get_moment_sums() | list + unlinked.get_event_counters() | list %}
        {% do columns.update({"prior_" ~ name: store[name]}) %}
    {% endfor %}
    {{ return(columns) }}
{% endmacro %}
