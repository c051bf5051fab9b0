{# The stored format (docs/storage.md). #}
{% macro get_format_version() %} {{ return(2) }} {% endmacro %}

{% macro get_cell_fields(cell) %}
    {{ return({
        "cluster": {
            "cluster": "int", "units": "bigint", "total": "double", "events": "bigint",
            "event_total": "double", "event_squares": "double", "day_squares": "double",
        },
        "subset": {"subset": "int", "units": "bigint", "total": "double"},
        "histogram": {"lower": "double", "upper": "double", "events": "bigint"},
        "occurred": {"occurred_on": "date", "events": "bigint"},
    }[cell]) }}
{% endmacro %}

{# The fields of an experiment's definition that can't change once a day is stored. #}
{% macro get_experiment_fields() %}
    {{ return({
        "starts_on": "date", "weights": "string", "pre_period_days": "int", "assigned_before_launch": "boolean",
        "segment_by": "string", "unit_id_column": "string", "timezone": "string", "min_group_size": "int",
    }) }}
{% endmacro %}

{# Each record type's columns, after those that every record has. #}
{% macro get_record_schemas() %}
    {% set cluster_cells = unlinked.get_struct_array_type(unlinked.get_cell_fields("cluster")) %}
    {% set population = {
        "moment_id": "bigint", "experiment_id": "string", "period": "string", "variant": "string", "phase": "int",
        "segment_name": "string", "segment_value": "string", "newcomers": "bigint",
        "clusters": "int", "cluster_rows": "int", "cluster_cells": cluster_cells,
        "subsets": "int", "subset_rows": "int",
        "subset_cells": unlinked.get_struct_array_type(unlinked.get_cell_fields("subset")),
    } %}
    {% set counts = {
        "source_rows": "bigint", "first_minute": "int", "last_minute": "int",
        "events_read": "bigint", "events_without_unit": "bigint",
    } %}
    {% set schemas = {
        "enrolment": [population, unlinked.get_experiment_fields(), {
            "units": "bigint", "turned_up": "bigint", "unseen": "bigint", "departed_units": "bigint",
            "departed_cells": cluster_cells, "value_units": "bigint", "conflicted_units": "bigint",
            "is_key_trusted": "boolean", "keeps_covariates": "boolean", "reserve": "bigint",
            "assignment_rows": "bigint", "assignment_checksum": "bigint", "ends_on": "date", "enrollment_ends_on": "date",
            "phase_start_micros": "bigint", "hash_version": "int", "key_fingerprint": "string",
        }],
        "ledger": [{"experiment_id": "string", "metric": "string"}, unlinked.get_metric_spec_fields(), counts, {
            "events_attributed": "bigint", "events_withheld": "bigint", "events_late": "bigint", "unseen": "bigint",
            "incomplete_units": "bigint", "negative_events": "bigint", "max_unit_events": "bigint",
        }],
        "moments": [population, {
            "metric": "string", "total": "double", "events": "bigint", "day_squares": "double", "rounding_base": "double",
            "contributors": "bigint", "unit_squares": "double", "event_total": "double", "event_squares": "double",
            "event_deviations": "double", "closed_units": "bigint", "keeps_covariates": "boolean",
            "histogram": unlinked.get_struct_array_type(unlinked.get_cell_fields("histogram")),
        }],
        "source": [{"loaded_date": "date", "event_name": "string", "timezone": "string"}, counts, {
            "events_without_value": "bigint", "unreadable_rows": "bigint", "occurred_from": "date",
            "occurred_counts": unlinked.get_struct_array_type(unlinked.get_cell_fields("occurred")),
            "lost_rows": "bigint", "is_deleted": "boolean", "grown_write_id": "bigint", "lost_write_id": "bigint",
        }],
        "acknowledgement": [{"experiment_id": "string", "metric": "string", "check_name": "string", "note": "string"}],
    } %}
    {% set merged = {} %}
    {% for kind, parts in schemas.items() %}
        {% do merged.update({kind: {"batch_date": "date"}}) %}
        {% for part in parts %} {% do merged[kind].update(part) %} {% endfor %}
    {% endfor %}
    {{ return(merged) }}
{% endmacro %}

{# What a writer may fill. `append_records` adds format_version, write_id and write_rows. #}
{% macro get_store_columns(schemas=none) %}
    {% set columns = {"kind": "string"} %}
    {% for schema in (schemas or unlinked.get_record_schemas()).values() %}
        {% do columns.update(schema) %}
    {% endfor %}
    {{ return(columns) }}
{% endmacro %}

{% macro get_moment_key() %}
    {{ return(["experiment_id", "metric", "batch_date", "period", "variant", "segment_name", "segment_value"]) }}
{% endmacro %}
